package mcpclient

import (
	"context"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// doubt pings a process or connection that has left a call unanswered. One that
// does not answer that either has hung, and would fail every later call too.
func (s *session) doubt() {
	if !s.opened() || s.ctx.Err() != nil || s.client.kind.streamable || s.doubted.Swap(true) {
		return
	}
	go func() {
		defer s.doubted.Store(false)
		ctx, cancel := context.WithTimeout(s.ctx, s.client.settings.Patience)
		defer cancel()
		if _, _ = s.ask(ctx, s.bound.Load(), mcp.Ping, rawjson.Object()); ctx.Err() != nil && s.ctx.Err() == nil {
			options := &s.client.options
			options.Log.WarnContext(ctx, "upstream has stopped answering; the next call starts afresh", "upstream", options.Name)
			s.retire(options.Failed("has stopped answering", nil))
		}
	}()
}
