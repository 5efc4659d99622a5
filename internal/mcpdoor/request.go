package mcpdoor

import (
	"context"
	"slices"

	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// request is one JSON-RPC message of a client. It is the sink of the calls
// that are made for it.
type request struct {
	mcp.Message
	x        *exchange
	source   []byte // the message as it came
	spelling string // the method as it came
	revision string
	client   mcp.Client
	session  *session // nil for modern and stateless requests
	ticket   *ticket  // the session's, as the request found it
	reply    *reply
	call     gateway.Call // the latest
	free     func()       // gives the memory of its result back

	cancel       context.CancelCauseFunc // set once it has begun
	elicitations []*rawjson.Node         // ids of the URL elicitations that the call waits on
}

// expectsAnswer tells a request from a notification or a response.
func (r *request) expectsAnswer() bool { return r.ID != nil && r.Method != "" }

// freshParams returns the params as the client sent them. The pipeline edits
// nodes and never bytes, so a plain call pays for no copy.
func (r *request) freshParams() *rawjson.Node {
	params := rawjson.Raw(r.source).Child("params")
	dropMeta(params, envelopeKeys...)
	return params
}

func (r *request) newCall(method string, params *rawjson.Node) gateway.Call {
	call := gateway.Call{
		Method: method, Params: params, Client: r.client, Credential: r.x.Credential, Header: r.x.Request.Header,
		Mirrored: r.revision == mcp.Modern, RequestID: rawjson.Raw(r.ID).Plain(), Revision: r.revision,
	}
	if r.revision != mcp.Modern {
		call.AsSeen = r.downgrade
	}
	if r.ticket != nil {
		call.Session = &r.ticket.Session
	}
	return call
}

// do makes one call of the pipeline.
func (r *request) do(ctx context.Context, pipeline Pipeline, method string, params *rawjson.Node) (*rawjson.Node, error) {
	r.call = r.newCall(method, params)
	return pipeline.Do(ctx, &r.call, r)
}

// Streaming implements upstream.Sink.
func (r *request) Streaming() { r.reply.expectStream(r.call.ContextID) }

// Notify implements upstream.Sink.
func (r *request) Notify(method string, params *rawjson.Node) {
	if method == mcp.Log && !wantsLog(r.logLevel(), params) {
		return
	}
	if r.Method == mcp.Listen {
		params = r.stampSubscription(params)
	}
	r.send(&mcp.Message{Method: method, Params: params})
}

// send puts a message ahead of the answer, if the client can take one.
func (r *request) send(message *mcp.Message) { r.reply.send(r.call.ContextID, message) }

// logLevel is the level now, which a session may change during a call.
func (r *request) logLevel() string {
	if r.session != nil {
		return r.session.logLevel()
	}
	return r.client.LogLevel
}

// logLevels are in order of severity.
var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

func wantsLog(level string, params *rawjson.Node) bool {
	severity := max(0, slices.Index(logLevels, params.Get("level").Text()))
	return level != "" && severity >= slices.Index(logLevels, level)
}

func checkLogLevel(level string) error {
	if !slices.Contains(logLevels, level) {
		return mcp.Errorf(mcp.CodeInvalidParams, "the log level must be one of %q", logLevels)
	}
	return nil
}
