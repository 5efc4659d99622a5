package ledger

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

var (
	epoch    = time.Now().UTC().Truncate(time.Second).Add(-time.Hour)
	realms   = []string{"", "eu"}
	tenants  = []string{"", "acme", "acme ", "Acme", "globex"}
	subjects = []string{"", "ann", "acme"}
	outcomes = []string{OK, OK, OK, OK, ToolError, Task, "not_found"}
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// history fills a ledger with segments of one and of many blocks, and batches after them.
func history(t *testing.T, random *rand.Rand) (*Ledger, []Record) {
	l := openAt(t, testdb.Location(t))
	var model []Record
	for _, count := range []int{1, 3000, 40, 700, 300} {
		packAll(t, l, segmentBytes)
		for range count {
			r := call(fmt.Sprint("task-", random.IntN(len(model)/4+1)), pick(random, tenants))
			r.Realm, r.Subject, r.Outcome, r.Skill = pick(random, realms), pick(random, subjects), pick(random, outcomes), pick(random, subjects)
			r.Seq, r.Duration = int64(len(model)+1), Elapsed(1+random.IntN(900))*Elapsed(time.Millisecond)
			r.Time = epoch.Add(time.Duration(len(model)*10-random.IntN(2000)) * time.Millisecond)
			l.Append(r)
			model = append(model, *r)
		}
	}
	return l, model
}

func randomFilter(random *rand.Rand) (f Filter) {
	choices := []func(){
		func() { f.Realm = new(pick(random, realms)) },
		func() { f.Tenant = new(pick(random, tenants)) },
		func() { f.Subject = new(pick(random, subjects)) },
		func() { f.ContextID = fmt.Sprint("task-", random.IntN(300)) },
		func() { f.Skill = "ann" },
		func() { f.Since = epoch.Add(time.Duration(random.IntN(40)) * time.Second) },
		func() { f.Until = epoch.Add(time.Duration(random.IntN(45)) * time.Second) },
		func() { f.Refused = true },
	}
	for range 1 + random.IntN(3) {
		pick(random, choices)()
	}
	return f
}

func selected(model []Record, f Filter) (seqs []int64) {
	for _, r := range model {
		switch {
		case f.Realm != nil && r.Realm != *f.Realm, f.Tenant != nil && r.Tenant != *f.Tenant, f.Subject != nil && r.Subject != *f.Subject:
		case f.ContextID != "" && r.ContextID != f.ContextID, f.Skill != "" && r.Skill != f.Skill, f.Refused && r.Outcome != "not_found":
		case r.Time.Before(f.Since), !f.Until.IsZero() && !r.Time.Before(f.Until):
		default:
			seqs = append(seqs, r.Seq)
		}
	}
	return seqs
}

func paged(t *testing.T, query func(context.Context, Filter, int64, int) (Page, error), f Filter, limit int) (seqs []int64) {
	for page := (Page{More: true}); page.More; {
		var err error
		page, err = query(t.Context(), f, page.Cursor, limit)
		check(t, err)
		for _, r := range page.Records {
			seqs = append(seqs, r.Seq)
		}
	}
	return seqs
}

func TestQueriesAgreeWithAPlainList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	l, model := history(t, random)
	if diff := cmp.Diff(model[2990:3050], all(t, l.Store, Filter{})[2990:3050]); diff != "" {
		t.Fatal(diff)
	}
	for range 50 {
		f := randomFilter(random)
		want := selected(model, f)
		limit := len(want)/3 + 1
		forward, backward := paged(t, l.Store.Calls, f, limit), paged(t, l.Recent, f, limit)
		if slices.Reverse(backward); !slices.Equal(forward, want) || !slices.Equal(backward, want) {
			t.Fatalf("%+v found %d and %d records, not %d", f, len(forward), len(backward), len(want))
		}
	}
}

func TestContextsAreSummedUpWholeAndByOwner(t *testing.T) {
	l, model := history(t, rand.New(rand.NewPCG(2, 2)))
	filter := OfTenant("eu", "acme")
	filter.Refused = true
	found, err := l.Contexts(t.Context(), filter, 30)
	check(t, err)
	matches := selected(model, filter)
	if len(found) != 30 || found[0].ID != model[matches[len(matches)-1]-1].ContextID {
		t.Fatalf("found %+v", found)
	}
	for _, c := range found {
		own := OwnedBy(identity.Owner{Realm: "eu", Tenant: "acme", Subject: c.Subject})
		own.ContextID = c.ID
		calls := len(selected(model, own))
		if own.Refused = true; c.Calls != calls || c.Refused != len(selected(model, own)) || c.Refused == 0 || c.Last.Before(c.First) {
			t.Errorf("%+v, with %d calls", c, calls)
		}
	}
}

func TestSeriesCountsExactlyAndRanksClosely(t *testing.T) {
	l, model := history(t, rand.New(rand.NewPCG(3, 3)))
	for _, f := range []Filter{{}, OfTenant("", "acme"), OfTenant("eu", "")} {
		f.Since, f.Until = epoch.Add(5*time.Second), epoch.Add(45*time.Second)
		series, err := l.Series(t.Context(), f, 10*time.Second)
		if check(t, err); len(series) != 4 {
			t.Fatalf("%d intervals", len(series))
		}
		for _, got := range series {
			f.Since, f.Until = got.Start, got.Start.Add(10*time.Second)
			var durations []Elapsed
			counts := map[string]int{}
			for _, seq := range selected(model, f) {
				durations = append(durations, model[seq-1].Duration)
				counts[model[seq-1].Outcome]++
			}
			if slices.Sort(durations); got.Calls != len(durations) || got.Refused != counts["not_found"] || got.ToolErrors != counts[ToolError] {
				t.Errorf("%+v, not %v", got, counts)
			}
			for percent, estimate := range map[int]Elapsed{50: got.P50, 95: got.P95, 99: got.P99} {
				if exact := durations[(len(durations)*percent+99)/100-1]; math.Abs(float64(estimate)/float64(exact)-1) > 0.05 {
					t.Errorf("percentile %d is %d, not %d", percent, estimate, exact)
				}
			}
		}
	}
	if _, err := l.Series(t.Context(), Filter{Since: epoch, Until: time.Now()}, time.Millisecond); !fault.Is(err, fault.InvalidRequest) {
		t.Errorf("millions of intervals: %v", err)
	}
	if _, err := l.Series(t.Context(), Filter{Subject: new("ann"), Since: epoch, Until: time.Now()}, time.Hour); err == nil {
		t.Error("a series ignored the subject")
	}
}

func TestFollowSeesEachRecordOnceWhileSegmentsForm(t *testing.T) {
	where := testdb.Location(t)
	l := openAt(t, where)
	reader, err := OpenStore(t.Context(), where)
	check(t, err)
	defer reader.Close()
	const total = 400
	done, followed := errors.New("done"), make(chan error)
	go func() {
		next := 0
		followed <- reader.Follow(t.Context(), OfTenant("", "acme"), 0, func(r *Record) error {
			if r.ContextID != fmt.Sprint(next) {
				return fmt.Errorf("got %s in place of %d", r.ContextID, next)
			} else if next++; next == total {
				return done
			}
			return nil
		})
	}()
	for i := range total {
		l.Append(call(fmt.Sprint(i), "acme"))
		if l.Append(call("other", "globex")); i%7 == 0 {
			packAll(t, l, 1000)
		}
	}
	if err := <-followed; !errors.Is(err, done) {
		t.Error(err)
	}
}
