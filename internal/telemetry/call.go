package telemetry

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"net/http"
	"slices"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Inbound describes a call as it arrives. Header and Meta may be nil, and are
// not read after StartCall returns.
type Inbound struct {
	Name      string
	ContextID string
	// CallerKey keeps apart the traces of callers who chose the same context id.
	CallerKey string
	Header    http.Header
	Meta      *rawjson.Node
}

// call is the context of one call. It is its own context.Context to save an
// allocation.
type call struct {
	context.Context
	contextID string
	traceID   string
	baggage   string
	server    trace.SpanContext
	tracer    trace.Tracer // nil unless the call is recorded
}

type callKey struct{}

func (c *call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func callFrom(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	return c
}

// StartCall starts a call's SERVER span. Its parent is the traceparent in
// _meta, or else the HTTP request's. Calls that bring neither share one trace
// per caller and context id. An HTTP span that is not the parent is linked.
func (t *Tracer) StartCall(ctx context.Context, in Inbound) (context.Context, Span) {
	enclosing := trace.SpanFromContext(ctx)
	parent, link := lineage(enclosing, in)
	c := &call{Context: ctx, contextID: in.ContextID, traceID: parent.TraceID().String(), baggage: incomingBaggage(in.Header, in.Meta)}
	tracer := t.tracer
	if tracer == nil && enclosing.IsRecording() {
		// Caddy's tracing exports with no OTEL_* setting, and its trace would have a hole without us.
		tracer = enclosing.TracerProvider().Tracer(scopeName)
	}
	if tracer == nil {
		c.server = unrecordedChild(parent)
		return c, Span{call: c}
	}
	options := kinds[Server]
	if link.IsValid() {
		options = append(slices.Clip(options), trace.WithLinks(trace.Link{SpanContext: link}))
	}
	var span trace.Span
	c.Context, span = tracer.Start(trace.ContextWithSpanContext(ctx, parent), in.Name, options...)
	c.server = span.SpanContext()
	if !span.IsRecording() {
		if c.server.SpanID() == parent.SpanID() { // a provider that was shut down makes no ids
			c.server = unrecordedChild(parent)
		}
		return c, Span{call: c}
	}
	c.tracer = tracer
	return c, c.record(span)
}

// lineage picks the parent and the link. A parent that has only a trace id
// makes the span a root of that trace.
func lineage(enclosing trace.Span, in Inbound) (parent, link trace.SpanContext) {
	transport := enclosing.SpanContext()
	if !transport.IsValid() {
		transport = extract(headerCarrier(in.Header))
	}
	if sent := extract(metaCarrier{in.Meta}); sent.IsValid() {
		if sent.Equal(transport) {
			return sent, link
		}
		return sent, transport
	}
	if transport.IsValid() && !isRoot(enclosing) {
		return transport, link
	}
	return parent.WithTraceID(deriveTraceID(in.CallerKey, in.ContextID)), transport
}

// isRoot reports whether Caddy's tracing began the trace itself. The header
// cannot tell, because that handler overwrites it.
func isRoot(span trace.Span) bool {
	recorded, ok := span.(sdktrace.ReadOnlySpan)
	return ok && !recorded.Parent().IsValid()
}

func deriveTraceID(callerKey, contextID string) trace.TraceID {
	text := binary.AppendUvarint(make([]byte, 0, 256), uint64(len(callerKey)))
	sum := sha256.Sum256(append(append(text, callerKey...), contextID...))
	return trace.TraceID(sum[:16])
}

// unrecordedChild stands for our span when nothing is exported. A trace that
// we begin is marked sampled, so that upstreams still record their part.
func unrecordedChild(parent trace.SpanContext) trace.SpanContext {
	if !parent.IsValid() {
		parent = parent.WithTraceFlags(trace.FlagsSampled)
	}
	var id trace.SpanID
	binary.BigEndian.PutUint64(id[:], rand.Uint64()|1)
	return parent.WithSpanID(id)
}
