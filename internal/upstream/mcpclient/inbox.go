package mcpclient

import (
	"context"
	"sync"

	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

const (
	maxQueued    = 4 << 20 // bytes of notifications kept for a slow caller
	noteOverhead = 256
)

// note is a notification, or with no method the start of a stream.
type note struct {
	method string
	params *rawjson.Node
}

// inbox stands between the goroutines that read from a server, which must
// never wait, and the one that feeds a caller's sink, which may.
type inbox struct {
	mu     sync.Mutex
	wake   chan struct{}
	woken  bool // before there was a wake
	notes  []note
	queued int
	done   bool
	result *rawjson.Node
	err    error
}

// signal ends a wait, or the next one. The lock must be held.
func (in *inbox) signal() {
	if in.wake == nil {
		in.woken = true
		return
	}
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

// push queues a notification and reports whether there was room.
func (in *inbox) push(n note) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.done || in.queued >= maxQueued {
		return false
	}
	in.notes, in.queued = append(in.notes, n), in.queued+n.params.Size()+noteOverhead
	in.signal()
	return true
}

// settle gives the outcome. Only the first counts.
func (in *inbox) settle(result *rawjson.Node, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.done {
		in.done, in.result, in.err = true, result, err
		in.signal()
	}
}

// flush passes on what is queued, and reports whether the outcome came after it.
func (in *inbox) flush(sink upstream.Sink, pass func(upstream.Sink, note)) (done bool) {
	in.mu.Lock()
	notes, done := in.notes, in.done
	in.notes, in.queued = nil, 0
	in.mu.Unlock()
	for _, n := range notes {
		pass(sink, n)
	}
	return done
}

// signals is the channel to wait on. It is made only now, since most calls never wait.
func (in *inbox) signals() <-chan struct{} {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.wake == nil {
		if in.wake = make(chan struct{}, 1); in.woken {
			in.signal()
		}
	}
	return in.wake
}

func (in *inbox) wait(ctx context.Context) error {
	select {
	case <-in.signals():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
