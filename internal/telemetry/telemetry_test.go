package telemetry

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

const (
	headerTrace  = "5c1d2e3f40516273849506a7b8c9dae1"
	headerParent = "00-" + headerTrace + "-1122334455667788-01"
	metaTrace    = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	metaParent   = "00-" + metaTrace + "-bbbbbbbbbbbbbbbb-01"
)

func recording() (*Tracer, *tracetest.SpanRecorder) {
	recorder := tracetest.NewSpanRecorder()
	return NewWith(sdktrace.WithSpanProcessor(recorder)), recorder
}

func everyTracer() map[string]*Tracer {
	on, _ := recording()
	stopped, _ := recording()
	_ = stopped.Shutdown(context.Background())
	return map[string]*Tracer{"exporting": on, "not exporting": {}, "shut down": stopped}
}

func inbound(header, meta string) Inbound {
	return Inbound{
		Name: "tools/call", ContextID: "task", CallerKey: "ann",
		Header: http.Header{"Traceparent": {header}},
		Meta:   rawjson.Object().Set("traceparent", rawjson.String(meta)),
	}
}

// relay makes a call and returns the trace context that its upstream gets.
func relay(ctx context.Context, t *testing.T, tracer *Tracer, in Inbound) trace.SpanContext {
	t.Helper()
	ctx, server := tracer.StartCall(ctx, in)
	ctx, client := Start(ctx, "upstream", Client)
	var labels mcp.Labels
	Inject(ctx, &labels, in.Meta)
	clear(in.Header)
	labels.AddTo(in.Header)
	client.End(ToolError)
	server.End("")
	sent := extract(headerCarrier(in.Header))
	if !sent.IsValid() || !sent.Equal(extract(metaCarrier{in.Meta})) || sent.TraceID().String() != client.TraceID() {
		t.Errorf("trace %s went out as %v and %s", client.TraceID(), in.Header, in.Meta.Bytes())
	}
	return sent
}

func TestUpstreamDescendsFromTheCallerThroughTheGateway(t *testing.T) {
	tracer, recorder := recording()
	sent := relay(t.Context(), t, tracer, inbound(headerParent, ""))
	client, server := recorder.Ended()[0], recorder.Ended()[1]
	if sent.SpanID() != client.SpanContext().SpanID() || !client.Parent().Equal(server.SpanContext()) ||
		formatTraceparent(server.Parent()) != headerParent || server.SpanKind() != Server {
		t.Error("the chain of parents is broken")
	}
	for _, span := range recorder.Ended() {
		if !slices.Contains(span.Attributes(), ContextID.String("task")) {
			t.Errorf("%s lacks the context id", span.Name())
		}
	}
	if client.Status().Code != codes.Error || !slices.Contains(client.Attributes(), ErrorType.String(ToolError)) || server.Status().Code != codes.Unset {
		t.Error("only the upstream's span should have failed")
	}
}

func TestMetaIsTheParentAndTheHeaderALink(t *testing.T) {
	tracer, recorder := recording()
	in := inbound(headerParent, metaParent)
	if got := IncomingTraceID(in.Header, in.Meta) + IncomingTraceID(in.Header, nil) + IncomingTraceID(nil, nil); got != metaTrace+headerTrace {
		t.Errorf("incoming traces: %s", got)
	}
	relay(t.Context(), t, tracer, in)
	server := recorder.Ended()[1]
	if formatTraceparent(server.Parent()) != metaParent || formatTraceparent(server.Links()[0].SpanContext) != headerParent {
		t.Errorf("parent %v, links %v", server.Parent(), server.Links())
	}
}

func TestCallersSamplingIsKeptUnderAFreshSpan(t *testing.T) {
	for name, tracer := range everyTracer() {
		for flags, sampled := range map[string]bool{"00": false, "01": true} {
			sent := relay(t.Context(), t, tracer, inbound(headerParent[:53]+flags, "junk"))
			if sent.TraceID().String() != headerTrace || sent.SpanID().String() == "1122334455667788" || sent.IsSampled() != sampled {
				t.Errorf("%s, flags %s: %s", name, flags, formatTraceparent(sent))
			}
		}
	}
}

func TestCallsWithoutAParentShareATracePerCallerAndContext(t *testing.T) {
	for name, tracer := range everyTracer() {
		call := func(caller, id string) trace.SpanContext {
			in := inbound("00-00000000000000000000000000000000-1122334455667788-01", "")
			in.CallerKey, in.ContextID = caller, id
			return relay(t.Context(), t, tracer, in)
		}
		first, second := call("ann", "task"), call("ann", "task")
		if first.TraceID() != second.TraceID() || first.SpanID() == second.SpanID() || !first.IsSampled() {
			t.Errorf("%s: %s, then %s", name, formatTraceparent(first), formatTraceparent(second))
		}
		for _, other := range []trace.SpanContext{call("bob", "task"), call("ann", "other"), call("an", "ntask")} {
			if other.TraceID() == first.TraceID() {
				t.Errorf("%s: two contexts share a trace", name)
			}
		}
	}
}

