package limits

import (
	"context"
	"sync"
	"time"
)

const (
	// leeway is the part of a limit that all replicas together may lease ahead,
	// and so the most by which it can be missed.
	leeway = 0.08
	// gather is how long a replica lets a fast rate refill before it asks again.
	gather = 20 * time.Millisecond
	// failureMemory keeps calls from queueing for a database that is away.
	failureMemory = 250 * time.Millisecond
)

// lease is one replica's part of a limit.
type lease struct {
	bank *Bank
	name string

	// Guarded by the bank.
	users   int
	lastUse time.Time

	mu    sync.Mutex // covers the rest, and is held while the database is asked
	limit Limit
	busy  bool // it has been used before, so more calls are likely

	tokens     int // calls drawn and not yet made
	emptyUntil time.Time

	running, slots int
	unsure         bool // its row in the database may be wrong, or is empty and must go

	failure  error
	failedAt time.Time
}

// spare is how much of a total one replica may hold unused.
func (l *lease) spare(total int) int {
	return int(leeway * float64(total) / float64(l.bank.Replicas()))
}

// take admits a call, or holds nothing. Without the database it admits what is
// already leased, and then fails.
func (l *lease) take(limit *Limit) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limit != *limit {
		l.limit, l.emptyUntil, l.tokens = *limit, time.Time{}, min(l.tokens, l.spare(limit.Burst))
	}
	if err := l.needToken(); err != nil {
		return err
	} else if err := l.needSlot(); err != nil {
		return err
	}
	l.running, l.busy = l.running+1, true
	if limit.sharesRate {
		l.tokens--
	}
	return nil
}

// ahead is how much of a total to lease beyond the call at hand.
func (l *lease) ahead(total int) int {
	if !l.busy {
		return 0
	}
	return l.spare(total)
}

func (l *lease) needToken() error {
	if !l.limit.sharesRate || l.tokens > 0 {
		return nil
	} else if wait := time.Until(l.emptyUntil); wait > 0 {
		return l.limit.usedUp(wait)
	}
	want := 1 + l.ahead(l.limit.Burst)
	var got int
	var left float64
	if err := l.ask(func() (err error) {
		got, left, err = l.bank.draw(context.Background(), l.name, &l.limit, want)
		return err
	}); err != nil {
		return err
	}
	wait := max(l.limit.Rate.timeFor(1-left), min(l.limit.Rate.timeFor(float64(want)-left), gather))
	if l.tokens = got; left < 1 {
		l.emptyUntil = time.Now().Add(wait)
	}
	if got == 0 {
		return l.limit.usedUp(wait)
	}
	return nil
}

func (l *lease) needSlot() error {
	if !l.limit.sharesConcurrency || l.running < l.slots {
		return nil
	} else if err := l.occupy(context.Background(), l.running+1+l.ahead(l.limit.Concurrency)/2); err != nil {
		return err
	} else if l.running >= l.slots {
		return l.limit.crowded()
	}
	return nil
}

func (l *lease) occupy(ctx context.Context, want int) error {
	err := l.ask(func() (err error) {
		l.slots, err = l.bank.occupy(ctx, l.name, l.limit.Concurrency, l.running, want)
		return err
	})
	if l.unsure = err != nil || want > 0 && l.slots == 0; l.unsure {
		l.slots = l.running
	}
	return err
}

func (l *lease) ask(query func() error) error {
	if l.failure == nil || time.Since(l.failedAt) > failureMemory {
		l.failure, l.failedAt = query(), time.Now()
	}
	return l.failure
}

// release ends a call, which with refund was never made. A slot that others may
// need is free before the caller has its answer.
func (l *lease) release(refund bool) {
	defer l.bank.close(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running--; refund && l.limit.sharesRate {
		l.tokens++
	}
	if spare := l.spare(l.limit.Concurrency); l.slots > l.running+spare {
		_ = l.occupy(context.Background(), l.running+spare/2) // settle tries again
	}
	_ = l.giveBack(context.Background(), l.tokens-l.spare(l.limit.Burst)) // at worst they are lost
}

func (l *lease) giveBack(ctx context.Context, tokens int) error {
	if tokens <= 0 {
		return nil
	}
	l.tokens -= tokens // whatever comes of it, they must not be both here and there
	if !l.limit.sharesRate {
		return nil
	}
	return l.ask(func() error {
		_, _, err := l.bank.draw(ctx, l.name, &l.limit, -tokens)
		return err
	})
}

// settle corrects the record of its slots. With all, it gives back what is not in use.
func (l *lease) settle(ctx context.Context, all bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unsure || all && l.slots > l.running {
		if err := l.occupy(ctx, l.running); err != nil {
			return err
		}
	}
	if !all {
		return nil
	}
	return l.giveBack(ctx, l.tokens)
}
