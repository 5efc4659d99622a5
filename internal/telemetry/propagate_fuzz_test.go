package telemetry

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

func FuzzOnlyWellFormedTraceContextIsPassedOn(f *testing.F) {
	f.Add("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "user=ann")
	f.Add("00-00000000000000000000000000000000-b7ad6b7169203331-01", "a\r\nb: c")
	f.Fuzz(func(t *testing.T, parent, carried string) {
		meta := rawjson.Object().Set(traceparent.meta, rawjson.String(parent)).Set(baggage.meta, rawjson.String(carried))
		if span := extract(headerCarrier(http.Header{traceparent.header: {parent}})); span.IsValid() {
			written := formatTraceparent(span)
			if again := IncomingTraceID(http.Header{traceparent.header: {written}}, nil); again != span.TraceID().String() || !strings.Contains(parent, again) {
				t.Errorf("%q is passed on as %q", parent, written)
			}
		}
		if passed := incomingBaggage(nil, meta); len(passed) > maxBaggage || strings.ContainsAny(passed, "\r\n\x00") {
			t.Errorf("the baggage %q is passed on", passed)
		}
	})
}
