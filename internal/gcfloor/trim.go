package gcfloor

import (
	"runtime/debug"
	"time"
)

const (
	quietTime = time.Second
	// quietBytes is the most that a process with no calls allocates in quietTime.
	quietBytes = 256 << 10
)

// trimWhenQuiet gives the system what a burst of work has left behind. It waits
// for enough garbage that it can add no more than a few collections to each of Go's.
func trimWhenQuiet() {
	var trimmed, before uint64
	for range time.Tick(quietTime) {
		allocated := sum("/gc/heap/allocs:bytes")
		if allocated-before < quietBytes && allocated-trimmed > max(floor, live()/4) {
			debug.FreeOSMemory()
			trimmed = allocated
		}
		before = allocated
	}
}
