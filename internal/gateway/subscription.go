package gateway

import (
	"context"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// subscription is a listen request once it has been admitted. While nothing is
// to be said it has no goroutine, apart from those of its relays.
type subscription struct {
	*flight
	ctx    context.Context
	stop   context.CancelFunc
	client upstream.Sink
	// held is true of a list while its change is not wanted or is already on
	// its way, so that a slow client hears of it once.
	held    struct{ tools, prompts, resources atomic.Bool }
	turn    sync.Mutex // is held while the flight or the client is used
	running sync.WaitGroup
	undo    []func()
}

// Listen serves a subscription. It returns once that is acknowledged, and the sink
// then gets notifications, one at a time, until the returned context ends: with
// ctx or the caller's token, at Retire, or because the caller has been shut out.
func (g *Gateway) Listen(ctx context.Context, call *Call, sink upstream.Sink) (context.Context, error) {
	s := &subscription{client: sink}
	s.ctx, s.stop = context.WithCancel(ctx)
	s.turn.Lock()
	defer s.turn.Unlock()
	g.Hold()
	detach := context.AfterFunc(g.retired, s.stop)
	context.AfterFunc(s.ctx, func() {
		defer g.Release()
		detach()
		s.close()
	})
	_, err := g.serve(s.ctx, call, upstream.Discard, method{serve: s.open})
	if err != nil {
		s.stop()
	}
	return s.ctx, err
}

// close follows the end of the context, and waits for whatever is under way.
func (s *subscription) close() {
	s.turn.Lock()
	steps := s.undo
	s.turn.Unlock()
	s.running.Wait()
	for _, undo := range steps {
		undo()
	}
}

// changed has the client told that a list has changed. It does not block.
func (s *subscription) changed(kind skill.Kind) {
	held, method := &s.held.resources, mcp.ResourcesChanged
	switch kind {
	case skill.Tool:
		held, method = &s.held.tools, mcp.ToolsChanged
	case skill.Prompt:
		held, method = &s.held.prompts, mcp.PromptsChanged
	}
	if !held.Swap(true) {
		go s.notify(method, rawjson.Object(), func(string, *rawjson.Node) bool {
			held.Store(false)
			return true
		})
	}
}

// screen edits a notification, and reports whether the client is to get it.
type screen func(method string, params *rawjson.Node) bool

// notify passes a notification on, unless the caller has been shut out since the last.
func (s *subscription) notify(method string, params *rawjson.Node, passes screen) {
	s.turn.Lock()
	defer s.turn.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.ErrorContext(s.ctx, "panic in a subscription", "cause", cause, "stack", string(debug.Stack()))
			s.stop()
		}
	}()
	if s.ctx.Err() != nil || !passes(method, params) {
		return
	}
	if s.checkStillAdmitted() != nil {
		s.stop()
	} else {
		s.client.Notify(method, params)
	}
}

func (s *subscription) checkStillAdmitted() error {
	credential := s.call.Credential
	// A legacy client renews its token on its stream, and not in this call.
	if revocable := credential.KeyID != "" || credential.GrantID != "" && time.Now().Before(credential.Expires); revocable {
		if _, err := s.Authenticator.Authenticate(&http.Request{Header: s.call.Header}); fault.Is(err, fault.Unauthenticated) {
			return err
		}
	}
	return s.checkSwitches()
}