func TestInsideAnHTTPSpan(t *testing.T) {
	for _, callerSent := range []string{headerParent, ""} {
		server, recorder := recording()
		ctx := trace.ContextWithSpanContext(t.Context(), extract(headerCarrier{"Traceparent": {callerSent}}))
		ctx, enclosing := server.tracer.Start(ctx, "handler")
		relay(ctx, t, &Tracer{}, inbound(formatTraceparent(enclosing.SpanContext()), ""))
		ours := recorder.Ended()[1]
		if callerSent != "" && !ours.Parent().Equal(enclosing.SpanContext()) {
			t.Error("the HTTP span is not the parent")
		}
		if callerSent == "" && (ours.Parent().IsValid() || ours.SpanContext().TraceID() != deriveTraceID("ann", "task") ||
			!ours.Links()[0].SpanContext.Equal(enclosing.SpanContext())) {
			t.Error("the call should be a root of its context's trace, linked to the HTTP span")
		}
	}
}

func TestStateAndBaggage(t *testing.T) {
	in := inbound(headerParent, "")
	in.Header["Tracestate"], in.Header["Baggage"] = []string{"a=1", "b=2"}, []string{"k=v", "l=w"}
	in.Meta.Set("tracestate", rawjson.String("stale=1")).Set("TraceParent", rawjson.String(metaParent))
	sent := relay(t.Context(), t, &Tracer{}, in)
	if sent.TraceState().String() != "a=1,b=2" || in.Meta.Get("baggage").Text() != "k=v,l=w" || in.Meta.Get("TraceParent") != nil {
		t.Errorf("sent %s", in.Meta.Bytes())
	}
	for _, unfit := range []string{"k=v\r\nX-Tenant: b", "k=" + strings.Repeat("v", maxBaggage)} {
		in = inbound("", "")
		in.Meta.Set("baggage", rawjson.String(unfit))
		if relay(t.Context(), t, &Tracer{}, in); in.Header["Baggage"] != nil || in.Meta.Get("baggage") != nil {
			t.Errorf("%.20q was passed on", unfit)
		}
	}
}

func TestLogLinesCarryTheContext(t *testing.T) {
	var out bytes.Buffer
	log := slog.New(LogHandler(slog.NewTextHandler(&out, nil))).With("part", "test")
	ctx, _ := new(Tracer).StartCall(t.Context(), inbound(headerParent, ""))
	log.InfoContext(context.WithoutCancel(ctx), "inside")
	log.Info("outside")
	if !strings.Contains(out.String(), "context_id=task trace_id="+headerTrace) || strings.Count(out.String(), "context_id") != 1 {
		t.Error(out.String())
	}
}

func clearEnvironment(t *testing.T) {
	for _, name := range []string{"SDK_DISABLED", "SERVICE_NAME", "TRACES_EXPORTER", "EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_PROTOCOL"} {
		t.Setenv("OTEL_"+name, "")
	}
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_always_on")
}

func TestExportFollowsTheEnvironment(t *testing.T) {
	received := make(chan string, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- string(body)
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer collector.Close()
	for _, c := range []struct{ endpoint, name, value, service string }{
		{collector.URL, "OTEL_SDK_DISABLED", "false", "ctxgate"},
		{collector.URL, "OTEL_SERVICE_NAME", "front-door", "front-door"},
		{collector.URL, "OTEL_SDK_DISABLED", "TRUE", ""},
		{collector.URL, "OTEL_TRACES_EXPORTER", "none", ""},
		{"", "OTEL_SERVICE_NAME", "front-door", ""},
	} {
		clearEnvironment(t)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", c.endpoint)
		t.Setenv(c.name, c.value)
		var log bytes.Buffer
		tracer, err := New(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil || (tracer.provider != nil) != (c.service != "") {
			t.Fatalf("%v: got %v, %v", c, tracer, err)
		}
		relay(t.Context(), t, tracer, inbound("", ""))
		if err := tracer.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		if c.service != "" {
			if body := <-received; !strings.Contains(body, string([]byte{byte(len(c.service))})+c.service) || !strings.Contains(log.String(), "dropped") {
				t.Errorf("%v: exported %q and logged %q", c, body, &log)
			}
		}
	}
}

func TestUnknownExporterIsAnError(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("OTEL_TRACES_EXPORTER", "carrier-pigeon")
	if _, err := New(t.Context(), slog.Default()); err == nil || !strings.Contains(err.Error(), "OTEL_TRACES_EXPORTER") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkCallWithoutExport(b *testing.B) {
	tracer, labels, meta := &Tracer{}, &mcp.Labels{}, rawjson.Object()
	b.ReportAllocs()
	for b.Loop() {
		ctx, server := tracer.StartCall(context.Background(), Inbound{Name: "tools/call", ContextID: "ctx_1715678901234_5a3b8c", CallerKey: "ann"})
		_, policy := Start(ctx, "policy", Internal)
		policy.End("")
		ctx, client := Start(ctx, "upstream", Client)
		client.SetString(ToolName, "echo")
		Inject(ctx, labels, meta)
		client.End("")
		server.End("")
	}
}
