package upstream

import (
	"context"
	"sync"
	"time"
)

// Leash is the context of a request that may outlive its caller's: it has that
// one's values, and ends only at Cut. A Pool hangs its connection on it
// directly, without the maps and channels that a cancellable context would make.
type Leash struct {
	mu     sync.Mutex
	inner  context.Context    // cancellable once something has asked for Done
	cancel context.CancelFunc // or nil until then
	abort  func()             // the Pool's
	cut    bool
}

// NewLeash makes a leash with the values of ctx.
func NewLeash(ctx context.Context) *Leash { return &Leash{inner: context.WithoutCancel(ctx)} }

// Cut ends the request. It may be called again.
func (l *Leash) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut = true; l.cancel != nil {
		l.cancel()
	}
	if l.abort != nil {
		l.abort()
		l.abort = nil
	}
}

// Deadline implements context.Context.
func (*Leash) Deadline() (time.Time, bool) { return time.Time{}, false }

// Done implements context.Context.
func (l *Leash) Done() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancel == nil {
		if l.inner, l.cancel = context.WithCancel(l.inner); l.cut {
			l.cancel()
		}
	}
	return l.inner.Done()
}

// Err implements context.Context.
func (l *Leash) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		return context.Canceled
	}
	return nil
}

// Value implements context.Context.
func (l *Leash) Value(key any) any {
	l.mu.Lock()
	inner := l.inner
	l.mu.Unlock()
	return inner.Value(key)
}

// whenEnded is context.AfterFunc for an abort that returns at once.
func whenEnded(ctx context.Context, abort func()) (detach func() bool) {
	if l, ok := ctx.(*Leash); ok && l.attach(abort) {
		return l.detach
	}
	return context.AfterFunc(ctx, abort)
}

func (l *Leash) attach(abort func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	free := !l.cut && l.abort == nil
	if free {
		l.abort = abort
	}
	return free
}

func (l *Leash) detach() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.abort = nil
	return !l.cut
}
