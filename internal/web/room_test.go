package web

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
)

// send reads a body as a door does. The request lasts until its claim is released.
// The subject may follow a tenant and a slash.
func send(subject string, body io.Reader, declared int64) (*Claim, []byte, error) {
	r := httptest.NewRequest(http.MethodPost, "/", body)
	r.ContentLength = declared
	r.Header.Set("Content-Type", JSON)
	caller := Caller{Subject: subject}
	if tenant, _, found := strings.Cut(subject, "/"); found {
		caller.Tenant = tenant
	}
	var claim *Claim
	if NeedsRoom(r) {
		claim = Direct.Claim(r, caller)
	}
	data, err := ReadBody(r, 2*roomPerCaller, JSON)
	return claim, data, err
}

func wantEmptyRoom(t *testing.T) {
	t.Helper()
	if len(Direct.shares) > 0 {
		t.Fatal("room is still held")
	}
}

func TestLargeBodiesTakeTurnsAndSmallOnesNeverWait(t *testing.T) {
	content := make([]byte, roomPerCaller+1)
	synctest.Test(t, func(t *testing.T) {
		defer wantEmptyRoom(t)
		try := func(subject string, size, declared int64, want fault.Code) *Claim {
			claim, data, err := send(subject, bytes.NewReader(content[:size]), declared)
			if want == "" && (err != nil || int64(len(data)) != size) || want != "" && !fault.Is(err, want) {
				t.Errorf("%s sent %d bytes; %d were read, with the error %v", subject, size, len(data), err)
			}
			return claim
		}
		const large = smallBody + 1
		first := try("ann", roomPerCaller+1, roomPerCaller+1, "") // alone, a body may be larger than the share
		try("ann", large, large, fault.RateLimited).Release()
		try("ann", large, -1, fault.RateLimited).Release()
		try("bob", large, -1, "").Release()
		for _, other := range []string{"bob", "cy", "dee"} {
			defer try(other, roomPerCaller, roomPerCaller, "").Release()
		}
		try("eve", large, large, fault.Unavailable).Release()
		try("ann", smallBody, smallBody, "").Release()
		try("ann", smallBody, -1, "").Release()

		time.AfterFunc(roomWait/2, first.Release)
		defer try("ann", large, -1, "").Release() // which then keeps only what it needs
		try("ann", large, large, "").Release()
	})
}

func TestATenantLeavesRoomForOthers(t *testing.T) {
	content := make([]byte, roomPerCaller)
	synctest.Test(t, func(t *testing.T) {
		defer wantEmptyRoom(t)
		for _, step := range []struct {
			subject string
			served  bool
		}{{"acme/ann", true}, {"acme/bob", true}, {"acme/cy", false}, {"acme/dee", false}, {"globex/ann", true}, {"globex/bob", true}} {
			claim, _, err := send(step.subject, bytes.NewReader(content), roomPerCaller)
			defer claim.Release()
			if step.served != (err == nil) || err != nil && !fault.Is(err, fault.RateLimited) {
				t.Errorf("%s got %v", step.subject, err)
			}
		}
	})
}

// drip gives so many bytes each second.
type drip int

func (d drip) Read(into []byte) (int, error) {
	time.Sleep(time.Second)
	return min(int(d), len(into)), nil
}

func TestABodyThatHoldsRoomMustKeepComing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer wantEmptyRoom(t)
		const size = 8 << 20
		for rate, enough := range map[drip]bool{1: false, leastRate / 2: false, leastRate: true} {
			claim, _, err := send("ann", io.LimitReader(rate, size), size)
			if claim.Release(); enough != (err == nil) || err != nil && !strings.Contains(err.Error(), "32768 bytes a second") {
				t.Errorf("at %d bytes a second: %v", rate, err)
			}
		}
	})
}
