package gcfloor

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestASmallHeapGetsRoomAndALargeOneOnlyDoubles(t *testing.T) {
	t.Setenv("GOGC", "")
	settlesAt := func(want uint64) {
		t.Helper()
		setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 1000 {
			runtime.GC()
			if metrics.Read(setting); setting[0].Value.Uint64() == want {
				return
			}
		}
		t.Fatalf("GOGC is %d, want %d", setting[0].Value.Uint64(), want)
	}
	Keep()
	settlesAt(400)
	large := make([]byte, 2*floor)
	settlesAt(100)
	runtime.KeepAlive(large)
	settlesAt(400)
}
