package contexts

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

var (
	// start lies ahead, so that the background sweep finds nothing to do.
	start = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	ann   = identity.Owner{Tenant: "北京\x00分公司", Subject: "ann"}
	bob   = identity.Owner{Tenant: ann.Tenant, Subject: "bob"}
	// strangers share no tenant with ann.
	strangers = []identity.Owner{{Tenant: "北京", Subject: "ann"}, {Realm: "other", Tenant: ann.Tenant, Subject: "ann"}, {}}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, where db.Location, options Options) *Store {
	database := must(db.Open(t.Context(), where))
	s := must(Open(t.Context(), database, options))
	t.Cleanup(func() {
		s.Close()
		database.Close()
	})
	return s
}

func value(text string) map[string]jsontext.Value {
	return map[string]jsontext.Value{"v": jsontext.Value(text)}
}

func put(t *testing.T, s *Store, key Key, now time.Time, record Record) (*Record, error) {
	return s.Update(t.Context(), key, now, func(*Record) (*Record, error) { return &record, nil })
}

// pin is put as a call does it.
func pin(t *testing.T, s *Store, key Key, now time.Time, record Record) (*Record, error) {
	if found, err := s.Get(t.Context(), key, now); found != nil || err != nil {
		return put(t, s, key, now, record)
	}
	return s.Create(t.Context(), key, now, &record, func(*Record) (*Record, error) { return &record, nil })
}

func wantCode(t *testing.T, err error, code fault.Code) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Errorf("got %v, want %s", err, code)
	}
}

func count(t *testing.T, s *Store, query string) (n int) {
	must(0, s.db.Read(t.Context()).QueryRow(query).Scan(&n))
	return n
}

func TestIDs(t *testing.T) {
	id := NewID(time.UnixMilli(1715678901234))
	if !regexp.MustCompile(`^ctx_1715678901234_[0-9a-f-]{36}$`).MatchString(id) || id == NewID(time.UnixMilli(1715678901234)) {
		t.Errorf("minted %s", id)
	}
	for id, want := range map[string]bool{
		id: true, "!~": true, strings.Repeat("x", 128): true,
		"": false, "a b": false, "é": false, "a\x7f": false, "\xff": false, strings.Repeat("x", 129): false,
	} {
		if ValidID(id) != want {
			t.Errorf("ValidID(%q) is not %v", id, want)
		}
	}
}

func TestRecordSurvivesRestartExactly(t *testing.T) {
	where, key := testdb.Location(t), Key{Owner: ann, ID: "007"}
	want := Record{
		Key: key, Scope: Persistent, Created: start, Payload: jsontext.Value(`{"max_rows":1.50}`),
		Fields: map[string]jsontext.Value{"id": jsontext.Value(`7340012345678901233`), "blank": jsontext.Value(`""`), "none": jsontext.Value(`[]`)},
		Notes:  value(`null`),
	}
	saved := must(put(t, open(t, where, Options{}), key, start, want))
	read := must(open(t, where, Options{}).Get(t.Context(), key, start.AddDate(500, 0, 0)))
	if diff := cmp.Diff(&want, saved) + cmp.Diff(&want, read); diff != "" {
		t.Error(diff)
	}
}

func TestOneOfManyFirstUsesWins(t *testing.T) {
	where, key := testdb.Location(t), Key{Owner: ann, ID: "task"}
	stores := []*Store{open(t, where, Options{}), open(t, where, Options{})}
	var firsts atomic.Int32
	var callers sync.WaitGroup
	seen := make([]string, 100)
	for i := range seen {
		callers.Go(func() {
			s := stores[i%2]
			must(s.Get(t.Context(), key, start))
			must(s.Update(t.Context(), key, start, func(current *Record) (*Record, error) {
				if current != nil {
					return current, nil
				}
				firsts.Add(1)
				return &Record{Fields: value(fmt.Sprint(i))}, nil
			}))
			seen[i] = string(must(s.Get(t.Context(), key, start)).Fields["v"])
		})
	}
	callers.Wait()
	if live := count(t, stores[0], `SELECT live FROM context_owners`); firsts.Load() != 1 || len(slices.Compact(seen)) != 1 || live != 1 {
		t.Errorf("%d first uses, %d counted, values %v", firsts.Load(), live, seen)
	}
}

