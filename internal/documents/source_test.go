//go:build postgres

package documents

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/sqlite"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

var acme = ftsindex.Tenant("acme\x00\xff")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSource(t *testing.T) (source *Source, url string) {
	url = testdb.Postgres(t)
	return NewSource(testdb.Open(t, db.Location{Postgres: url})), url
}

type store struct {
	*ftsindex.Store
	t   *testing.T
	dir string
}

func newStore(t *testing.T, source ftsindex.Source) store {
	dir := t.TempDir()
	s, err := ftsindex.Open(dir, ftsindex.Options{Source: source})
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return store{s, t, dir}
}

func (s store) put(p ftsindex.Partition, ids ...string) {
	s.t.Helper()
	var docs []ftsindex.Document
	for _, id := range ids {
		docs = append(docs, ftsindex.Document{ID: id, Text: "valve"})
	}
	_, err := s.Upsert(s.t.Context(), p, "c", docs)
	check(s.t, err)
}

func (s store) expect(p ftsindex.Partition, want ...string) {
	s.t.Helper()
	result, err := s.Search(s.t.Context(), p, ftsindex.Query{Collection: "c", Text: "valve", Limit: 10_000})
	var got []string
	for _, hit := range result.Hits {
		got = append(got, hit.ID)
	}
	if err != nil || !slices.Equal(got, want) {
		s.t.Errorf("found %d: %.200s, %v; want %d: %.200s", len(got), fmt.Sprint(got), err, len(want), fmt.Sprint(want))
	}
}

func (s store) files() []string {
	files, _ := filepath.Glob(filepath.Join(s.dir, "*.db"))
	return files
}

func numbers(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint(i))
	}
	return ids
}

// The replicas search at different rates, so one catches up often, one is at times past the history, and one always is.
func TestReplicasAnswerAsOneFileDoes(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	source.history = 10
	reference, replicas := newStore(t, nil), []store{newStore(t, source), newStore(t, source), newStore(t, source)}
	random, words := rand.New(rand.NewPCG(1, 2)), strings.Fields("valve pump seal hose \x00")
	for step := range 200 {
		p, collection := []ftsindex.Partition{acme, acme, ftsindex.Shared()}[random.IntN(3)], []string{"c", "c", "d\x00"}[random.IntN(3)]
		ids, docs, action := []string{}, []ftsindex.Document{}, random.IntN(40)
		for range 1 + random.IntN(4) {
			d := ftsindex.Document{ID: fmt.Sprint(random.IntN(6)), Title: words[random.IntN(5)], Text: words[random.IntN(5)] + " valve"}
			ids, docs = append(ids, d.ID), append(docs, d)
		}
		var deleted [2]int
		for i, s := range []store{reference, replicas[random.IntN(3)]} {
			var err error
			switch {
			case action == 0:
				err = s.Erase(t.Context(), p)
			case action < 20:
				deleted[i], err = s.Delete(t.Context(), p, collection, ids...)
			default:
				_, err = s.Upsert(t.Context(), p, collection, docs)
			}
			check(t, err)
		}
		query := ftsindex.Query{Collection: collection, Text: []string{"", "valve pump", "se*", `"hose valve"`}[random.IntN(4)], WithShared: true}
		want, err := reference.Search(t.Context(), acme, query)
		check(t, err)
		for i, every := range []int{1, 13, 60} {
			if step%every != 0 {
				continue
			}
			if got, err := replicas[i].Search(t.Context(), acme, query); err != nil || !reflect.DeepEqual(got.Hits, want.Hits) || deleted[0] != deleted[1] {
				t.Fatalf("step %d, replica %d: deleted %v, found %+v, %v; want %+v", step, i, deleted, got.Hits, err, want.Hits)
			}
		}
	}
	want, err := reference.Describe(t.Context(), acme)
	if got, failed := replicas[0].Describe(t.Context(), acme); !slices.Equal(got.Collections, want.Collections) || errors.Join(err, failed) != nil {
		t.Errorf("got %v, want %v: %v, %v", got, want, err, failed)
	}
	_, err = replicas[0].Check(t.Context())
	check(t, err)
}

func TestTombstonesAreBounded(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	source.history = 10
	s := newStore(t, source)
	s.put(acme, numbers(50)...)
	s.expect(acme, numbers(50)...)
	for _, id := range numbers(49) {
		_, err := s.Delete(t.Context(), acme, "c", id)
		check(t, err)
	}
	var rows, writes int
	check(t, source.db.Read(t.Context()).QueryRow(`SELECT (SELECT count(*) FROM documents), count(*) FROM document_writes`).Scan(&rows, &writes))
	if rows != 11 || writes != 11 {
		t.Errorf("%d rows and %d writes are kept", rows, writes)
	}
	s.expect(acme, "49")
}

