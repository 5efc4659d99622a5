package mcpclient

import (
	"sync"
	"sync/atomic"

	"github.com/ctxgate/ctxgate/internal/upstream"
)

// relay feeds a call's sink while the caller's goroutine is busy reading the
// call's own stream. What comes on another stream meanwhile is passed on by a
// goroutine started for that, so that the usual call needs none.
type relay struct {
	open     atomic.Bool
	prompted atomic.Bool // a goroutine is about to flush

	mu   sync.Mutex // is held while the sink is fed
	sink upstream.Sink
}

func (r *relay) begin(sink upstream.Sink) {
	r.sink = sink
	r.open.Store(true)
}

// end leaves the sink to the caller's goroutine again.
func (r *relay) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open.Store(false)
}

// flush passes on what is queued, if the relay is open.
func (r *relay) flush(c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.prompted.Store(false); r.open.Load() {
		c.flush(r.sink, c.pass)
	}
}

// prompt is flush for a goroutine that must not wait.
func (r *relay) prompt(c *call) {
	if r.open.Load() && !r.prompted.Swap(true) {
		go r.flush(c)
	}
}
