// Command contexts measures the context store as it grows: how long a look-up
// takes, and how many durable pins it accepts a second. If CTXGATE_TEST_POSTGRES
// names a server, it measures PostgreSQL too.
//
//	go run -tags sqlite_fts5 ./bench/contexts -contexts 1000000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/ctxgate/ctxgate/bench/internal/cputime"
	"github.com/ctxgate/ctxgate/bench/internal/stats"
	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/sqlite"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

const (
	smallest = 1000
	samples  = 400
	writers  = 256
	owners   = 100
)

func main() {
	most := flag.Int("contexts", 100_000, "how many contexts to grow to, such as 1000000")
	parent := flag.String("dir", "", "a directory on the disk to measure (default: the temporary one)")
	flag.Parse()
	if err := run(context.Background(), *parent, *most); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, parent string, most int) error {
	dir, err := os.MkdirTemp(parent, "ctxgate-contexts")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := runOn(ctx, sqlite.Driver, db.Location{DataDir: dir}, most); err != nil || os.Getenv(testdb.Variable) == "" {
		return err
	}
	url, drop, err := testdb.NewSchema()
	if err != nil {
		return err
	}
	fmt.Println()
	return errors.Join(runOn(ctx, "PostgreSQL", db.Location{Postgres: url}, most), drop())
}

func runOn(ctx context.Context, name string, where db.Location, most int) error {
	database, err := db.Open(ctx, where)
	if err != nil {
		return err
	}
	defer database.Close()
	store, err := contexts.Open(ctx, database, contexts.Options{})
	if err != nil {
		return err
	}
	defer store.Close()

	b := &bench{store: store, read: map[int]bool{}}
	fmt.Printf("Contexts of %d owners, on %s. Look-ups are medians of %d.\n", owners, name, samples)
	fmt.Print("Cold ones are the first after the writes; uncached ones follow look-ups of another 1% of the contexts.\n\n")
	fmt.Printf("%10s %10s %10s %10s %10s %18s %20s\n", "stored", "cold", "uncached", "unknown", "cached", "pins/s, 1 writer", fmt.Sprintf("pins/s, %d writers", writers))
	for size := smallest; size <= most; size *= 10 {
		if err := b.measure(ctx, size); err != nil {
			return err
		}
	}
	const pins, callers = 5000, 16
	before := cputime.Of(os.Getpid())
	_, err = b.grow(ctx, b.stored+pins, callers)
	fmt.Printf("\nThis process's CPU time for a pin, with %d writers: %s\n", callers, ((cputime.Of(os.Getpid()) - before) / pins).Round(time.Microsecond))
	return err
}

type bench struct {
	store  *contexts.Store
	stored int
	read   map[int]bool // the contexts that may be in the cache
}

func (b *bench) measure(ctx context.Context, size int) error {
	together, err := b.grow(ctx, size-samples/2, writers)
	if err != nil {
		return err
	}
	alone, err := b.grow(ctx, size, 1)
	if err != nil {
		return err
	}
	known, unknown := b.unread(samples), make([]contexts.Key, samples)
	for i := range unknown {
		unknown[i] = key(rand.IntN(size))
		unknown[i].ID += "/" + strconv.Itoa(size+i)
	}
	cold, coldErr := b.lookUp(ctx, b.unread(samples), true)
	_, othersErr := b.lookUp(ctx, b.unread(size/100), true)
	uncached, uncachedErr := b.lookUp(ctx, known, true)
	absent, absentErr := b.lookUp(ctx, unknown, false)
	warm, warmErr := b.lookUp(ctx, known, true)
	if err := errors.Join(coldErr, othersErr, uncachedErr, absentErr, warmErr); err != nil {
		return err
	}
	fmt.Printf("%10d %10s %10s %10s %10s %18.0f %20.0f\n", size, cold, uncached, absent, warm, alone, together)
	return nil
}

// key gives ids in the order that minted ones have, spread over the owners.
func key(n int) contexts.Key {
	owner := strconv.Itoa(n % owners)
	return contexts.Key{
		Owner: identity.Owner{Tenant: "tenant-" + owner, Subject: "user-" + owner},
		ID:    fmt.Sprintf("ctx_%d_%036d", 1715678901234+int64(n), n),
	}
}

// grow pins contexts until there are size of them, and returns pins a second.
func (b *bench) grow(ctx context.Context, size, concurrency int) (float64, error) {
	var group errgroup.Group
	first, began := b.stored, time.Now()
	for writer := range concurrency {
		group.Go(func() (err error) {
			for n := first + writer; n < size && err == nil; n += concurrency {
				if _, err = b.store.Get(ctx, key(n), time.Now()); err == nil { // as a call does
					first, _ := pin(nil)
					_, err = b.store.Create(ctx, key(n), time.Now(), first, pin)
				}
			}
			return err
		})
	}
	err := group.Wait()
	b.stored = size
	return float64(size-first) / time.Since(began).Seconds(), err
}

func pin(*contexts.Record) (*contexts.Record, error) {
	fields := map[string]jsontext.Value{"fiscal_year": []byte(`2024`), "time_range": []byte(`"last_3_months"`)}
	return &contexts.Record{Scope: contexts.Task, Fields: fields, Expires: time.Now().Add(24 * time.Hour)}, nil
}

// unread draws contexts that have never been looked up, and so are not cached.
func (b *bench) unread(count int) (keys []contexts.Key) {
	for len(keys) < count {
		if n := rand.IntN(b.stored); !b.read[n] {
			b.read[n] = true
			keys = append(keys, key(n))
		}
	}
	return keys
}

func (b *bench) lookUp(ctx context.Context, keys []contexts.Key, stored bool) (time.Duration, error) {
	times := make([]time.Duration, len(keys))
	for i, key := range keys {
		began := time.Now()
		record, err := b.store.Get(ctx, key, began)
		times[i] = time.Since(began)
		if err != nil {
			return 0, err
		}
		if (record != nil) != stored {
			return 0, fmt.Errorf("look-up of %s gave %v", key.ID, record)
		}
	}
	return stats.Median(times).Round(10 * time.Nanosecond), nil
}
