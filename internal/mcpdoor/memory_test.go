package mcpdoor

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/web"
)

// piped opens the HTTP+SSE transport, and returns a peer that posts to it.
func (p peer) piped() (peer, *response) {
	pipe := p.get()
	endpoint, _ := pipe.data()
	p.address = strings.TrimSuffix(p.url, "/mcp") + endpoint
	return p, pipe
}

func TestACallOnAPipeKeepsItsRoomUntilItEnds(t *testing.T) {
	gate := make(chan struct{})
	s := newSite(t, Limits{}, gated(gate))
	s.maxBody = 1 << 20
	// A body of unknown length asks for all of its caller's room.
	askForAll := func(patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(make([]byte, 1<<17)))
		r.ContentLength, r.Header["Content-Type"] = -1, []string{web.JSON}
		defer s.room.Claim(r, web.Caller{}).Release()
		_, err := web.ReadBody(r, 1<<30, web.JSON)
		return err
	}
	p, pipe := s.peer().piped()
	p.post(rpc(1, mcp.CallTool, `{}`) + strings.Repeat(" ", 1<<17)).wantStatus(http.StatusAccepted)
	pipe.next()
	if err := askForAll(100 * time.Millisecond); !fault.Is(err, fault.RateLimited) {
		t.Errorf("while the call ran: %v", err)
	}
	close(gate)
	if err := askForAll(time.Minute); err != nil {
		t.Errorf("after it: %v", err)
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what was in pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSessionsKeepNoBodies(t *testing.T) {
	const rounds, size = 16, 1 << 20
	s := newSite(t, Limits{}, echo)
	s.maxBody = 2 * size
	padding, before := strings.Repeat(" ", size), liveBytes()
	post := func(p peer, message string) { // unlike p.post, it keeps nothing
		answer, err := http.DefaultClient.Do(p.request(http.MethodPost, message+padding))
		if err != nil {
			t.Fatal(err)
		}
		answer.Body.Close()
	}
	session := s.peer().session(mcp.Rev20251125, `{}`)
	for i := range rounds {
		post(session, rpc(1, mcp.Subscribe, fmt.Sprintf(`{"uri":"memo:%d"}`, i)))
		p, pipe := s.peer().piped()
		post(p, initialize(mcp.Rev20241105, `{}`))
		want(t, pipe.next().At("result", "protocolVersion"), `"2024-11-05"`)
	}
	for range 2 * rounds {
		<-s.listeners
	}
	if grown := liveBytes() - before; grown > rounds*size/2 {
		t.Errorf("%d bytes are still in use", grown)
	}

	meta := `{"uri":"memo:x","_meta":{"note":"` + padding + `"}}`
	session.post(rpc(1, mcp.Subscribe, meta)).wantStatus(http.StatusRequestEntityTooLarge)
	p, pipe := s.peer().piped()
	p.post(rpc(1, mcp.Initialize, meta))
	want(t, pipe.next().At("error", "data", "error"), `"too_large"`)
}

func TestATenantLeavesSessionsAndReplayForOthers(t *testing.T) {
	door := New(Options{Log: slog.New(slog.DiscardHandler), Limits: Limits{Sessions: 4, SessionsPerTenant: 3}})
	defer door.Close()
	admit := func(tenant, subject string) (*session, error) {
		return door.sessions.admit(newSession(tenant+subject, &ticket{Session: gateway.Session{Tenant: tenant}}, &identity.Credential{Subject: subject}))
	}
	var crowd []*session
	for _, subject := range []string{"ann", "bob", "cy"} {
		s, err := admit("acme", subject)
		if err != nil {
			t.Fatal(err)
		}
		if kept := s.account.reserve(maxKeptPerOwner-keptOverhead, true); kept != (len(crowd) < 2) {
			t.Errorf("%s could keep its results: %v", subject, kept)
		}
		crowd = append(crowd, s)
	}
	if _, err := admit("acme", "dee"); !fault.Is(err, fault.RateLimited) {
		t.Errorf("one past the tenant's limit: %v", err)
	}
	other, err := admit("globex", "ann")
	if err != nil || !other.account.reserve(maxKeptPerOwner-keptOverhead, true) {
		t.Fatalf("another tenant has no room: %v", err)
	}
	door.sessions.release(other)
	door.sessions.release(crowd[1])
	if _, err := admit("acme", "dee"); err != nil || crowd[1].ctx.Err() == nil || other.ctx.Err() != nil {
		t.Errorf("the tenant's own idle session did not give way: %v", err)
	}
}