func TestIndexesFollowADatabaseThatWentBack(t *testing.T) {
	t.Parallel()
	source, url := newSource(t)
	ahead, level, behind := newStore(t, source), newStore(t, source), newStore(t, source)
	ahead.put(acme, "a")
	var back string
	for _, table := range []string{"documents", "document_writes", "document_partitions"} {
		testdb.Exec(t, url, fmt.Sprintf(`CREATE TABLE saved_%s AS TABLE %[1]s`, table))
		back += fmt.Sprintf(`DELETE FROM %s; INSERT INTO %[1]s TABLE saved_%[1]s;`, table)
	}
	ahead.put(acme, "lost")
	for _, s := range []store{ahead, level, behind} {
		s.expect(acme, "a", "lost")
	}
	testdb.Exec(t, url, back)
	ahead.expect(acme, "a")
	ahead.put(acme, "b")
	level.expect(acme, "a", "b")
	ahead.put(acme, "c")
	behind.expect(acme, "a", "b", "c")
}

// watched calls between with each page that it has read.
type watched struct {
	*Source
	between func(page []ftsindex.Change)
}

func (w watched) Changes(ctx context.Context, after int64, first, latest ftsindex.Position) (ftsindex.Position, []ftsindex.Change, error) {
	head, page, err := w.Source.Changes(ctx, after, first, latest)
	w.between(page)
	return head, page, err
}

func TestOneBuildServesAllAndHoldsUpNoOtherTenant(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	var builds atomic.Int32
	begun, resume := make(chan struct{}), make(chan struct{})
	s := newStore(t, watched{source, func(page []ftsindex.Change) {
		if len(page) == pageChanges && builds.Add(1) == 1 {
			close(begun)
			<-resume
		}
	}})
	ids := numbers(pageChanges + 10)
	s.put(acme, ids...)
	s.put(ftsindex.Tenant("other"), "x")

	var searches sync.WaitGroup
	impatient, giveUp := context.WithCancel(t.Context())
	searches.Go(func() { _, _ = s.Search(impatient, acme, ftsindex.Query{Collection: "c"}) })
	<-begun
	giveUp()
	s.expect(ftsindex.Tenant("other"), "x")
	s.put(acme, "0")
	_, err := s.Delete(t.Context(), acme, "c", "1")
	check(t, err)
	for range 4 {
		searches.Go(func() { s.expect(acme, slices.Concat(ids[2:], ids[:1])...) })
	}
	close(resume)
	if searches.Wait(); builds.Load() != 1 {
		t.Errorf("the index was built %d times", builds.Load())
	}
}

func TestAnErasureDuringABuildIsNotMissed(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	writer := newStore(t, source)
	writer.put(acme, numbers(pageChanges+1)...)
	erase := sync.OnceFunc(func() {
		check(t, writer.Erase(t.Context(), acme))
		writer.put(acme, "new")
	})
	newStore(t, watched{source, func([]ftsindex.Change) { erase() }}).expect(acme, "new")
}

func TestAPageIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	var sizes []int
	s := newStore(t, watched{source, func(page []ftsindex.Change) { sizes = append(sizes, len(page)) }})
	text := "valve" + strings.Repeat(" ", pageBytes/2)
	_, err := s.Upsert(t.Context(), acme, "c", []ftsindex.Document{{ID: "a", Text: text}, {ID: "b", Text: text}, {ID: "c", Text: text}})
	check(t, err)
	if s.expect(acme, "a", "b", "c"); !slices.Equal(sizes, []int{2, 1}) {
		t.Errorf("the pages held %v documents", sizes)
	}
}

func TestSpoiledIndexesAreRebuilt(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	for name, spoil := range map[string]string{
		"another analyser": `INSERT INTO terms_@ (terms_@) VALUES ('delete-all'); UPDATE collections SET fingerprint = 'older'`,
		"damaged postings": `UPDATE terms_@_data SET block = x'00' WHERE id > 10`,
		"lost documents":   `DELETE FROM documents_@`,
	} {
		s, p := newStore(t, source), ftsindex.Tenant(name)
		s.put(p, "a")
		_, err := s.TopTerms(t.Context(), p, "c", 1) // builds the file, and caches nothing
		check(t, err)
		file, err := sqlite.Open(s.files()[0], sqlite.Options{})
		check(t, err)
		var epoch string
		check(t, file.Reader.QueryRow(`SELECT substr(name, 11) FROM sqlite_schema WHERE name GLOB 'documents_*'`).Scan(&epoch))
		_, err = file.Writer.Exec(strings.ReplaceAll(spoil, "@", epoch))
		check(t, errors.Join(err, file.Close()))
		s.expect(p, "a")
	}
}

func TestAnIdleIndexExpires(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	s, busy := newStore(t, source), ftsindex.Tenant("busy")
	s.put(acme, "a")
	s.put(busy, "b")
	s.expect(acme, "a")
	idle, then := s.files()[0], time.Now().Add(-ftsindex.MaxIdle-time.Minute)
	s.expect(busy, "b")
	check(t, os.Chtimes(idle, then, then))
	for deadline := time.Now().Add(30 * time.Second); slices.Contains(s.files(), idle) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	if left := s.files(); len(left) != 1 || left[0] == idle {
		t.Errorf("%q are left", left)
	}
	s.expect(acme, "a")
}

