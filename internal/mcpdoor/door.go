// Package mcpdoor adapts MCP clients of every revision to the pipeline, which
// knows only the modern one.
//
// Door.Serve routes an HTTP exchange. Each JSON-RPC request in it becomes a
// request, whose messages leave through a reply. What a legacy client expects
// a server to remember is in its session.
package mcpdoor

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/replica"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// The paths of the HTTP+SSE transport, below the endpoint.
const (
	SubpathSSE      = "/sse"
	SubpathMessages = "/messages"
)

// Pipeline is what the door needs of the gateway.
type Pipeline interface {
	Do(ctx context.Context, call *gateway.Call, sink upstream.Sink) (*rawjson.Node, error)
	// Listen begins a subscription, which feeds the sink until the returned context ends.
	Listen(ctx context.Context, call *gateway.Call, sink upstream.Sink) (context.Context, error)
	// Abandon says that a retry with this requestState will never be made.
	Abandon(ctx context.Context, retry *gateway.Call)
	// OpenSession starts a legacy session.
	OpenSession(call *gateway.Call) (*gateway.Session, error)
	// CheckSession fails if the call may not use its session.
	CheckSession(call *gateway.Call) error
	// EndSession drops whatever is kept for the call's session.
	EndSession(ctx context.Context, call *gateway.Call) error
	// Holder is the replica that began the call or task that params go on with, or "".
	Holder(credential *identity.Credential, params *rawjson.Node) string
}

// Options configure a Door. All but Limits are required.
type Options struct {
	Sealer *seal.Sealer
	Holds  *replica.Holds
	// Current returns the newest pipeline, for work that outlives its HTTP
	// request. It never returns nil.
	Current func() Pipeline
	Log     *slog.Logger
	Limits  Limits
}

// Limits bound what clients can make the door hold. Zero means the default.
type Limits struct {
	Sessions          int           // legacy sessions in memory
	SessionsPerTenant int           // of those, for one tenant
	SessionsPerOwner  int           // of those, for one subject of one tenant
	IdleTime          time.Duration // until an unused session leaves memory
	InputTimeout      time.Duration // for a legacy client to answer a server's request
}

func (l Limits) withDefaults() Limits {
	return Limits{
		Sessions:          cmp.Or(l.Sessions, 100_000),
		SessionsPerTenant: cmp.Or(l.SessionsPerTenant, 50_000),
		SessionsPerOwner:  cmp.Or(l.SessionsPerOwner, 10_000),
		IdleTime:          cmp.Or(l.IdleTime, 30*time.Minute),
		InputTimeout:      cmp.Or(l.InputTimeout, 10*time.Minute),
	}
}

// Door serves MCP over HTTP. It outlives configuration reloads and is safe for
// concurrent use.
type Door struct {
	options  Options
	sessions *registry
	schemas  *schemaAdapter
	stop     context.CancelFunc
}

// New makes a door, which the caller must Close.
func New(options Options) *Door {
	options.Limits = options.Limits.withDefaults()
	ctx, stop := context.WithCancel(context.Background())
	door := &Door{options: options, sessions: newRegistry(ctx, options.Limits), schemas: newSchemaAdapter(), stop: stop}
	go door.sessions.expireIdle()
	return door
}

// Close ends the sessions' idle streams and subscriptions, and the calls that
// wait for a client's input. Other running calls finish.
func (d *Door) Close() { d.stop() }

// Exchange is one authenticated HTTP request, with the configuration that
// received it.
type Exchange struct {
	Writer  http.ResponseWriter
	Request *http.Request
	// Subpath is "" for the endpoint itself, SubpathSSE or SubpathMessages.
	Subpath    string
	Credential *identity.Credential
	Pipeline   Pipeline
	MaxBody    int64
	// Stopping is closed to end the streams that only wait for notifications.
	Stopping <-chan struct{}
	// Link is nil unless there may be other replicas.
	Link *replica.Link
	// Forwarded says that one of them sent the request, and Leaving that it came
	// during a shutdown. With replica.ErrNotThere, Serve hands it back.
	Forwarded, Leaving bool
}

// exchange is an Exchange being served.
type exchange struct {
	Exchange
	door *Door
	body []byte // of a POST
}

// Serve answers the exchange. It returns an error only if it has written
// nothing, and the caller then answers with that error's status.
func (d *Door) Serve(served Exchange) error {
	x := &exchange{Exchange: served, door: d}
	method := x.Request.Method
	switch {
	case x.Subpath == SubpathSSE && method == http.MethodGet:
		return x.openPipe()
	case x.Subpath == SubpathSSE:
		return x.allowOnly("GET")
	case x.Subpath == SubpathMessages && method == http.MethodPost:
		return x.postToPipe()
	case x.Subpath == "" && method == http.MethodPost:
		return x.post()
	case x.Subpath == SubpathMessages || x.header(mcp.HeaderVersion) == mcp.Modern:
		return x.allowOnly("POST")
	case method == http.MethodGet && x.header(mcp.HeaderSession) == "":
		return x.openPipe()
	case method == http.MethodGet:
		return x.inSession(x.follow)
	case method == http.MethodDelete:
		return x.inSession(x.deleteSession)
	}
	return x.allowOnly("GET, POST, DELETE")
}

func (x *exchange) allowOnly(methods string) error {
	x.Writer.Header().Set("Allow", methods)
	return fault.New(fault.MethodNotAllowed, "%s is not served here; use %s", x.Request.Method, methods)
}

// header reads a request header by its canonical name.
func (x *exchange) header(name string) string {
	if values := x.Request.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// background runs work that no HTTP handler waits for, so that a panic in it
// costs one request, as it would in a handler.
func (d *Door) background(ctx context.Context, work func()) {
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				d.options.Log.ErrorContext(ctx, "panic while serving an MCP session", "cause", cause, "stack", string(debug.Stack()))
			}
		}()
		work()
	}()
}
