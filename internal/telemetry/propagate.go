package telemetry

import (
	"context"
	"encoding/hex"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/net/http/httpguts"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// maxBaggage is the size up to which W3C Baggage must be passed on.
const maxBaggage = 8192

// field is a W3C field's name in _meta and as a canonical header.
type field struct{ meta, header string }

var (
	traceparent = field{"traceparent", "Traceparent"}
	tracestate  = field{"tracestate", "Tracestate"}
	baggage     = field{"baggage", "Baggage"}
)

// IncomingTraceID is the id, in hex, of the trace that a call arrives in, or
// empty if it names none. Either argument may be nil.
func IncomingTraceID(header http.Header, meta *rawjson.Node) string {
	sent := extract(metaCarrier{meta})
	if !sent.IsValid() {
		sent = extract(headerCarrier(header))
	}
	if !sent.IsValid() {
		return ""
	}
	return sent.TraceID().String()
}

// Inject makes the span in ctx the parent of an outgoing request, in its
// labels and its _meta object alike, and passes the caller's baggage. What
// they held of these fields is removed. The _meta may be nil.
func Inject(ctx context.Context, labels *mcp.Labels, meta *rawjson.Node) {
	var parent, state, carried string
	if c := callFrom(ctx); c != nil {
		current := c.server
		if c.tracer != nil {
			current = trace.SpanContextFromContext(ctx)
		}
		parent, state, carried = formatTraceparent(current), current.TraceState().String(), c.baggage
	}
	if labels.Traceparent, labels.Tracestate, labels.Baggage = parent, state, carried; meta.IsObject() {
		traceparent.replace(meta, parent)
		tracestate.replace(meta, state)
		baggage.replace(meta, carried)
	}
}

func (f field) replace(meta *rawjson.Node, value string) {
	meta.DeleteFunc(func(m rawjson.Member) bool { return strings.EqualFold(m.Name, f.meta) })
	if value != "" {
		meta.Set(f.meta, rawjson.String(value))
	}
}

func formatTraceparent(span trace.SpanContext) string {
	traceID, spanID := span.TraceID(), span.SpanID()
	text := append(make([]byte, 0, 55), "00"...)
	for _, part := range [][]byte{traceID[:], spanID[:], {byte(span.TraceFlags())}} {
		text = hex.AppendEncode(append(text, '-'), part)
	}
	return string(text)
}

// incomingBaggage drops what could not travel in a header.
func incomingBaggage(header http.Header, meta *rawjson.Node) string {
	value := meta.Get(baggage.meta).Text()
	if value == "" {
		value = strings.Join(header[baggage.header], ",")
	}
	if len(value) > maxBaggage || !httpguts.ValidHeaderFieldValue(value) {
		return ""
	}
	return value
}

func extract(carrier propagation.TextMapCarrier) trace.SpanContext {
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// headerCarrier reads trace context from a header, where a field may span
// several lines. Two traceparent lines join into an invalid one, as they should.
type headerCarrier http.Header

func (headerCarrier) Set(string, string) {}
func (headerCarrier) Keys() []string     { return nil }

func (h headerCarrier) Get(key string) string {
	if key == traceparent.meta {
		return strings.Join(h[traceparent.header], ",")
	}
	return strings.Join(h[tracestate.header], ",")
}

// metaCarrier reads trace context from _meta.
type metaCarrier struct{ meta *rawjson.Node }

func (metaCarrier) Set(string, string)      {}
func (metaCarrier) Keys() []string          { return nil }
func (m metaCarrier) Get(key string) string { return m.meta.Get(key).Text() }
