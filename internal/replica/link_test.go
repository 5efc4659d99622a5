//go:build postgres

package replica

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"sync"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

// linked returns a way to forward to a replica that has the handler.
func linked(t *testing.T, handler http.HandlerFunc) func(*http.Request, []byte) (string, error) {
	url := testdb.Postgres(t)
	holder, sender := &Link{Node: join(t, url, 1)}, &Link{Node: join(t, url, 1), Inspect: func(*http.Request) {}}
	holder.Offer(handler)
	return func(r *http.Request, body []byte) (string, error) {
		answer := httptest.NewRecorder()
		err := sender.Forward(answer, r, body, holder.Node.ID, nil)
		if answer.Code != http.StatusOK {
			t.Errorf("the first status was %d", answer.Code)
		}
		return answer.Body.String(), err
	}
}

func TestACallerCannotHaveHeadersDroppedOnTheWay(t *testing.T) {
	t.Parallel()
	forward := linked(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Mode")) })
	r := httptest.NewRequest(http.MethodPost, "/", nil)
	r.Header = http.Header{"Mode": {"strict"}, "Connection": {"Mode, Upgrade"}, "Upgrade": {"h2c"}}
	if got, err := forward(r, nil); got != "strict" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBodiesThatWaitHoldUpNoOther(t *testing.T) {
	t.Parallel()
	forward := linked(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/wait" {
			_, _ = r.Body.Read(make([]byte, 1))
			<-r.Context().Done()
		} else {
			_, _ = io.Copy(w, r.Body)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer cancel()
	for range 8 {
		sent, done := context.WithCancel(ctx)
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { done() }})
		waiting.Go(func() {
			defer done()
			_, err := forward(httptest.NewRequestWithContext(traced, http.MethodPost, "/wait", nil), bytes.Repeat([]byte{' '}, streamWindow/2))
			if fault.From(err).Outage {
				t.Errorf("a caller's own cancellation was taken for an outage: %v", err)
			}
		})
		<-sent.Done()
	}
	if got, err := forward(httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil), []byte("next")); got != "next" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
