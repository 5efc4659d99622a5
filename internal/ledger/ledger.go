// Package ledger keeps one record of every call, and finds them again.
//
// A [Ledger] gathers records in memory and writes them as one row, a batch,
// every few milliseconds. When the batches add up to about two megabytes they
// are packed into a segment: up to 32 compressed blocks, an index from
// contexts, tenants and subjects to those blocks, and a few bytes a record for
// charts. Queries, which are the [Store]'s, read segments and batches alike.
// Retention drops whole segments. The tables are in a SQLite file of their own,
// or in the PostgreSQL database that replicas share.
package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
)

const (
	// writeEvery is the least time between two batches that nobody waits for.
	writeEvery = 25 * time.Millisecond
	// shareEvery is the same on PostgreSQL, where readers wait settling for it.
	shareEvery = 10 * time.Millisecond
	settling   = 4 * shareEvery
	// Calls wait while a record has been unwritten for maxLag, which so bounds
	// what a killed process loses, or while maxBatch bytes are.
	maxLag   = 100 * time.Millisecond
	maxBatch = 8 << 20
	// patience is how long a write may hang, or PostgreSQL be away, before the
	// ledger counts as unwritable.
	patience   = 3 * time.Second
	retryEvery = 250 * time.Millisecond
)

var (
	errClosed  = errors.New("the ledger is closed")
	errStalled = fmt.Errorf("a write to the ledger has hung for %s", patience)
)

// Ledger appends to a Store and keeps it within its limits. It is safe for
// concurrent use.
type Ledger struct {
	*Store
	name   string // tells this writer from all others
	log    *slog.Logger
	config atomic.Pointer[Config]

	mu       sync.Mutex // covers what follows
	open     *batch     // takes new records
	writing  *batch     // is being written, or nil
	failure  error      // of the last write
	closed   bool
	standing map[*[]Config]bool // what Configure was given
	changed  chan struct{}      // is closed and replaced after each attempt to write

	wake, hurry, tidy chan struct{}
	closing           chan struct{}
	workers           sync.WaitGroup
	close             func() error
}

// batch is records on their way to the store.
type batch struct {
	number  int64 // counts a writer's batches
	frames  []byte
	count   int
	since   time.Time // when its first record came
	durable bool
	written bool
}

// Open opens the ledger in dataDir, creating it if need be. It deletes nothing
// until Configure has been called.
func Open(ctx context.Context, dataDir string, log *slog.Logger) (*Ledger, error) {
	store, err := CreateStore(ctx, db.Location{DataDir: dataDir})
	if err != nil {
		return nil, err
	}
	return start(store, log), nil
}

// Join is Open for the ledger in a shared database, which must be closed after it.
func Join(database *db.DB, log *slog.Logger) *Ledger {
	return start(newStore(server{DB: database, borrowed: true}), log)
}

func start(store *Store, log *slog.Logger) *Ledger {
	l := &Ledger{
		Store: store, name: rand.Text(), log: log, open: &batch{number: 1}, standing: map[*[]Config]bool{},
		changed: make(chan struct{}), closing: make(chan struct{}),
		wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), tidy: make(chan struct{}, 1),
	}
	store.settle, l.close = l.flush, sync.OnceValue(l.shutDown)
	l.workers.Go(l.writeBatches)
	l.workers.Go(l.keepTidy)
	return l
}

// Admit says whether a call may run. It waits while writing lags, and gives
// fault.Unavailable while the ledger cannot be written. A call that it refuses
// must not be appended.
func (l *Ledger) Admit() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return unavailable(errClosed)
	}
	return unavailable(l.await(context.Background(), l.keepingUp))
}

// Append adds the record of an admitted call, before its answer is sent. It
// waits while writing lags. If the ledger cannot be written, the record stays
// in memory until it can. Nothing of r is retained.
func (l *Ledger) Append(r *Record) {
	kept := r.clipped()
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.add(&kept); err != nil {
		l.log.Error("a call ended after the ledger closed", "context_id", r.ContextID, "outcome", r.Outcome)
		return
	}
	_ = l.await(context.Background(), l.keepingUp) // Admit tells the next caller
}

// AppendSync is Append that returns once the record is on disk. After an
// error, which is fault.Unavailable, the record is still written when it can be.
func (l *Ledger) AppendSync(ctx context.Context, r *Record) error {
	kept := r.clipped()
	l.mu.Lock()
	defer l.mu.Unlock()
	b, err := l.add(&kept)
	if err == nil {
		b.durable = true
		err = l.awaitBatch(ctx, b)
	}
	return unavailable(err)
}

// Calls is the Store's, for a caller that has just been answered, perhaps by
// another replica. That one cannot be asked to hurry, so it is given the time
// that it needs as a rule.
func (l *Ledger) Calls(ctx context.Context, filter Filter, after int64, limit int) (Page, error) {
	if l.shared {
		time.Sleep(settling)
	}
	return l.Store.Calls(ctx, filter, after, limit)
}

// Backlog is the number of records that are not yet written.
func (l *Ledger) Backlog() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writing == nil {
		return l.open.count
	}
	return l.open.count + l.writing.count
}

// Close writes what is left and closes the store.
func (l *Ledger) Close() error { return l.close() }

func (l *Ledger) shutDown() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	close(l.closing)
	l.workers.Wait()
	var lost error
	if count := l.Backlog(); count > 0 {
		lost = fmt.Errorf("%d records could not be written to the ledger: %w", count, l.failure)
	}
	return errors.Join(lost, l.Store.Close())
}

func unavailable(cause error) error {
	if cause == nil {
		return nil
	}
	refusal := fault.New(fault.Unavailable, "the gateway cannot write its ledger, so it takes no calls; try again later")
	refusal.RetryAfter = time.Second
	return refusal.Because(cause)
}

// flush waits until what has been appended can be read.
func (l *Ledger) flush(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil {
		return l.failure
	} else if l.open.count > 0 {
		return l.awaitBatch(ctx, l.open)
	} else if l.writing != nil {
		return l.awaitBatch(ctx, l.writing)
	}
	return nil
}

// The methods below are called with l.mu held.

func (l *Ledger) add(r *Record) (*batch, error) {
	if l.closed {
		return nil, errClosed
	}
	b := l.open
	if b.count++; b.count == 1 {
		b.since = time.Now()
		signal(l.wake)
	}
	b.frames = appendFrame(b.frames, r)
	return b, nil
}

// lag is the age of the oldest record that is not written.
func (l *Ledger) lag() time.Duration {
	if oldest := cmp.Or(l.writing, l.open); oldest.count > 0 {
		return time.Since(oldest.since)
	}
	return 0
}

func (l *Ledger) keepingUp() bool {
	return len(l.open.frames) < maxBatch && (l.failure == nil && l.lag() < maxLag || l.ridingOut())
}

// ridingOut reports whether writes fail, but only for as long as PostgreSQL may take to come back.
func (l *Ledger) ridingOut() bool { return l.failure != nil && l.shared && l.lag() < patience }

func (l *Ledger) awaitBatch(ctx context.Context, b *batch) error {
	return l.await(ctx, func() bool { return b.written })
}

// await waits for the writer to make done true, unless it fails or hangs.
func (l *Ledger) await(ctx context.Context, done func() bool) error {
	for !done() {
		left, changed := patience-l.lag(), l.changed
		if l.failure != nil && !l.ridingOut() {
			return l.failure
		} else if err := ctx.Err(); err != nil {
			return err
		} else if left <= 0 {
			return errStalled
		}
		signal(l.hurry)
		l.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(left):
		case <-ctx.Done():
		}
		l.mu.Lock()
	}
	return nil
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
