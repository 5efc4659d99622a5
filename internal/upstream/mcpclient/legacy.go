package mcpclient

import (
	"context"
	"errors"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// doLegacy serves a modern request from a legacy server.
func (s *session) doLegacy(ctx context.Context, request *upstream.Request, sink upstream.Sink) (*rawjson.Node, error) {
	params := request.Params
	switch {
	case request.Method == mcp.Discover:
		return rawjson.Raw(s.terms.Load().discovery), nil
	case request.Method == mcp.Listen:
		return s.listen(ctx, request, sink)
	case isTaskMethod(request.Method):
		return nil, errUnknownTask()
	case params.Get("requestState").Given():
		return nil, errStaleState()
	}
	params.Delete("inputResponses")
	params.Delete("task")
	takeMeta(params, mcp.MetaRelatedTask)

	c := s.newCall(request)
	if err := s.prepare(ctx, c); err != nil {
		return nil, err
	}
	if c.startsTask = s.runsAsTask(c, params); c.startsTask {
		defer params.Delete("task")
		params.Set("task", rawjson.Object())
	}
	if err := c.start(ctx, params, sink); err != nil {
		c.finish()
		return nil, err
	}
	result, err := c.conclude(ctx, sink)
	c.recycle(result, sink)
	if request.Method == mcp.ListTools && s.terms.Load().tasks {
		s.client.learnTaskTools(result)
	}
	return result, err
}

// prepare readies the session for what the call wants to hear.
func (s *session) prepare(ctx context.Context, c *call) error {
	if !c.hears() {
		return nil
	}
	if err := s.raiseLogLevel(ctx, c); err != nil {
		return err
	}
	_, err := s.link.watch(ctx, false)
	return err
}

// raiseLogLevel has the server log at least what the call asks for. The level
// belongs to the whole session, so each call filters for itself.
func (s *session) raiseLogLevel(ctx context.Context, c *call) error {
	enough := func() bool { return c.logRank <= int(s.logLevel.Load()) }
	if !s.terms.Load().logging || enough() {
		return nil
	}
	return s.inTurn(ctx, func() error {
		if enough() {
			return nil
		}
		_, err := s.ask(ctx, &c.request, mcp.SetLogLevel, rawjson.Object().Set("level", rawjson.String(c.request.Client.LogLevel)))
		if err != nil && !declined(err) {
			return err
		}
		s.logLevel.Store(int32(c.logRank))
		return nil
	})
}

// declined reports whether the server answered with a JSON-RPC error and the
// session is none the worse.
func declined(err error) bool {
	if rejected, ok := errors.AsType[*rejection](err); ok {
		return rejected.answer != nil && !rejected.sessionGone
	}
	_, ok := errors.AsType[*mcp.Error](err)
	return ok
}
