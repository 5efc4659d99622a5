//go:build postgres

package ledger

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func ids(records []Record) (list []string) {
	for _, r := range records {
		list = append(list, fmt.Sprint(r.Seq, r.ContextID))
	}
	return list
}

// forgetful loses the answer to every other commit of a batch.
type forgetful struct {
	medium
	commits atomic.Int32
}

func (f *forgetful) transact(kind writeKind, work func(*db.Tx) error) error {
	if err := f.medium.transact(kind, work); err != nil || kind == tidying || f.commits.Add(1)%2 == 0 {
		return err
	}
	return errors.New("the connection broke")
}

func TestABatchWhoseCommitWentUnansweredIsStoredOnce(t *testing.T) {
	l := openAt(t, db.Location{Postgres: testdb.Postgres(t)})
	l.medium = &forgetful{medium: l.medium}
	for _, id := range []string{"a", "b"} {
		check(t, l.AppendSync(t.Context(), call(id, "acme")))
	}
	if got := ids(all(t, l.Store, Filter{})); !slices.Equal(got, []string{"1a", "2b"}) {
		t.Errorf("got %v", got)
	}
}

func TestRecordsWaitOutACrashOfTheServerAndThenCallsAreRefused(t *testing.T) {
	server := testdb.StartServer(t)
	l := openAt(t, db.Location{Postgres: server.URL})
	check(t, l.AppendSync(t.Context(), call("before", "acme")))
	server.Crash()
	want, began := []string{"1before"}, time.Now()
	for ; l.Admit() == nil; time.Sleep(retryEvery) {
		l.Append(call("during", "acme"))
		want = append(want, fmt.Sprint(len(want)+1, "during"))
	}
	if _, err := l.Calls(t.Context(), Filter{}, 0, 0); !fault.Is(err, fault.Unavailable) || time.Since(began) < patience || l.Backlog() != len(want)-1 {
		t.Errorf("a query gave %v after %v, with a backlog of %d", err, time.Since(began), l.Backlog())
	}
	for server.Start(); l.Admit() != nil; {
		time.Sleep(retryEvery)
	}
	if got := ids(all(t, l.Store, Filter{})); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOneReplicaErasesWhatAnotherRecorded(t *testing.T) {
	where := db.Location{Postgres: testdb.Postgres(t)}
	one, other := openAt(t, where), openAt(t, where)
	for i := range 4 {
		one.Append(call("gone", "doomed"))
		if check(t, one.AppendSync(t.Context(), call("kept", "acme"))); i == 1 {
			packAll(t, one, segmentBytes)
		}
	}
	erased, err := other.Erase(t.Context(), "", "doomed")
	if got := ids(all(t, one.Store, Filter{})); err != nil || erased != 4 || !slices.Equal(got, []string{"2kept", "4kept", "6kept", "8kept"}) {
		t.Errorf("erased %d, leaving %v: %v", erased, got, err)
	}
}
