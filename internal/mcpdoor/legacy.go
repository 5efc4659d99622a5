package mcpdoor

import (
	"cmp"
	"context"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// join makes the request a legacy one, of the session if there is one.
func (r *request) join(s *session) {
	dropMeta(r.Params, envelopeKeys...)
	if r.session = s; s == nil {
		r.revision = cmp.Or(r.x.header(mcp.HeaderVersion), mcp.Rev20250326)
		r.client.LogLevel = logLevels[0]
		return
	}
	r.ticket = s.ticket.Load()
	r.revision = r.ticket.Revision
	r.client = mcp.Client{Capabilities: r.ticket.Capabilities, Info: r.ticket.Info, LogLevel: s.logLevel()}
}

// serveLegacy serves a single legacy message of the Streamable HTTP transport.
func (r *request) serveLegacy(s *session) error {
	r.join(s)
	if !r.expectsAnswer() || !isRelayed(r.Method) { // the pipeline checks what it is given
		if err := r.checkSession(); err != nil {
			return err
		}
	}
	if !r.expectsAnswer() {
		r.receive()
		return r.x.accepted()
	}
	ctx, err := r.begin()
	if err != nil {
		return err
	}
	defer r.done()
	r.reply = r.x.newReply(s)
	defer r.reply.abort()
	return r.finish(r.run(ctx))
}

// begin gives a request its context, which a disconnect does not end.
func (r *request) begin() (context.Context, error) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(r.x.Request.Context()))
	if r.cancel = cancel; r.session == nil {
		return ctx, nil
	}
	return ctx, r.session.begin(r)
}

func (r *request) done() {
	if r.cancel == nil {
		return
	}
	if r.cancel(nil); r.session != nil {
		r.session.done(r)
	}
}

// receive takes a notification or a response.
func (r *request) receive() {
	switch {
	case r.session == nil:
	case r.Method == "":
		r.session.deliver(&r.Message)
	case r.Method == mcp.Cancelled:
		r.session.cancel(r.Params.Get("requestId"))
	}
}

// isRelayed reports whether a legacy method is also the pipeline's.
func isRelayed(method string) bool {
	switch method {
	case mcp.CallTool, mcp.ListTools, mcp.GetPrompt, mcp.ListPrompts, mcp.Complete,
		mcp.ReadResource, mcp.ListResources, mcp.ListTemplates:
		return true
	}
	return false
}

// run finds the outcome of a legacy request.
func (r *request) run(ctx context.Context) (result *rawjson.Node, err error) {
	if ctx.Err() == nil {
		result, err = r.dispatch(ctx)
	}
	if ctx.Err() != nil && result == nil {
		return nil, context.Cause(ctx)
	}
	return result, err
}

func (r *request) dispatch(ctx context.Context) (*rawjson.Node, error) {
	if isRelayed(r.Method) {
		return r.relay(ctx)
	}
	if err := checkSpelling(r.Params, "level", "uri", "taskId", "cursor"); err != nil {
		return nil, err
	}
	if r.Params.Get("context-mode") != nil { // it holds on every method, also those that end at the door
		if _, err := r.do(ctx, r.x.Pipeline, mcp.Discover, r.contextParams()); err != nil {
			return nil, err
		}
	}
	switch r.Method {
	case mcp.Ping:
		return rawjson.Object(), nil
	case mcp.SetLogLevel:
		return rawjson.Object(), r.setLogLevel()
	case mcp.Subscribe:
		return rawjson.Object(), r.subscribe(ctx)
	case mcp.Unsubscribe:
		return rawjson.Object(), r.unsubscribe()
	case mcp.GetTask:
		return r.getTask(ctx, r.Params.Get("taskId").Text())
	case mcp.TaskResult:
		return r.taskResult(ctx, r.Params.Get("taskId").Text())
	case mcp.CancelTask:
		return r.cancelTask(ctx, r.Params.Get("taskId").Text())
	case mcp.ListTasks:
		return r.listTasks(ctx)
	case mcp.Discover, mcp.Listen, mcp.UpdateTask:
		return nil, mcp.Errorf(mcp.CodeMethodNotFound, "%s needs revision %s in params._meta and in the %s header", r.Method, mcp.Modern, mcp.HeaderVersion)
	}
	return r.do(ctx, r.x.Pipeline, r.Method, r.Params)
}

func (r *request) needsSession() error {
	if r.session == nil {
		return fault.New(fault.InvalidRequest, "%s needs a session; send initialize, then its %s header", r.Method, mcp.HeaderSession)
	}
	return nil
}

func (r *request) setLogLevel() error {
	level := r.Params.Get("level").Text()
	if err := cmp.Or(checkLogLevel(level), r.needsSession()); err != nil {
		return err
	}
	r.session.setLogLevel(level)
	return nil
}

// relay takes a request through the pipeline, to the kind of result that the
// client asked for.
func (r *request) relay(ctx context.Context) (*rawjson.Node, error) {
	if err := checkSpelling(r.Params, "task"); err != nil {
		return nil, err
	}
	wantsTask := r.Params.Take("task").Given() && r.Method == mcp.CallTool && r.ticket != nil && r.ticket.ServesTasks
	if wantsTask {
		r.declareTasks()
	}
	result, err := r.converse(ctx, r.Params)
	if !wantsTask && lacksOnlyTasks(err) { // refused, so it has not run
		r.declareTasks()
		result, err = r.converse(ctx, r.retryParams())
	}
	switch {
	case err != nil:
		return nil, err
	case wantsTask:
		return r.createTask(result), nil
	case resultType(result) == mcp.ResultTask:
		return r.awaitUnaskedTask(ctx, result.Get("taskId").Text())
	}
	return result, nil
}

func (r *request) retryParams() *rawjson.Node { return r.freshParams().Set("task", nil) }

func resultType(result *rawjson.Node) string { return result.Get("resultType").Text() }
