// Package parallel spreads a load's work over the processors.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Each calls visit with every number below count. There is one goroutine for
// each processor, because parsing needs a deep stack, which is slow to grow.
func Each(count int, visit func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), count) {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < count; i = int(next.Add(1) - 1) {
				visit(i)
			}
		})
	}
	workers.Wait()
}
