// Package gcfloor paces the garbage collector for a gateway. Go collects when
// the heap has doubled, which a few hundred calls do to a small one, and which
// a quiet process with many open streams never does.
package gcfloor

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
)

// The room that the heap may grow by between collections.
const (
	// floor is the least.
	floor = 16 << 20
	// usual is the size that a small heap may reach, since a collection has a cost of its own.
	usual = 40 << 20
	// roomPerPointer is the room for each byte with pointers, beyond a floor's worth of them.
	roomPerPointer = 4
	// ample is the most, until the heap is so large that it may only double.
	ample = 128 << 20
)

// Keep applies the floor from now on, unless the operator has set GOGC.
var Keep = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		adjust(readings{})
		go trimWhenQuiet()
	}
})

// readings are of the bytes that hold pointers, which a collection has to go
// through, after each of the last few. A reading counts what was allocated
// since its collection too, so the least is the truest.
type readings [4]uint64

// adjust sets the next collection's distance, and has itself called after it.
func adjust(earlier readings) {
	recent := readings{min(sum("/gc/scan/total:bytes"), live())}
	copy(recent[1:], earlier[:])
	debug.SetGCPercent(percent(live(), slices.Min(recent[:])))
	runtime.AddCleanup(new(*byte), adjust, recent)
}

// live is what GOGC is a percentage of.
func live() uint64 {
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

// percent is the GOGC that gives a heap room by what a collection costs, which
// is the pointers: text and indexes cost next to nothing.
func percent(live, scannable uint64) int {
	const smallest = 4 << 20 // the runtime takes no heap for smaller
	wanted := roomPerPointer * (max(scannable, floor) - floor)
	room := max(floor, usual-min(live, usual), live/4, scannable, min(wanted, max(live, ample)))
	return int(math.Round(100 * float64(room) / float64(max(live, smallest))))
}
