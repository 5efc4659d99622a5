package caddymodule

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// handoverTime is how long a reload waits for clients to leave the old server.
const handoverTime = 500 * time.Millisecond

// queueTime is how long the old server has to accept the connections already on their way.
const queueTime = 200 * time.Millisecond

// handover moves clients to a reload's new server before Caddy shuts the old one
// down. A shutdown closes idle connections and ignores requests that it has not
// read yet, which drops the calls that are just being sent.
type handover struct {
	server      *caddyhttp.Server
	inner       atomic.Pointer[http.Server] // known from its first connection
	connections atomic.Int64
	unused      sync.Map // the connections that have had no request yet
	begun       atomic.Bool
}

func newHandover(ctx caddy.Context, server *caddyhttp.Server) (*handover, error) {
	events, err := ctx.App("events")
	if err != nil {
		return nil, err
	}
	h := &handover{server: server}
	server.RegisterConnState(h.count)
	server.RegisterConnContext(func(ctx context.Context, _ net.Conn) context.Context {
		if inner, ok := ctx.Value(http.ServerContextKey).(*http.Server); ok {
			h.inner.Store(inner)
		}
		return ctx
	})
	return h, events.(*caddyevents.App).On("stopping", h)
}

func (h *handover) count(connection net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		h.connections.Add(1)
		h.unused.Store(connection, nil)
	case http.StateActive:
		if _, first := h.unused.Load(connection); first {
			h.unused.Delete(connection)
		}
	case http.StateClosed, http.StateHijacked:
		h.connections.Add(-1)
		h.unused.Delete(connection)
	}
}

// closeIdle tells clients' pools which connections are gone. Caddy would do so
// just as the reload returns, which is when a script calls, and would leave an
// unused one open for seconds only to drop its first request.
func (h *handover) closeIdle() {
	if inner := h.inner.Load(); inner != nil {
		inner.SetKeepAlivesEnabled(false)
	}
	for connection := range h.unused.Range {
		connection.(net.Conn).Close()
	}
}

// Handle runs when the new server listens and the old one is about to stop.
func (h *handover) Handle(context.Context, caddy.Event) error {
	if caddy.Exiting() {
		return nil
	}
	// The server closes each again, which would unlink a Unix socket that is still in use.
	listeners := slices.DeleteFunc(slices.Clone(h.server.Listeners()), func(l net.Listener) bool { return l.Addr().Network() != "tcp" })
	steered := false
	for _, listener := range listeners {
		steered = steerAway(listener) || steered
	}
	if h.begun.Store(true); steered {
		time.Sleep(queueTime)
	}
	for _, listener := range listeners {
		listener.Close()
	}
	for deadline := time.Now().Add(handoverTime); time.Now().Before(deadline); {
		if time.Sleep(10 * time.Millisecond); h.connections.Load() == 0 {
			break
		}
	}
	h.closeIdle()
	return nil
}

// announce tells the client to send its next request on a new connection.
func (h *handover) announce(w http.ResponseWriter) {
	if h != nil && h.begun.Load() {
		w.Header().Set("Connection", "close")
	}
}
