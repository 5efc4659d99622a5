package ftsindex

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/ctxgate/ctxgate/internal/sqlite"
)

func TestReplacedAndDeletedTextIsGone(t *testing.T) {
	s := newStore(t)
	put(t, s, acme, "d1: amber crate")
	expect(t, s, acme, Query{Text: `amber "amber crate" amb*`}, "d1")
	put(t, s, acme, "d1: green crate", "d1: violet crate")
	expect(t, s, acme, Query{Text: `amber "amber crate" amb* green`}, "")
	expect(t, s, acme, Query{Text: "crate"}, "d1")
	if n, err := s.Delete(t.Context(), acme, "c", "d1", "absent", "d1"); n != 1 || err != nil {
		t.Errorf("deleted %d, %v", n, err)
	}
	put(t, s, acme, "d2: plain box")
	expect(t, s, acme, Query{Text: "violet"}, "")
	check(t, verify(t, s))
}

func TestWritesAreNumberedAndAllOrNothing(t *testing.T) {
	s := newStore(t)
	for want, collection := range []string{"c", "d", "c"} {
		if n, err := s.Upsert(t.Context(), acme, collection, []Document{{ID: collection, Text: "kept"}}); n != int64(want+1) || err != nil {
			t.Errorf("write %d has number %d, %v", want+1, n, err)
		}
	}
	_, err := s.Upsert(t.Context(), acme, "c", []Document{{ID: "new", Text: "kept"}, {Text: "no id"}})
	wantInputError(t, err, `"id"`)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Upsert(ctx, acme, "c", []Document{{ID: "new", Text: "kept"}}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expect(t, s, acme, Query{Text: "kept"}, "c")
}

func TestReadingAnAbsentTenantCreatesNoFile(t *testing.T) {
	dir := t.TempDir()
	s := openStore(t, dir, Options{})
	expect(t, s, acme, Query{Text: "x", WithShared: true}, "")
	_, err := s.Delete(t.Context(), acme, "c", "a")
	check(t, errors.Join(err, s.Erase(t.Context(), acme), verify(t, s)))
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("created %v", entries)
	}
}

func TestWritersAndReadersAtOnce(t *testing.T) {
	dir := t.TempDir()
	stores := []*Store{openStore(t, dir, Options{}), openStore(t, dir, Options{CacheBytes: 1})}
	var wg sync.WaitGroup
	for worker := range 16 {
		wg.Go(func() {
			for i := 0; i < 50; i += 5 {
				var docs []Document
				for j := range 5 {
					docs = append(docs, Document{ID: fmt.Sprint(worker, "-", i+j), Text: fmt.Sprint("crate ", worker)})
				}
				_, err := stores[worker%2].Upsert(t.Context(), acme, "c", docs)
				own, searchErr := stores[i%2].Search(t.Context(), acme, Query{Collection: "c", Text: fmt.Sprint(worker)})
				if err := errors.Join(err, searchErr); err != nil || own.TotalMatched != i+5 {
					t.Errorf("after %d documents, found %d: %v", i+5, own.TotalMatched, err)
				}
			}
		})
		wg.Go(func() {
			for range 20 {
				r, err := stores[worker%2].Search(t.Context(), acme, Query{Collection: "c", Text: "crate", WithShared: true})
				if err != nil || r.TotalMatched%5 != 0 || slices.Contains(idsOf(r), "") {
					t.Errorf("saw part of a write: %+v, %v", r, err)
				}
			}
		})
	}
	wg.Wait()
	if total := ask(t, stores[0], acme, Query{Text: "crate"}).TotalMatched; total != 800 {
		t.Errorf("found %d of 800", total)
	}
	check(t, verify(t, stores[0]))
}