func TestRefusedUpdatesStoreNothing(t *testing.T) {
	s, key := open(t, testdb.Location(t), Options{}), Key{Owner: ann, ID: "task"}
	_, err := put(t, s, key, start, Record{Notes: value(`"` + strings.Repeat("x", MaxSize) + `"`)})
	wantCode(t, err, fault.TooLarge)
	_, err = put(t, s, key, start, Record{Notes: value(`{"a":1,"a":2}`)})
	wantCode(t, err, fault.InvalidRequest)
	_, err = put(t, s, Key{Owner: ann, ID: "two words"}, start, Record{})
	wantCode(t, err, fault.InvalidRequest)
	_, err = put(t, s, Key{Owner: ann, ID: "task", Session: true}, start, Record{Shared: true})
	wantCode(t, err, fault.InvalidRequest)
	own := errors.New("no")
	if _, err := s.Update(t.Context(), key, start, func(*Record) (*Record, error) { return &Record{}, own }); !errors.Is(err, own) {
		t.Errorf("got %v", err)
	}
	if n := count(t, s, `SELECT (SELECT count(*) FROM contexts) + (SELECT count(*) FROM context_owners)`); n != 0 {
		t.Errorf("%d rows were left", n)
	}
}

func TestSharing(t *testing.T) {
	s, mine, theirs := open(t, testdb.Location(t), Options{}), Key{Owner: ann, ID: "plan"}, Key{Owner: bob, ID: "plan"}
	get := func(key Key) *Record { return must(s.Get(t.Context(), key, start)) }
	must(put(t, s, mine, start, Record{Fields: value(`1`)}))
	if get(theirs) != nil {
		t.Error("a private context is visible")
	}
	must(put(t, s, mine, start, Record{Fields: value(`1`), Shared: true}))
	if got := get(theirs); got == nil || got.Owner != ann || get(Key{Owner: bob, ID: "plan", Session: true}) != nil {
		t.Errorf("the tenant sees %v", got)
	}
	for _, stranger := range strangers {
		if get(Key{Owner: stranger, ID: "plan"}) != nil {
			t.Errorf("%v sees it", stranger)
		}
	}
	_, err := put(t, s, theirs, start, Record{Fields: value(`2`), Shared: true})
	wantCode(t, err, fault.ContextConflict)
	wantCode(t, s.End(t.Context(), theirs, start), fault.NotFound)
	must(put(t, s, theirs, start, Record{Fields: value(`2`)}))
	if string(get(mine).Fields["v"]) != "1" || string(get(theirs).Fields["v"]) != "2" {
		t.Error("a private copy and the shared context are not apart")
	}
}

func TestCapNamesItsLimit(t *testing.T) {
	s := open(t, testdb.Location(t), Options{MaxPerOwner: 1})
	must(put(t, s, Key{Owner: ann, ID: "a"}, start, Record{}))
	_, err := put(t, s, Key{Owner: ann, ID: "b"}, start, Record{})
	if wantCode(t, err, fault.RateLimited); !strings.Contains(fault.From(err).Message, "limit of 1 ") {
		t.Error(err)
	}
}

func TestBackgroundSweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, now := open(t, testdb.SQLite(t), Options{}), time.Now()
		must(put(t, s, Key{Owner: ann, ID: "brief"}, now, Record{Fields: value(`1`), Expires: now.Add(time.Second)}))
		must(put(t, s, Key{Owner: bob, ID: "lasting"}, now, Record{Fields: value(`1`)}))
		time.Sleep(sweepInterval + time.Second)
		if count(t, s, `SELECT count(*) FROM contexts WHERE body <> ''`) != 1 || count(t, s, `SELECT count(*) FROM context_owners`) != 1 {
			t.Error("exactly the expired context should have lost its values")
		}
		must(0, s.Sweep(t.Context(), time.Now().Add(Remembered)))
		if count(t, s, `SELECT count(*) FROM contexts`) != 1 {
			t.Error("exactly the expired context should be forgotten")
		}
	})
}

func TestAnotherProcessesEraseShowsWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		where, key := testdb.SQLite(t), Key{Owner: ann, ID: "task"}
		gateway, command := open(t, where, Options{}), open(t, where, Options{})
		must(put(t, gateway, key, start, Record{Notes: value(`"boiler"`)}))
		cached := must(gateway.Get(t.Context(), key, start))
		must(gateway.Search(t.Context(), ann, "boiler", 0, start))
		must(put(t, gateway, Key{Owner: bob, ID: "other"}, start, Record{}))
		time.Sleep(time.Second)
		if must(gateway.Get(t.Context(), key, start)) != cached {
			t.Error("the store's own write emptied its cache")
		}
		must(command.EraseTenant(t.Context(), ann.Realm, ann.Tenant))
		must(put(t, gateway, Key{Owner: bob, ID: "later"}, start, Record{}))
		time.Sleep(time.Second)
		if must(gateway.Get(t.Context(), key, start)) != nil || must(gateway.Search(t.Context(), ann, "boiler", 0, start)) != nil {
			t.Error("the erased context is still served")
		}
	})
}

