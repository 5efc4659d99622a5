// Package gcfloor paces the garbage collector for a gateway. Go collects when
// the heap has doubled, which a few hundred calls do to a small one, and which
// a quiet process with many open streams never does.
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
		go trimWhenQuiet()
	}
})

// adjust sets the next collection's distance, and has itself called after it.
func adjust(struct{}) {
	debug.SetGCPercent(percent(scanned()))
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}

// scanned is what a collection has to go through.
func scanned() uint64 {
	return sum("/gc/heap/live:bytes", "/gc/scan/stack:bytes", "/gc/scan/globals:bytes")
}

func sum(names ...string) (total uint64) {
	for _, name := range names {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		total += sample[0].Value.Uint64()
	}
	return total
}

// percent is the GOGC that lets a heap grow by the floor, or else double.
func percent(scanned uint64) int {
	const smallest = 4 << 20 // the runtime takes no heap for smaller
	return int(max(100, 100*floor/max(scanned, smallest)))
}
