package contexts

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

// create pins a value, unless the context has one.
func create(t *testing.T, s *Store, key Key, text string) (*Record, error) {
	first := &Record{Scope: Task, Fields: value(text), Expires: start.Add(time.Hour)}
	return s.Create(t.Context(), key, start, first, func(current *Record) (*Record, error) {
		if current != nil {
			return current, nil
		}
		return first, nil
	})
}

func TestOneOfManyCreationsWinsEachID(t *testing.T) {
	where, owners := testdb.Location(t), []identity.Owner{ann, bob, strangers[1]}
	stores := []*Store{open(t, where, Options{}), open(t, where, Options{})}
	keyOf := func(i int) Key { return Key{Owner: owners[i%3], ID: fmt.Sprint(i % 5), Session: i/2%2 == 0} }
	answers := make([]*Record, 3*maxBatch)
	var callers sync.WaitGroup
	for i := range answers {
		callers.Go(func() { answers[i] = must(create(t, stores[i%2], keyOf(i), fmt.Sprint(i))) })
	}
	callers.Wait()
	reader := open(t, where, Options{})
	for i, answer := range answers {
		callers.Go(func() {
			if diff := cmp.Diff(answer, must(reader.Get(t.Context(), keyOf(i), start))); diff != "" {
				t.Errorf("caller %d was told otherwise:\n%s", i, diff)
			}
		})
	}
	callers.Wait()
	if live := count(t, reader, `SELECT sum(live) FROM context_owners`); live != 3*5*2 {
		t.Errorf("%d are counted", live)
	}
}

func TestCreationsTogetherFillTheCapExactly(t *testing.T) {
	const limit = 25
	s := open(t, testdb.Location(t), Options{MaxPerOwner: limit})
	var admitted atomic.Int32
	var callers sync.WaitGroup
	for i := range 4 * limit {
		callers.Go(func() {
			if _, err := create(t, s, Key{Owner: ann, ID: fmt.Sprint(i)}, `1`); err == nil {
				admitted.Add(1)
			} else {
				wantCode(t, err, fault.RateLimited)
			}
		})
	}
	if callers.Wait(); admitted.Load() != limit || count(t, s, `SELECT count(*) FROM contexts`) != limit {
		t.Errorf("%d were admitted", admitted.Load())
	}
}

func TestCreationYieldsToWhatCameMeanwhile(t *testing.T) {
	s := open(t, testdb.Location(t), Options{})
	must(put(t, s, Key{Owner: ann, ID: "shared"}, start, Record{Fields: value(`1`), Shared: true}))
	if got := must(create(t, s, Key{Owner: bob, ID: "shared"}, `2`)); got.Owner != ann {
		t.Errorf("a shared context was passed over for %v", got)
	}
	ended := Key{Owner: ann, ID: "ended"}
	must(create(t, s, ended, `1`))
	must(0, s.End(t.Context(), ended, start))
	_, err := create(t, s, ended, `2`)
	wantCode(t, err, fault.ContextExpired)
	if n := count(t, s, `SELECT sum(live) FROM context_owners`); n != 1 {
		t.Errorf("%d are counted", n)
	}
}

func TestLookupsTogetherKeepTheirOwnAnswers(t *testing.T) {
	where := testdb.Location(t)
	writer := open(t, where, Options{})
	keys := []Key{{Owner: ann, ID: "a"}, {Owner: ann, ID: "a", Session: true}, InSession(ann, "", "s"), {Owner: strangers[1], ID: "a"}, {Owner: bob, ID: "damaged"}}
	for i, key := range keys {
		must(put(t, writer, key, start, Record{Fields: value(fmt.Sprint(i))}))
	}
	must(0, writer.db.Write(t.Context(), sweepLock, func(tx *db.Tx) error {
		_, err := tx.Exec(`UPDATE contexts SET body = '{' WHERE id = 'damaged'`)
		return err
	}))
	keys = append(keys, Key{Owner: bob, ID: "a"}, Key{Owner: ann}, Key{Owner: ann, ID: "\xff"})
	want := []string{"0", "1", "2", "3", "error", "", "", ""}
	s := open(t, where, Options{})
	var callers sync.WaitGroup
	for i := range len(keys) * len(keys) {
		callers.Go(func() {
			pair := []*Lookup{{Key: keys[i/len(keys)]}, {Key: keys[i%len(keys)]}}
			s.GetBoth(t.Context(), start, pair[0], pair[1])
			for _, one := range pair {
				got := ""
				if one.Err != nil {
					got = "error"
				} else if one.Record != nil {
					got = string(one.Record.Fields["v"])
				}
				if got != want[slices.Index(keys, one.Key)] {
					t.Errorf("%v gave %q, %v", one.Key, got, one.Err)
				}
			}
		})
	}
	callers.Wait()
}
