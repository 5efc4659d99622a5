// Package gcfloor keeps the garbage collector of a busy gateway from running
// dozens of times a second. Go collects when the heap has doubled, and a
// gateway's is so small that a few hundred calls do that.
package gcfloor

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// floor is the least that the heap may grow by between collections.
const floor = 16 << 20

// Keep applies the floor from now on, unless the operator has set GOGC.
var Keep = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
})

// adjust sets the next collection's distance, and has itself called after it.
func adjust(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var scanned uint64
	for _, sample := range samples {
		scanned += sample.Value.Uint64()
	}
	debug.SetGCPercent(percent(scanned))
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}

// percent is the GOGC that lets a heap grow by the floor, or else double.
func percent(scanned uint64) int {
	const smallest = 4 << 20 // the runtime takes no heap for smaller
	return int(max(100, 100*floor/max(scanned, smallest)))
}
