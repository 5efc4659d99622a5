package limits

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/wait"
)

const (
	tidyEvery = time.Second
	// leaseIdle is how long an unused lease is kept before it is given back.
	leaseIdle = 5 * time.Second
	// sweepEvery is how often the rows that no longer count are deleted.
	sweepEvery = time.Minute
)

// BankOptions configure a Bank.
type BankOptions struct {
	// DB is PostgreSQL.
	DB *db.DB
	// Replica names this one, and Replicas counts all that run.
	Replica  string
	Replicas func() int
	// Pseudonym keeps callers' names out of the database.
	Pseudonym func(string) string
}

// Bank makes limits hold across replicas. Their counts are in the database, from
// which each replica leases a few calls ahead. It is safe for concurrent use.
type Bank struct {
	BankOptions
	stop    context.CancelFunc
	tidying sync.WaitGroup

	mu     sync.Mutex // covers leases, and their users and lastUse
	leases map[leaseKey]*lease
}

type leaseKey struct {
	gateway string
	key
}

// OpenBank makes a bank, which the caller closes.
func OpenBank(options BankOptions) *Bank {
	ctx, stop := context.WithCancel(context.Background())
	b := &Bank{BankOptions: options, stop: stop, leases: map[leaseKey]*lease{}}
	b.tidying.Go(func() { wait.Every(ctx, tidyEvery, func() { _ = b.tidy(ctx, leaseIdle) }) }) // the next tries again
	b.tidying.Go(func() { wait.Every(ctx, tidyEvery, func() { _ = b.renewSlots(ctx) }) })
	b.tidying.Go(func() { wait.Every(ctx, sweepEvery, func() { _ = b.sweep(ctx) }) })
	return b
}

// Close gives back what is leased, as far as it can in a moment.
func (b *Bank) Close() error {
	b.stop()
	b.tidying.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), tidyEvery)
	defer cancel()
	if err := b.tidy(ctx, 0); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// open finds or makes a lease, which stays until it is closed.
func (b *Bank) open(k leaseKey) *lease {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.leases[k]
	if l == nil {
		l = &lease{bank: b, name: b.Pseudonym(fmt.Sprintf("%q", k))}
		b.leases[k] = l
	}
	l.users++
	return l
}

func (b *Bank) close(l *lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l.users, l.lastUse = l.users-1, time.Now()
}

// tidy gives back the leases that have been idle that long, and forgets them. For
// the others it makes good what the database missed while it was away.
func (b *Bank) tidy(ctx context.Context, idle time.Duration) error {
	b.mu.Lock()
	leases := maps.Clone(b.leases)
	b.mu.Unlock()
	for k, l := range leases {
		unused := func() bool { return l.users == 0 && time.Since(l.lastUse) >= idle }
		b.mu.Lock()
		all := unused()
		b.mu.Unlock()
		if err := l.settle(ctx, all); err != nil {
			return err
		}
		b.mu.Lock()
		if all && unused() && l.tokens+l.slots == 0 { // with no user, nothing writes them
			delete(b.leases, k)
		}
		b.mu.Unlock()
	}
	return nil
}