func TestManyTenantsShareFewOpenFiles(t *testing.T) {
	dir := t.TempDir()
	s := openStore(t, dir, Options{MaxOpenFiles: 2})
	put(t, s, Shared(), "all: crate for all")
	var wg sync.WaitGroup
	for i := range 24 {
		wg.Go(func() {
			id := fmt.Sprint(i)
			_, err := s.Upsert(t.Context(), Tenant("../北京\x00"+id), "c", []Document{{ID: id, Text: "crate"}})
			r, searchErr := s.Search(t.Context(), Tenant("../北京\x00"+id), Query{Collection: "c", Text: "crate", WithShared: true})
			if err := errors.Join(err, searchErr); err != nil || !slices.Equal(idsOf(r), []string{id, "all"}) {
				t.Errorf("tenant %s found %v, %v", id, idsOf(r), err)
			}
		})
	}
	wg.Wait()
	// A file has a log only while it is open.
	if open, _ := filepath.Glob(filepath.Join(dir, "*-wal")); len(open) != 3 {
		t.Errorf("%d files are open, want two tenants' and the shared one", len(open))
	}
	all, err := s.Partitions(t.Context())
	if err != nil || len(all) != 25 || !all[0].Partition.IsShared() || all[1].Partition.Key() != "../北京\x000" ||
		!slices.Equal(all[1].Collections, []CollectionInfo{{"c", 1}}) {
		t.Errorf("got %+v, %v", all, err)
	}
}

func TestAnotherAnalysersIndexIsRebuilt(t *testing.T) {
	s := newStore(t)
	put(t, s, acme, "a: amber crate", "b: box")
	execOn(t, s, acme, `INSERT INTO terms_@ (terms_@) VALUES ('delete-all')`)
	if verify(t, s) == nil {
		t.Error("an emptied index passed the check")
	}
	execOn(t, s, acme, `UPDATE collections SET fingerprint = 'older'`)
	expect(t, s, acme, Query{Text: "crate"}, "a")
	check(t, verify(t, s))
}

func TestChurnDoesNotGrowTheNumbering(t *testing.T) {
	s := newStore(t)
	docs := make([]string, 1000)
	for round := range 8 {
		for i := range docs {
			docs[i] = fmt.Sprint(i, ": ", round)
		}
		put(t, s, acme, docs...)
		if r := ask(t, s, acme, Query{Text: fmt.Sprint(round, round+1, max(round-1, 0))}); r.TotalMatched != 1000 {
			t.Fatalf("round %d matched %d", round, r.TotalMatched)
		}
	}
	check(t, s.readCollection(t.Context(), acme, "c", func(_ *statements, c *collection) error {
		if c.next >= 1000+minGaps {
			t.Errorf("the next number is %d", c.next)
		}
		return nil
	}))
}

func TestAFileOfANewerFormatIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, acme.fileName())
	db, err := sqlite.Open(path, sqlite.Options{})
	check(t, err)
	check(t, errors.Join(db.Migrate(t.Context(), "ftsindex", append(slices.Clone(migrations), `CREATE TABLE future (x)`)...), db.Close()))
	before, _ := os.ReadFile(path)
	s := openStore(t, dir, Options{MaxOpenFiles: 1})
	_, err = s.Upsert(t.Context(), acme, "c", []Document{{ID: "a"}})
	if after, _ := os.ReadFile(path); !errors.Is(err, sqlite.ErrNewerFormat) || !bytes.Equal(before, after) {
		t.Errorf("got %v", err)
	}
	put(t, s, Tenant("other"), "a: the failure freed its place")
}

func TestExportAndTopTerms(t *testing.T) {
	s := newStore(t)
	lines := []string{`{"id":"!","title":"Crates","text":"a\u0000b","time":"2025-01-02T03:04:05.000000006+08:00","big":18446744073709551615,"o":{"z":1.50,"a":[]}}`}
	for i := range pageDocuments + 1 {
		lines = append(lines, fmt.Sprintf(`{"id":"%05d","text":"crate","user":"ann"}`, i))
	}
	put(t, s, acme, lines...)
	var got []string
	for d, err := range s.Documents(t.Context(), acme, "c") {
		line, marshalErr := d.MarshalJSON()
		check(t, errors.Join(err, marshalErr))
		got = append(got, string(line))
	}
	if !slices.Equal(got, lines) {
		t.Errorf("exported %d documents, the first %s", len(got), got[0])
	}
	terms, err := s.TopTerms(t.Context(), acme, "c", 2)
	if want := []TermCount{{"crate", len(lines), len(lines)}, {"a", 1, 1}}; err != nil || !slices.Equal(terms, want) {
		t.Errorf("got %v, %v", terms, err)
	}
}

func TestUseAfterClose(t *testing.T) {
	s := newStore(t)
	check(t, s.Close())
	if _, err := s.Search(t.Context(), acme, Query{Collection: "c"}); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}
