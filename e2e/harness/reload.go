package harness

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"
)

// Reload has the gateway read its Caddyfile again. Its callers let go of their
// idle connections, which it would wait for and then close.
func (g *Gateway) Reload(flags ...string) error {
	g.client.CloseIdleConnections()
	defer g.client.CloseIdleConnections()
	return g.Process.Reload(flags...)
}

// Reconfigure replaces the block and reloads.
func (g *Gateway) Reconfigure(block string) error {
	Check(g.t, g.WriteFile("Caddyfile", g.setup.caddyfile(block)))
	return g.Reload()
}

// reloadPatience is the least time for which a reload waits for a connection.
const reloadPatience = 200 * time.Millisecond

// AcrossReloads is the caller with connections of its own, for quick requests
// during reloads. A request is sent again if its connection broke after a stall
// of either side that a reload does not wait out. Any other break is an error.
func (c Caller) AcrossReloads() Caller {
	c.client = NewCaller(c.t, "").client
	c.client.Transport = &stallTransport{RoundTripper: c.client.Transport}
	return c
}

type stallTransport struct {
	http.RoundTripper
	began sync.Map // when each connection's latest request did
}

func (s *stallTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	began := time.Now()
	since := began // from then on, the gateway may have been waiting for this request
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		since = began.Add(-got.IdleTime)
		if previous, used := s.began.Swap(got.Conn, began); used {
			since = previous.(time.Time)
		}
	}}
	response, err := s.RoundTripper.RoundTrip(r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
	if err == nil || time.Since(since) < reloadPatience {
		return response, err
	}
	again := r.Clone(r.Context())
	if again.Body, err = r.GetBody(); err != nil {
		return nil, err
	}
	return s.RoundTripper.RoundTrip(again)
}
