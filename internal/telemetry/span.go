package telemetry

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// The kinds of span.
const (
	Server   = trace.SpanKindServer
	Internal = trace.SpanKindInternal
	Client   = trace.SpanKindClient
)

// Span is one timed step. Unless it is recording, its setters do nothing and
// allocate nothing. The zero Span is usable.
type Span struct {
	call     *call
	recorded *openSpan // nil unless recording
}

// openSpan gathers a span's attributes, since the SDK takes a lock and grows a
// list for each that it is given alone.
type openSpan struct {
	span       trace.Span
	attributes []attribute.KeyValue
	room       [8]attribute.KeyValue
}

var openSpans = sync.Pool{New: func() any { return new(openSpan) }}

func (c *call) record(span trace.Span) Span {
	r := openSpans.Get().(*openSpan)
	r.span, r.attributes = span, append(r.room[:0], ContextID.String(c.contextID))
	return Span{c, r}
}

// kinds holds the option that starts each kind of span.
var kinds = map[trace.SpanKind][]trace.SpanStartOption{
	Server: {trace.WithSpanKind(Server)}, Internal: {trace.WithSpanKind(Internal)}, Client: {trace.WithSpanKind(Client)},
}

// Start starts a child of the span in ctx.
func Start(ctx context.Context, name string, kind trace.SpanKind) (context.Context, Span) {
	c := callFrom(ctx)
	if c == nil || c.tracer == nil {
		return ctx, Span{call: c}
	}
	ctx, span := c.tracer.Start(ctx, name, kinds[kind]...)
	return ctx, c.record(span)
}

// Recording reports whether a costly name or attribute is worth making.
func (s Span) Recording() bool { return s.recorded != nil }

// TraceID is the trace's id in hex, recorded or not. It is empty outside a call.
func (s Span) TraceID() string {
	if s.call == nil {
		return ""
	}
	return s.call.traceID
}

// SetName renames the span.
func (s Span) SetName(name string) {
	if s.Recording() {
		s.recorded.span.SetName(name)
	}
}

// SetString sets an attribute, unless the value is empty.
func (s Span) SetString(key attribute.Key, value string) {
	if s.Recording() && value != "" {
		s.recorded.attributes = append(s.recorded.attributes, key.String(value))
	}
}

// SetInt sets an attribute.
func (s Span) SetInt(key attribute.Key, value int) {
	if s.Recording() {
		s.recorded.attributes = append(s.recorded.attributes, key.Int(value))
	}
}

// End ends the span, as failed unless errorType is empty. An error type is a
// short code, never a message. Only TraceID may be called afterwards.
func (s Span) End(errorType string) {
	if !s.Recording() {
		return
	}
	r := s.recorded
	if errorType != "" {
		s.SetString(ErrorType, errorType)
		r.span.SetStatus(codes.Error, "")
	}
	r.span.SetAttributes(r.attributes...)
	r.span.End()
	*r = openSpan{}
	openSpans.Put(r)
}
