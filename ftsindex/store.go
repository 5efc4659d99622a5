package ftsindex

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"strconv"
	"sync"

	"github.com/maypok86/otter/v2"

	"github.com/ctxgate/ctxgate/ftsindex/analysis"
	"github.com/ctxgate/ctxgate/internal/datafile"
)

// Partition names one file of a Store: a tenant's, or the shared one. The zero
// Partition is the tenant whose key is empty.
type Partition struct {
	key    string
	shared bool
	// epoch is a Source's, in a Partition that names an index of it.
	epoch int64
}

// Tenant is the partition of the tenant with this key, which may be any bytes.
func Tenant(key string) Partition { return Partition{key: key} }

// Shared is the partition of the documents that every tenant may search.
func Shared() Partition { return Partition{shared: true} }

// Key returns the tenant's key.
func (p Partition) Key() string { return p.key }

// IsShared reports whether p is the shared partition.
func (p Partition) IsShared() bool { return p.shared }

func (p Partition) fileName() string {
	if p.epoch != 0 {
		return p.stem() + "." + strconv.FormatInt(p.epoch, 16) + fileSuffix
	}
	return p.stem() + fileSuffix
}

// stem begins the names of all the partition's files.
func (p Partition) stem() string {
	if p.shared {
		return sharedStem
	}
	sum := sha256.Sum256([]byte(p.key))
	return hex.EncodeToString(sum[:])
}

const (
	sharedStem = "shared"
	fileSuffix = ".db"
)

// Options adjusts a Store. The zero value is ready for use.
type Options struct {
	// MaxOpenFiles bounds the tenants' files that are open at once. The default
	// keeps the Store under 512 file descriptors.
	MaxOpenFiles int
	// CacheBytes is the memory for posting lists, for all tenants together; 256 MiB by default.
	CacheBytes int64
	// StopWords are left out of queries, besides the built-in ones.
	StopWords []string
	// Synonyms are groups of words or expressions that find one another.
	Synonyms [][]string
	// Source, if set, keeps the documents. The directory must then hold nothing
	// else, because the Store removes from it what it has no use for.
	Source Source
	// Log gets the warnings of upkeep; nil means slog's default.
	Log *slog.Logger
}

// Store holds documents in a directory. It is safe for concurrent use, and
// several processes may use one directory at once.
type Store struct {
	files      *fileSet
	cache      *otter.Cache[cacheKey, cached]
	vocabulary *analysis.Vocabulary
	idf        func(documents, holding float64) float64
	source     Source
	log        *slog.Logger

	// life ends with Close.
	life    context.Context
	end     context.CancelFunc
	sweeper sync.WaitGroup
	// swept holds the files that the last sweep left, with their heads.
	swept chan []target
}

// Open returns the Store in dir, which it creates if need be.
func Open(dir string, opts Options) (*Store, error) {
	if opts.MaxOpenFiles < 0 || opts.CacheBytes < 0 {
		return nil, invalid("the number of open files and the cache size cannot be negative")
	}
	if err := datafile.MakeFolder(dir); err != nil {
		return nil, fmt.Errorf("open search index: %w", err)
	}
	cache, err := otter.New(&otter.Options[cacheKey, cached]{
		MaximumWeight: uint64(cmp.Or(opts.CacheBytes, 256<<20)),
		Weigher:       func(key cacheKey, value cached) uint32 { return uint32(entryBytes + len(key.term) + value.bytes()) },
		// Evicting takes less time than waking another thread to do it.
		Executor: func(evict func()) { evict() },
	})
	if err != nil {
		return nil, fmt.Errorf("open search index: %w", err)
	}
	s := &Store{
		vocabulary: analysis.NewVocabulary(opts.StopWords, opts.Synonyms),
		cache:      cache, idf: rarity, source: opts.Source, log: cmp.Or(opts.Log, slog.Default()),
	}
	s.files = newFileSet(dir, opts.MaxOpenFiles, s.source != nil, s.log)
	s.life, s.end = context.WithCancel(context.Background())
	if s.source != nil {
		s.swept = make(chan []target, 1)
		s.sweeper.Go(s.keepSweeping)
	}
	return s, nil
}

// Close abandons the indexes being built, waits for the calls in progress, and closes every file.
func (s *Store) Close() error {
	s.end()
	s.sweeper.Wait()
	return s.files.close()
}

// cacheKey names a collection's view, or with a term one of its lists.
type cacheKey struct {
	partition Partition
	epoch     int64
	term      string
}

// cached is a *view, a *postingList or a *weighed. None changes once it is in the cache.
type cached interface{ bytes() int }

// entryBytes is about what an empty cache entry takes.
const entryBytes = 256

// Vocabulary returns the stop words and synonyms of the Store's Options, for a MemoryQuery.
func (s *Store) Vocabulary() *analysis.Vocabulary { return s.vocabulary }
