package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func TestNothingIsDroppedByTwoWritersOrAtClose(t *testing.T) {
	where := testdb.Location(t)
	ledgers := []*Ledger{openAt(t, where), openAt(t, where)}
	const callers, calls = 8, 2000
	var running sync.WaitGroup
	for caller := range callers {
		l := ledgers[caller%2]
		l.Configure(Config{MaxSize: 4 * leastSize}) // small segments, which both will try to pack
		running.Go(func() {
			for i := range calls {
				l.Append(call(fmt.Sprint(caller, "-", i), "acme"))
			}
		})
	}
	running.Wait()
	check(t, errors.Join(ledgers[0].Close(), ledgers[1].Close()))
	ids, next := map[string]bool{}, map[string]int{}
	for i, r := range all(t, openAt(t, where).Store, Filter{}) {
		if ids[r.ContextID] = true; r.Seq != int64(i+1) {
			t.Fatalf("record %d has the number %d", i+1, r.Seq)
		}
		caller, place, _ := strings.Cut(r.ContextID, "-")
		if next[caller]++; place != fmt.Sprint(next[caller]-1) {
			t.Fatalf("%s is out of order", r.ContextID)
		}
	}
	if len(ids) != callers*calls {
		t.Errorf("%d records", len(ids))
	}
	if err := ledgers[0].Admit(); !fault.Is(err, fault.Unavailable) {
		t.Errorf("after Close: %v", err)
	}
}

func stored(t *testing.T, dir string) int {
	reader, err := OpenStore(t.Context(), db.Location{DataDir: dir})
	check(t, err)
	defer reader.Close()
	return len(all(t, reader, Filter{}))
}

func TestRecordsReachTheFileUnaskedAndInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		l := open(t, dir)
		for range 30 {
			l.Append(call("c", "acme"))
			time.Sleep(time.Millisecond)
		}
		if time.Sleep(writeEvery); stored(t, dir) != 30 {
			t.Errorf("%d records", stored(t, dir))
		}
		if check(t, l.AppendSync(t.Context(), call("c", "acme"))); stored(t, dir) != 31 {
			t.Error("AppendSync returned before its record was written")
		}
	})
}

const (
	refuseWrites = `CREATE TRIGGER refuse BEFORE INSERT ON ledger_batches BEGIN SELECT raise(FAIL, 'the disk is full'); END`
	allowWrites  = `DROP TRIGGER refuse`
)

func execute(t *testing.T, l *Ledger, statement string) {
	_, err := l.medium.(*file).Writer.Exec(statement)
	check(t, err)
}

func TestAFailingLedgerRefusesCallsAndKeepsItsRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, t.TempDir())
		execute(t, l, refuseWrites)
		if err := l.AppendSync(t.Context(), call("first", "acme")); !fault.Is(err, fault.Unavailable) {
			t.Errorf("AppendSync: %v", err)
		}
		l.Append(call("in flight", "acme"))
		time.Sleep(time.Hour / 100)
		if err := l.Admit(); !fault.Is(err, fault.Unavailable) || strings.Contains(fault.From(err).Message, "disk") || l.Backlog() != 2 {
			t.Errorf("Admit: %v, with a backlog of %d", err, l.Backlog())
		}
		execute(t, l, allowWrites)
		time.Sleep(2 * retryEvery)
		check(t, l.Admit())
		if records := all(t, l.Store, Filter{}); len(records) != 2 || records[1].Seq != 2 || l.Backlog() != 0 {
			t.Errorf("got %+v", records)
		}
	})
}

func TestCloseSaysWhatItCouldNotWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, t.TempDir())
		execute(t, l, refuseWrites)
		l.Append(call("c", "acme"))
		if err := l.Close(); err == nil || !strings.Contains(err.Error(), "1 records could not be written") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAHangingWriteFirstHoldsCallsAndThenRefusesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, t.TempDir())
		synctest.Wait()
		held, err := l.medium.(*file).Writer.Conn(t.Context())
		check(t, err)
		began := time.Now()
		l.Append(call("c", "acme"))
		time.Sleep(maxLag)
		if err := l.Admit(); !errors.Is(err, errStalled) || time.Since(began) != patience {
			t.Errorf("%v after %v", err, time.Since(began))
		}
		check(t, held.Close())
		synctest.Wait()
		check(t, l.Admit())
	})
}

func TestAPayloadIsKeptReadableOrLeftOut(t *testing.T) {
	l := openAt(t, testdb.Location(t))
	r := call("c", "acme")
	r.Arguments, r.Result = []byte(`{"a":1,"a":2}`), []byte(`"`+strings.Repeat("x", MaxPayload)+`"`)
	l.Append(r)
	if got := all(t, l.Store, Filter{})[0]; string(got.Arguments) != `"{\"a\":1,\"a\":2}"` || got.Result != nil || !slices.Equal(got.Oversize, []string{"result"}) {
		t.Errorf("got %.200v", got)
	}
}

func TestFilesArePrivateAndReadersMakeNone(t *testing.T) {
	dir := t.TempDir()
	if _, err := OpenStore(t.Context(), db.Location{DataDir: dir}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	check(t, open(t, dir).AppendSync(t.Context(), call("c", "acme")))
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if info, err := os.Stat(filepath.Join(dir, FileName+suffix)); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s: %v, %v", suffix, info, err)
		}
	}
}
