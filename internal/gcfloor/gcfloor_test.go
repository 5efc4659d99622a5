package gcfloor

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestRoomFollowsThePointersWithinBounds(t *testing.T) {
	for _, c := range []struct{ live, scannable, room uint64 }{
		{8, 5, 32}, {32, 14, 16}, {20, 20, 20}, {40, 32, 64}, {64, 60, 128}, {512, 500, 512}, {512, 10, 128},
	} {
		if got := uint64(percent(c.live<<20, c.scannable<<20)) * c.live / 100; got != c.room {
			t.Errorf("%+v: got %d MB", c, got)
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	settlesAt := func(least, most uint64) {
		t.Helper()
		setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 1000 {
			runtime.GC()
			if metrics.Read(setting); least <= setting[0].Value.Uint64() && setting[0].Value.Uint64() <= most {
				return
			}
		}
		t.Fatalf("GOGC is %d, want %d to %d", setting[0].Value.Uint64(), least, most)
	}
	Keep()
	settlesAt(900, 1000)
	large := make([]byte, 5*floor)
	settlesAt(25, 25)
	runtime.KeepAlive(large)
	settlesAt(900, 1000)
}
