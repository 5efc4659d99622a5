package mcpdoor

import (
	"net/http"
	"strings"
	"testing"
)

func FuzzEveryAcceptHeaderLeavesAWayToAnswer(f *testing.F) {
	for _, seed := range []string{"application/json, text/event-stream", "*/*;q=0", "TEXT/Event-Stream;q=0.5", "text/*,", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		whole := readAccept(http.Header{"Accept": {value}})
		if lines := readAccept(http.Header{"Accept": strings.Split(value, ",")}); whole != lines || !whole.json && !whole.events || whole.namesEvents && !whole.events {
			t.Errorf("%q reads as %+v, and on several lines as %+v", value, whole, lines)
		}
	})
}