func TestCollectionsAreLimited(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	s := newStore(t, source)
	add := func(collection string) error {
		_, err := s.Upsert(t.Context(), acme, collection, []ftsindex.Document{{ID: "a"}})
		return err
	}
	for _, name := range numbers(ftsindex.MaxCollections) {
		check(t, add(name))
	}
	if err := add("more"); !errors.Is(err, ftsindex.ErrTooManyCollections) {
		t.Errorf("got %v", err)
	}
	_, err := s.Delete(t.Context(), acme, "0", "a")
	check(t, errors.Join(err, add("1"), add("more")))
}

func entriesOf(dump func(visit func(*Entry) error) error) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		stopped := errors.New("stopped")
		err := dump(func(e *Entry) error {
			if !yield(e, nil) {
				return stopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, stopped) {
			yield(nil, err)
		}
	}
}

func TestDocumentsMoveBetweenStoresInTheirOrder(t *testing.T) {
	t.Parallel()
	ctx, ids, stale := t.Context(), numbers(pageChanges+2), ftsindex.Tenant("stale")
	source, _ := newSource(t)
	from, shared, to := newStore(t, nil), newStore(t, source), newStore(t, nil)
	from.put(acme, ids...)
	from.put(ftsindex.Shared(), "s")
	for _, s := range []store{shared, to} {
		s.put(acme, "old")
		s.put(stale, "old")
		s.expect(acme, "old")
	}
	check(t, source.db.Write(ctx, db.Everything, func(tx *db.Tx) error {
		return LoadShared(tx, entriesOf(func(visit func(*Entry) error) error { return DumpFiles(ctx, from.Store, visit) }))
	}))
	_, err := shared.Delete(ctx, acme, "c", "0")
	check(t, err)
	check(t, source.db.Snapshot(ctx, func(snapshot db.Reader) error {
		return LoadFiles(ctx, to.Store, entriesOf(func(visit func(*Entry) error) error { return DumpShared(snapshot, visit) }))
	}))
	broken := errors.New("the archive ends early")
	err = LoadFiles(ctx, to.Store, func(yield func(*Entry, error) bool) {
		_ = yield(&Entry{acme, "c", ftsindex.Document{ID: "half"}}, nil) && yield(nil, broken)
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	var backup bytes.Buffer
	check(t, shared.Backup(ctx, acme, &backup))
	check(t, from.Restore(ctx, acme, &backup))
	for _, s := range []store{from, shared, to} {
		s.expect(acme, ids[1:]...)
		s.expect(ftsindex.Shared(), "s")
		s.expect(stale)
	}
}

// overtaken pauses each search once it has learnt the heads.
type overtaken struct {
	*Source
	paused chan chan struct{}
}

func (o overtaken) Heads(ctx context.Context, partitions []ftsindex.Partition) ([]ftsindex.Position, error) {
	heads, err := o.Source.Heads(ctx, partitions)
	resume := make(chan struct{})
	o.paused <- resume
	<-resume
	return heads, err
}

func TestASearchBehindAnOlderOneMissesNoWrite(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	earlier, slow := newStore(t, source), overtaken{source, make(chan chan struct{})}
	earlier.put(acme, "a")
	earlier.expect(acme, "a")
	reopened, err := ftsindex.Open(earlier.dir, ftsindex.Options{Source: slow})
	check(t, err)
	defer reopened.Close()
	begin := func(want ...string) (finish func()) {
		var search sync.WaitGroup
		search.Go(func() { store{reopened, t, earlier.dir}.expect(acme, want...) })
		resume := <-slow.paused
		return func() { close(resume); search.Wait() }
	}
	finishOlder := begin("a")
	earlier.put(acme, "b")
	finishNewer := begin("a", "b")
	finishOlder()
	finishNewer()
}

func TestWhatIsDeletedOrReplacedLeavesAnIndexWithoutASearch(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	writer, replica := newStore(t, source), newStore(t, source)
	replica.KeepCurrent()
	const secret = "The ~~ Secret ~~ Plan. "
	text := strings.Repeat(secret, 1000)
	_, err := writer.Upsert(t.Context(), acme, "c", []ftsindex.Document{{ID: "deleted", Text: text}, {ID: "replaced", Text: text}})
	check(t, err)
	replica.expect(acme)
	file := replica.files()[0]
	holdsSecret := func() bool {
		log, _ := os.ReadFile(file + "-wal") // first, since pages move from there
		content, err := os.ReadFile(file)
		check(t, err)
		return bytes.Contains(append(log, content...), []byte(secret))
	}
	if !holdsSecret() {
		t.Fatal("the index never had the text")
	}
	_, err = writer.Delete(t.Context(), acme, "c", "deleted")
	check(t, err)
	writer.put(acme, "replaced")
	for deadline := time.Now().Add(30 * time.Second); holdsSecret(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the text stays in the index")
		}
	}
	replica.expect(acme, "replaced")
}
