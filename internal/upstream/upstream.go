// Package upstream is the contract between the pipeline and the services
// behind it. Each subpackage adapts one family of services to it.
package upstream

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/web"
	"github.com/ctxgate/ctxgate/policy"
)

// Upstream is a service as a server of the modern MCP revision, whatever it
// really speaks. It is safe for concurrent use.
type Upstream interface {
	// Do sends one request and returns its result, an object that the caller
	// may edit: a complete, input_required or task result. The error is an
	// *mcp.Error if the service answered with one, and else a *fault.Error.
	// Ending ctx cancels the request. A request that may have run is never
	// sent again.
	//
	// mcp.Listen notifies mcp.Acknowledged and then whatever its filter asks
	// for, until ctx or the connection ends.
	Do(ctx context.Context, request *Request, sink Sink) (*rawjson.Node, error)
}

// Request is a call that the pipeline has approved.
type Request struct {
	Method string
	// Params is an object, which the upstream may edit. Its _meta holds the
	// context and the trace context, but nothing that Client describes.
	Params *rawjson.Node
	Client mcp.Client
	// Owner keys whatever is kept between requests. It is empty for the
	// gateway's own requests, which carry no caller's identity.
	Owner  string
	Labels mcp.Labels
	// Header and Query hold the bound values, and must not be changed. With the
	// labels, they override whatever the arguments would put under the same names.
	Header http.Header
	Query  url.Values
	// Credential holds headers that prove the gateway or the caller to the
	// service, and may differ from call to call. It does not key a session,
	// which uses the newest for its own requests, and must not be changed.
	Credential http.Header
	// Recipient, if set, has a large answer wait for room in memory.
	Recipient *web.Recipient
	// Mirrored names the tool's arguments that travel in Mcp-Param headers.
	Mirrored []mcp.MirroredParam
}

// Bind puts bound values in their headers and query parameters.
func (r *Request) Bind(bound []policy.Bound) {
	if len(bound) > 0 {
		r.Header, r.Query = http.Header{}, url.Values{}
	}
	for _, field := range bound {
		if field.In == policy.InHeader {
			r.Header.Set(field.Name, field.Value)
		} else {
			r.Query.Set(field.Name, field.Value)
		}
	}
}

// Sink takes what comes before a result. Its methods are called one at a time
// and never after Do has returned.
type Sink interface {
	// Streaming says that the service has begun to answer with a stream.
	Streaming()
	// Notify passes a notification on. It may block on a slow client.
	Notify(method string, params *rawjson.Node)
}

// Recycler is a Sink that knows when a result has been written out, so that the
// memory of a large one can be used again instead of being collected.
type Recycler interface {
	// Recycle may call free once nothing refers to the result any more.
	Recycle(free func())
}

// NotifyFunc is a Sink that cares only for notifications.
type NotifyFunc func(method string, params *rawjson.Node)

// Streaming does nothing.
func (NotifyFunc) Streaming() {}

// Notify calls f.
func (f NotifyFunc) Notify(method string, params *rawjson.Node) { f(method, params) }

// Discard is the Sink of a caller that takes no notifications.
var Discard Sink = NotifyFunc(func(string, *rawjson.Node) {})

// Options are the settings that every kind of upstream takes.
type Options struct {
	Name      string // for messages; the URL may hold a secret and appears in none
	URL       *url.URL
	Transport http.RoundTripper
	Header    http.Header // the upstream's own credential and other fixed headers
	MaxAnswer int64       // the largest message accepted, in bytes
	Log       *slog.Logger
}