func TestLongWorkCrossesBatches(t *testing.T) {
	const each = batchSize + 7
	s := open(t, testdb.Location(t), Options{})
	var writers sync.WaitGroup
	for i := range each {
		for _, owner := range []identity.Owner{ann, bob, {}} {
			writers.Go(func() {
				key := Key{Owner: owner, ID: fmt.Sprint("c.", i/2), Session: i%2 == 0}
				must(put(t, s, key, start.Add(time.Duration(i%3)*time.Second), Record{Notes: value(fmt.Sprintf(`"n%d"`, i)), Expires: start.Add(time.Hour)}))
			})
		}
	}
	writers.Wait()

	var listed []*Record
	for cursor := ""; listed == nil || cursor != ""; {
		page, next, err := s.List(t.Context(), ann, cursor, 25, start)
		listed, cursor = append(listed, must(page, err)...), next
	}
	keys := map[Key]bool{}
	for _, record := range listed {
		keys[record.Key] = true
	}
	if len(listed) != each || len(keys) != each || !slices.IsSortedFunc(listed, func(a, b *Record) int { return b.Created.Compare(a.Created) }) {
		t.Errorf("listed %d, %d of them distinct", len(listed), len(keys))
	}
	_, _, err := s.List(t.Context(), ann, "junk", 0, start)
	wantCode(t, err, fault.InvalidRequest)
	if hits := must(s.Search(t.Context(), ann, "n0", 0, start)); len(hits) != 1 {
		t.Errorf("the oldest context has %d hits", len(hits))
	}
	for record, err := range s.Export(t.Context(), "", ann.Tenant, start) {
		keys[must(record, err).Key] = true
	}
	if erased := must(s.EraseTenant(t.Context(), "", ann.Tenant)); len(keys) != 2*each || erased != 2*each {
		t.Errorf("exported %d, erased %d", len(keys), erased)
	}
	if live := count(t, s, `SELECT sum(live) FROM context_owners`); live != each {
		t.Errorf("%d are counted as live", live)
	}
	must(0, s.Sweep(t.Context(), start.Add(time.Hour)))
	if ended := count(t, s, `SELECT sum(ended) FROM contexts`); ended != each {
		t.Errorf("%d were swept", ended)
	}
}

func TestSearch(t *testing.T) {
	s := open(t, testdb.Location(t), Options{})
	note := func(owner identity.Owner, id, text string) {
		must(put(t, s, Key{Owner: owner, ID: id}, start, Record{Notes: value(text)}))
	}
	want := func(query string, ids ...string) {
		t.Helper()
		var got []string
		for _, hit := range must(s.Search(t.Context(), ann, query, 0, start)) {
			got = append(got, hit.ID)
		}
		if !slices.Equal(got, ids) {
			t.Errorf("%q finds %v, want %v", query, got, ids)
		}
	}
	note(ann, "short", `"valve leak, valve repair"`)
	note(ann, "long", `"a valve`+strings.Repeat(" and more text", 40)+`"`)
	note(bob, "theirs", `"valve"`)
	want("valves", "short", "long")

	note(ann, "nested", `{"topic":["本季度退款政策",{"year":2024}]}`)
	want("退款", "nested")
	want("2024", "nested")
	want("topic")
	want("(((")
	note(ann, "short", `"pump"`)
	want("valve", "long")
	must(0, s.End(t.Context(), Key{Owner: ann, ID: "long"}, start))
	want("valve")
	_, err := s.Search(t.Context(), ann, strings.Repeat("word ", 100_000), 0, start)
	wantCode(t, err, fault.InvalidRequest)
}

func TestIDThatCannotBeStoredIsNotFound(t *testing.T) {
	s := open(t, testdb.Location(t), Options{})
	for _, id := range []string{"a\x00", "\xff"} {
		if must(s.Get(t.Context(), Key{Owner: ann, ID: id}, start)) != nil || must(s.FindInSessions(t.Context(), ann, id, start)) != nil {
			t.Errorf("%q is found", id)
		}
		wantCode(t, s.End(t.Context(), Key{Owner: ann, ID: id}, start), fault.NotFound)
	}
}
