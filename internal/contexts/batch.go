package contexts

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	// maxBatch is the number of items at which a batch takes no more.
	maxBatch = 256
	// yields is how often a batch lets callers that are ready to run join it. An idle process does not wait.
	yields = 2
)

// batcher does the work of concurrent callers at once, since a statement or a
// commit costs far more than one more row in it. A batch takes items only until
// it starts, so each sees all that was committed before it was handed in.
type batcher[T any] struct {
	work func(lane string, items []T) error
	// patience is how long a batch waits for the one before it in its lane.
	patience time.Duration
	// linger is how long after that one it may wait for as many items as were
	// under way then. So a caller who is alone never waits.
	linger time.Duration

	mu     sync.Mutex           // covers latest, and each batch until it has started
	latest map[string]*batch[T] // of each lane that is busy, or was within linger
}

type batch[T any] struct {
	items   []T
	started bool
	wanted  int           // the number of items that it lingers for
	grown   chan struct{} // closed when it has them
	next    *batch[T]

	done chan struct{} // closed once the rest is set
	err  error
	// crowd counts its items and the next one's, as it ended.
	crowd int
	ended time.Time
}

// do returns the error of the batch that took the items. ctx ends only the wait for it.
func (b *batcher[T]) do(ctx context.Context, lane string, items ...T) error {
	joined := b.join(lane, items)
	select {
	case <-joined.done:
		return joined.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *batcher[T]) join(lane string, items []T) *batch[T] {
	b.mu.Lock()
	defer b.mu.Unlock()
	open := b.latest[lane]
	if before := open; open == nil || open.started || len(open.items) >= maxBatch {
		open = &batch[T]{done: make(chan struct{})}
		if b.latest[lane] = open; before != nil {
			before.next = open
		}
		go b.run(lane, before, open)
	}
	if open.items = append(open.items, items...); open.grown != nil && len(open.items) >= open.wanted {
		close(open.grown)
		open.grown = nil
	}
	return open
}

func (b *batcher[T]) run(lane string, before, this *batch[T]) {
	if before != nil {
		select {
		case <-before.done:
			b.gather(this, min(before.crowd, maxBatch), b.linger-time.Since(before.ended))
		case <-time.After(b.patience):
		}
	}
	for range yields {
		runtime.Gosched()
	}
	b.mu.Lock()
	this.started = true
	b.mu.Unlock()

	this.err = b.work(lane, this.items)

	b.mu.Lock()
	if this.crowd, this.ended = len(this.items), time.Now(); this.next != nil {
		this.crowd += len(this.next.items)
	}
	b.mu.Unlock()
	if close(this.done); this.crowd > 1 {
		time.Sleep(b.linger)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest[lane] == this {
		delete(b.latest, lane)
	}
}

// gather waits until a batch has the items that are wanted, for at most limit.
func (b *batcher[T]) gather(this *batch[T], wanted int, limit time.Duration) {
	b.mu.Lock()
	if limit <= 0 || len(this.items) >= wanted {
		b.mu.Unlock()
		return
	}
	grown := make(chan struct{})
	this.wanted, this.grown = wanted, grown
	b.mu.Unlock()
	select {
	case <-grown:
	case <-time.After(limit):
	}
}
