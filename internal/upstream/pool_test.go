package upstream_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctxgate/ctxgate/internal/upstream"
)

type countingServer struct {
	*httptest.Server
	pool                  *upstream.Pool
	connections, requests atomic.Int32
}

func serve(t *testing.T, handler http.HandlerFunc) *countingServer {
	s := &countingServer{pool: upstream.NewPool()}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler(w, r)
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	t.Cleanup(s.pool.CloseIdleConnections)
	return s
}

// fetch reads at most limit bytes of an answer.
func (s *countingServer) fetch(ctx context.Context, method, body string, limit int64) (string, error) {
	request, _ := http.NewRequestWithContext(ctx, method, s.URL, strings.NewReader(body))
	response, err := s.pool.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, limit))
	return string(answer), err
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusEarlyHints)
	_, _ = w.Write(body)
}

func (s *countingServer) wantEcho(t *testing.T, body string) {
	t.Helper()
	if answer, err := s.fetch(t.Context(), http.MethodPost, body, 1<<20); err != nil || answer != body {
		t.Fatalf("got %.20q, %v for %.20q", answer, err, body)
	}
}

func TestAConnectionIsReusedWhateverFramesTheAnswer(t *testing.T) {
	s := serve(t, echo)
	for _, body := range []string{"short", "", strings.Repeat("chunked ", 2000), "last"} {
		s.wantEcho(t, body)
	}
	if got := s.connections.Load(); got != 1 {
		t.Errorf("%d connections", got)
	}
	s.wantEcho(t, strings.Repeat("large ", 100_000))
}

func TestTheRestOfAnAnswerNeverReachesTheNextCaller(t *testing.T) {
	s := serve(t, echo)
	if _, err := s.fetch(t.Context(), http.MethodPost, strings.Repeat("secret ", 2000), 3); err != nil {
		t.Fatal(err)
	}
	s.wantEcho(t, "mine")
}

func TestAConnectionThatTheServerClosedIsNotUsed(t *testing.T) {
	s := serve(t, echo)
	s.wantEcho(t, "first")
	s.CloseClientConnections()
	s.wantEcho(t, "second")
}

func TestARequestThatGotNoAnswerIsNotSentAgain(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			panic(http.ErrAbortHandler)
		}
	})
	s.wantEcho(t, "")
	if _, err := s.fetch(t.Context(), http.MethodGet, "", 1); err == nil || s.requests.Load() != 2 {
		t.Errorf("got %v after %d requests", err, s.requests.Load())
	}
}

func TestCancellingEndsAStalledAnswerAtBothEnds(t *testing.T) {
	for _, sendsHead := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan struct{})
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if sendsHead {
				_ = http.NewResponseController(w).Flush()
			}
			cancel()
			<-r.Context().Done()
			close(ended)
		})
		if _, err := s.fetch(ctx, http.MethodGet, "", 1); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		<-ended
	}
}

func TestAWriteWithAnIdempotencyKeyIsNotSentAgain(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/drop" {
			panic(http.ErrAbortHandler)
		}
	})
	options := upstream.Options{Transport: s.pool, Header: http.Header{"Idempotency-Key": {"k"}}}
	for _, path := range []string{"/", "/drop"} {
		target, _ := url.Parse(s.URL + path)
		if response, err := options.RoundTrip(options.NewRequest(t.Context(), http.MethodPost, target, make([]byte, 64<<10), &upstream.Request{})); err == nil {
			response.Body.Close()
		}
	}
	if got := s.requests.Load(); got != 2 {
		t.Errorf("%d requests arrived", got)
	}
}

func TestCuttingALeashEndsItsRequestOnEitherPath(t *testing.T) {
	for _, size := range []int{1, 100_000} {
		caller, leave := context.WithCancel(t.Context())
		leash := upstream.NewLeash(caller)
		leave()
		s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			leash.Cut()
			<-r.Context().Done()
		})
		if _, err := s.fetch(leash, http.MethodPost, strings.Repeat("x", size), 1); !errors.Is(err, context.Canceled) || s.requests.Load() != 1 {
			t.Errorf("%d bytes: got %v after %d requests", size, err, s.requests.Load())
		}
	}
}
