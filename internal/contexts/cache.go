package contexts

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	cacheBytes = 64 << 20
	// entryBytes is roughly what an entry takes besides its record's values.
	entryBytes = 768
	// watchInterval is how soon another process's change empties the cache.
	watchInterval = 250 * time.Millisecond
)

// cache holds what is stored under each id, which may be nothing. Its keys
// never have Session set.
type cache = otter.Cache[Key, *entry]

type entry struct {
	layers
	sharing uint64 // the store's, as the load began
}

// cached gives the layers under the key's id. A change to a shared context
// cannot name the entries of those who see it, so it outdates that layer in all.
func (s *Store) cached(ctx context.Context, key Key, now time.Time) (*layers, error) {
	id, sharing := Key{Owner: key.Owner, ID: key.ID}, s.sharing.Load()
	for {
		entries := s.cache.Load()
		found, err := entries.Get(ctx, id, loader{s})
		if err != nil {
			return nil, err
		} else if found.sharing >= sharing || key.Session || found.durable.knownAt(now) {
			return &found.layers, nil
		}
		entries.Invalidate(id)
	}
}

// invalidate must follow a write's commit. It also discards a load under way.
func (s *Store) invalidate(key Key, shared bool) {
	if s.db.Shared() {
		return
	}
	if shared {
		s.sharing.Add(1)
	}
	s.cache.Load().Invalidate(Key{Owner: key.Owner, ID: key.ID})
	s.noteChange(key)
}

// Forget drops all that is kept in memory. Loads under way land in the old cache.
func (s *Store) Forget() {
	s.indexes.InvalidateAll()
	s.cache.Store(otter.Must(&otter.Options[Key, *entry]{
		MaximumWeight: cacheBytes,
		Weigher:       func(_ Key, e *entry) uint32 { return entryBytes + 2*uint32(e.size) },
	}))
}

type loader struct{ *Store }

// Load ignores cancellation, because other callers may be waiting on it.
func (l loader) Load(_ context.Context, key Key) (*entry, error) {
	sharing := l.sharing.Load()
	found, err := loadLayers(l.db.Read(context.Background()), key)
	return &entry{found, sharing}, err
}

func (l loader) Reload(ctx context.Context, key Key, _ *entry) (*entry, error) {
	return l.Load(ctx, key)
}

// forgetIfChanged also forgets when it cannot tell.
func (s *Store) forgetIfChanged(ctx context.Context, seen int64) int64 {
	last, err := s.db.OutsideWrites(ctx)
	if err != nil || last != seen {
		s.Forget()
	}
	return last
}
