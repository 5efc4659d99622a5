package contexts

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/wait"
)

// DefaultMaxPerOwner is the default cap on one owner's live contexts.
const DefaultMaxPerOwner = 1_000_000

// Options adjusts Open. The zero value has the defaults.
type Options struct {
	MaxPerOwner int
	Log         *slog.Logger
}

// Store keeps contexts in the database. It is safe for concurrent use, and
// several processes may have one on the same database.
type Store struct {
	db          *db.DB
	log         *slog.Logger
	maxPerOwner atomic.Int64
	cache       atomic.Pointer[cache]
	sharing     atomic.Uint64 // counts the changes to shared contexts
	indexes     *otter.Cache[identity.Owner, *ownerIndex]
	reads       batcher[*read]
	creations   batcher[*creation]

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open starts a store and its background sweep. ctx covers only the opening.
func Open(ctx context.Context, database *db.DB, options Options) (*Store, error) {
	s := &Store{db: database, log: cmp.Or(options.Log, slog.Default()), indexes: newIndexes()}
	s.reads = batcher[*read]{work: s.readAll, patience: readPatience, latest: map[string]*batch[*read]{}}
	s.creations = batcher[*creation]{work: s.createAll, patience: createPatience, linger: createLinger, latest: map[string]*batch[*creation]{}}
	s.SetMaxPerOwner(options.MaxPerOwner)
	s.Forget()
	seen, err := database.OutsideWrites(ctx)
	if err != nil {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(context.Background())
	s.every(ctx, watchInterval, func() { seen = s.forgetIfChanged(ctx, seen) })
	s.every(ctx, sweepInterval, func() {
		if err := s.Sweep(ctx, time.Now()); err != nil && ctx.Err() == nil {
			s.log.WarnContext(ctx, "expired contexts could not be swept", "error", err)
		}
	})
	return s, nil
}

// SetMaxPerOwner changes the cap in a store that outlives a reload. Zero means
// the default.
func (s *Store) SetMaxPerOwner(limit int) {
	s.maxPerOwner.Store(int64(cmp.Or(limit, DefaultMaxPerOwner)))
}

// Close stops the background work. It leaves the database open.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
	s.indexes.StopAllGoroutines()
}

func (s *Store) every(ctx context.Context, interval time.Duration, job func()) {
	s.background.Go(func() { wait.Every(ctx, interval, job) })
}
