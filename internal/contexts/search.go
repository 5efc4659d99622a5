package contexts

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/maypok86/otter/v2"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
)

const (
	// maxIndexBytes bounds one owner's index, and twice that bounds them all.
	maxIndexBytes = 512 << 20
	// indexEntryBytes is roughly what an entry takes besides its text.
	indexEntryBytes = 256
	// indexLife bounds how long the words of an expired context stay in memory.
	indexLife = 10 * time.Minute
	// maxBacklog is how many changes an index notes before it is given up.
	maxBacklog = 50_000
)

// Hit is a record that Search found, with a score from 0 to 1.
type Hit struct {
	*Record
	Score float64
}

// Search ranks the owner's live records by BM25 over the values of their fields
// and notes. Limit is as for List.
//
// An owner's index is built at their first search and catches up at each later
// one, so a write costs only a note of its key.
func (s *Store) Search(ctx context.Context, owner identity.Owner, query string, limit int, now time.Time) ([]Hit, error) {
	index, _ := s.indexes.ComputeIfAbsent(owner, func() (*ownerIndex, bool) { return newOwnerIndex(), false })
	index.mu.Lock()
	defer index.mu.Unlock()
	hits, err := s.search(ctx, owner, index, query, limit, now)
	if err == nil && !index.built {
		return s.search(ctx, owner, index, query, limit, now)
	}
	return hits, err
}

func (s *Store) search(ctx context.Context, owner identity.Owner, index *ownerIndex, query string, limit int, now time.Time) ([]Hit, error) {
	if err := s.catchUp(ctx, owner, index, now); err != nil {
		index.built = false
		s.indexes.Invalidate(owner)
		return nil, err
	}
	// Writing the entry again has it weighed again.
	s.indexes.ComputeIfPresent(owner, func(same *ownerIndex) (*ownerIndex, otter.ComputeOp) { return same, otter.WriteOp })

	found, err := ftsindex.SearchMemory(ftsindex.MemoryQuery{
		Text: query, Limit: pageSize(limit),
		Visible: func(_ int, name string) bool { return now.UnixMilli() < index.expires[name] },
	}, index.words)
	if bad, ok := errors.AsType[*ftsindex.InputError](err); ok {
		return nil, fault.New(fault.InvalidRequest, "%s", bad.Message)
	} else if err != nil {
		return nil, err
	}
	var hits []Hit
	for _, hit := range found.Hits {
		key := entryKey(owner, hit.ID)
		stored, err := s.layersOf(ctx, key, now)
		if err != nil {
			return nil, err
		} else if stored.damage != nil {
			return nil, stored.damage
		}
		if r := stored.own(key); r != nil && !r.expiredAt(now) {
			hits = append(hits, Hit{&r.Record, hit.Score})
		} else if r == nil { // another process has erased it, and perhaps more
			index.built = false
		}
	}
	return hits, nil
}

func newIndexes() *otter.Cache[identity.Owner, *ownerIndex] {
	return otter.Must(&otter.Options[identity.Owner, *ownerIndex]{
		MaximumWeight: 2 * maxIndexBytes,
		Weigher: func(_ identity.Owner, index *ownerIndex) uint32 {
			return 8*indexEntryBytes + uint32(index.bytes.Load())
		},
		ExpiryCalculator: otter.ExpiryCreating[identity.Owner, *ownerIndex](indexLife),
	})
}

type ownerIndex struct {
	bytes atomic.Int64

	mu       sync.Mutex // held for a whole search
	built    bool
	words    *ftsindex.Memory
	expires  map[string]int64
	revision int64 // the last that followReplicas has seen

	backlogMu sync.Mutex // never held for long, because writers take it
	backlog   map[Key]bool
}

func newOwnerIndex() *ownerIndex { return &ownerIndex{backlog: map[Key]bool{}} }

// noteChange must follow a write's commit.
func (s *Store) noteChange(key Key) {
	index, ok := s.indexes.GetIfPresent(key.Owner)
	if !ok {
		return
	}
	index.backlogMu.Lock()
	defer index.backlogMu.Unlock()
	if index.backlog[key] = true; len(index.backlog) > maxBacklog {
		s.indexes.Invalidate(key.Owner)
	}
}

func (s *Store) catchUp(ctx context.Context, owner identity.Owner, index *ownerIndex, now time.Time) error {
	if s.db.Shared() {
		if err := s.followReplicas(ctx, owner, index); err != nil {
			return err
		}
	}
	index.backlogMu.Lock()
	changed := slices.Collect(maps.Keys(index.backlog))
	clear(index.backlog)
	index.backlogMu.Unlock()
	if !index.built {
		return s.build(ctx, owner, index, now)
	}
	for _, key := range changed {
		stored, err := loadLayers(s.db.Read(ctx), key)
		if err != nil {
			return err
		}
		if r := stored.own(key); r == nil || r.ended || !counted(key.ID) {
			index.words.Delete(entryName(key))
		} else if err := index.put(&r.Record); err != nil {
			return s.build(ctx, owner, index, now) // which stops counting what was replaced
		}
	}
	return nil
}

func (s *Store) build(ctx context.Context, owner identity.Owner, index *ownerIndex, now time.Time) error {
	index.words, index.expires = ftsindex.NewMemory(), map[string]int64{}
	index.bytes.Store(0)
	for cursor := ""; ; {
		page, next, err := s.List(ctx, owner, cursor, MaxPage, now)
		if err != nil {
			return err
		}
		for _, record := range page {
			if err := index.put(record); err != nil {
				return err
			}
		}
		if cursor = next; cursor == "" {
			index.built = true
			return nil
		}
	}
}

func (index *ownerIndex) put(record *Record) error {
	name, text := entryName(record.Key), searchText(record)
	if index.bytes.Add(int64(indexEntryBytes+len(text))) > maxIndexBytes {
		return fault.New(fault.TooLarge, "your contexts hold over %d MiB, the limit for searching them: end some, or list them instead", maxIndexBytes>>20)
	}
	index.words.Put(ftsindex.Entry{ID: name, Description: text})
	index.expires[name] = expiryMillis(record.Expires)
	return nil
}

func entryName(key Key) string { return strconv.Itoa(bit(key.Session)) + key.ID }

func entryKey(owner identity.Owner, name string) Key {
	return Key{Owner: owner, ID: name[1:], Session: name[0] == '1'}
}

// searchText joins the strings and numbers in a record, at any depth. Names are
// left out: most of an owner's contexts have the same ones.
func searchText(record *Record) string {
	var text strings.Builder
	for _, values := range []map[string]jsontext.Value{record.Fields, record.Notes} {
		for _, value := range values {
			writeLeaves(&text, value)
		}
	}
	return text.String()
}

func writeLeaves(text *strings.Builder, value jsontext.Value) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		within, count := decoder.StackIndex(decoder.StackDepth())
		isName := within == '{' && count%2 == 1
		if kind := token.Kind(); kind == '0' || kind == '"' && !isName {
			text.WriteString(token.String() + "\n")
		}
	}
}
