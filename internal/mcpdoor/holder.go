package mcpdoor

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/replica"
)

// Among replicas, what a request needs may be in the memory of another. Only
// sealed tokens say which, so a caller cannot choose.

// forward has another replica answer the exchange.
func (x *exchange) forward(holder string, waits bool) error {
	var until <-chan struct{}
	if waits {
		until = x.Stopping
	}
	return x.Link.Forward(x.Writer, x.Request, x.body, holder, until)
}

// forwardIfHeld sends the exchange to the replica that a token names, if that is
// another one and still there.
func (x *exchange) forwardIfHeld(holder string, waits bool) (served bool, err error) {
	if x.Link == nil || x.Forwarded || holder == "" || holder == x.door.options.Holds.Self() {
		return false, nil
	}
	if err = x.forward(holder, waits); errors.Is(err, replica.ErrNotThere) {
		return false, nil
	}
	return true, err
}

// followToken is forwardIfHeld for a request without a session, which may go on
// with a call or a task. If their replica is gone, the upstream has the last word.
func (r *request) followToken() (served bool, err error) {
	if r.x.Link == nil || !r.isModern() && r.x.header(mcp.HeaderSession) != "" {
		return false, nil
	}
	return r.x.forwardIfHeld(r.x.Pipeline.Holder(r.x.Credential, r.Params), r.Method == mcp.Listen)
}

func (t *ticket) hold() replica.Hold {
	return replica.Hold{Name: t.Session.ContextID, First: t.Replica, Expires: time.Unix(t.Expires, 0)}
}

// reachSession reports whether this replica is to serve the exchange in the
// ticket's session, which is s if it is in memory. If not, the session's holder
// has, or there is an error.
func (x *exchange) reachSession(t *ticket, s *session) (here bool, err error) {
	ctx, holds := x.Request.Context(), x.door.options.Holds
	switch {
	case x.Leaving && !s.needsItsClient():
		err = replica.ErrNotThere
	case x.Link == nil || x.Forwarded:
		err = holds.Confirm(ctx, t.hold())
		here = err == nil
	default:
		here, err = holds.Route(ctx, t.hold(), func(holder string) error { return x.forward(holder, x.Request.Method == http.MethodGet) })
	}
	if !errors.Is(err, replica.ErrEnded) {
		return here, err
	} else if s != nil {
		x.door.sessions.end(s)
	}
	return false, sessionNotFound()
}

// needsItsClient reports whether a replica that is leaving should keep the session
// for now: for an answer, or for a request from before it began to leave.
func (s *session) needsItsClient() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.questions) > 0 || slices.ContainsFunc(s.running, func(r *request) bool { return !r.x.Leaving })
}
