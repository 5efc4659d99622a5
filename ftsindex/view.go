package ftsindex

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/ctxgate/ctxgate/ftsindex/internal/segment"
)

// view is a collection as of one write, in memory.
type view struct {
	collection
	blocks   []*block
	segments []segment.Segment
	// recent holds the postings of the newest documents, oldest first and
	// without a gap up to next. With it a cached list catches up without SQL.
	recent []*recentPostings
}

func (v *view) size(doc uint32) uint32 { return v.blocks[doc/blockSize].sizes[doc%blockSize] }
func (v *view) time(doc uint32) int64  { return v.blocks[doc/blockSize].times[doc%blockSize] }

func (v *view) bytes() int {
	total := len(v.blocks) * blockBytes
	for _, r := range v.recent {
		total += r.bytes
	}
	return total
}

// errStale means that another analyser indexed the collection.
var errStale = errors.New("the index was built by another release, which keeps rebuilding it: run only one release on a data directory")

func (s *Store) cachedView(p Partition, c *collection) *view {
	entry, _ := s.cache.GetIfPresent(cacheKey{p, c.epoch, ""})
	v, _ := entry.(*view)
	return v
}

// view returns the view that agrees with r's snapshot, which it may first
// refresh, or nil if there is no such collection.
func (s *Store) view(ctx context.Context, f *file, r *reader, p Partition, name string) (*view, error) {
	c, err := findCollection(r.statements, name)
	if c == nil {
		return nil, err
	}
	if v := s.cachedView(p, c); v != nil && v.collection == *c {
		return v, nil
	}
	f.advancing.Lock()
	defer f.advancing.Unlock()
	// With the lock held, the newest snapshot is no older than the cached view.
	if err := r.refresh(); err != nil {
		return nil, err
	}
	if c, err = findCollection(r.statements, name); c == nil {
		return nil, err
	}
	if c.stale() {
		return nil, errStale
	}
	old := s.cachedView(p, c)
	if old != nil && old.collection == *c {
		return old, nil
	}
	v, err := advance(ctx, r.statements, old, c)
	if err == nil {
		s.cache.Set(cacheKey{p, c.epoch, ""}, v)
	}
	return v, err
}

// warm has the writer pay for catching up, where someone has been searching.
func (s *Store) warm(ctx context.Context, f *file, p Partition, c *collection) {
	if s.cachedView(p, c) == nil {
		return
	}
	err := f.read(ctx, func(r *reader) error {
		_, err := s.view(ctx, f, r, p, c.name)
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.log.WarnContext(ctx, "the search cache will catch up at the next search", "collection", c.name, "error", err)
	}
}

// advance makes the view of c from an older one, or from nothing.
func advance(ctx context.Context, s *statements, old *view, c *collection) (*view, error) {
	if old == nil {
		old = &view{collection: collection{next: c.next}}
	}
	v := &view{collection: *c, blocks: make([]*block, (c.next+blockSize-1)/blockSize)}
	copy(v.blocks, old.blocks)
	err := s.each(c.sql(`SELECT block, data FROM blocks_@ INDEXED BY blocks_@_written WHERE written > ? AND block < ?`), []any{old.written, len(v.blocks)}, func(rows *sql.Rows) (err error) {
		var index uint32
		var data sql.RawBytes
		if err = rows.Scan(&index, &data); err == nil {
			v.blocks[index], err = decodeBlock(data)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if slices.Contains(v.blocks, nil) {
		return nil, segment.ErrDamaged
	}
	if v.segments, err = c.readSegments(s); err == nil && c.next-old.next <= maxCatchUp {
		v.recent, err = extendRecent(ctx, s, old, c)
	}
	return v, err
}
