//go:build postgres

package db_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func TestOtherLocksAndSchemasDoNotWait(t *testing.T) {
	t.Parallel()
	here, elsewhere := openCounter(t, db.Location{Postgres: testdb.Postgres(t)}), openCounter(t, db.Location{Postgres: testdb.Postgres(t)})
	must(t, here.Write(t.Context(), "counter", func(*db.Tx) error {
		return errors.Join(here.Write(t.Context(), "other", increment), elsewhere.Write(t.Context(), "counter", increment))
	}))
}

func TestSwallowedFailureIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	database := openCounter(t, db.Location{Postgres: testdb.Postgres(t)})
	err := database.Write(t.Context(), "counter", func(tx *db.Tx) error {
		err := increment(tx)
		_, _ = tx.Exec(`SELECT 1 / 0`)
		return err
	})
	if !fault.Is(err, fault.Unavailable) || count(t, database.Read(t.Context())) != 0 {
		t.Errorf("got %v", err)
	}
}

func TestMissingSchemaIsNamed(t *testing.T) {
	t.Parallel()
	_, err := db.Open(t.Context(), db.Location{Postgres: testdb.Postgres(t) + "_absent"})
	if err == nil || !strings.Contains(err.Error(), "CREATE SCHEMA") {
		t.Errorf("got %v", err)
	}
}

func awaitWrite(t *testing.T, database *db.DB) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if err := database.Write(t.Context(), "counter", increment); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func wantUnavailable(t *testing.T, database *db.DB) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var callers sync.WaitGroup
	for range 40 {
		callers.Go(func() {
			for _, err := range []error{database.Write(ctx, "counter", increment), database.Read(ctx).QueryRow(`SELECT 1`).Scan(new(int))} {
				if known, ok := errors.AsType[*fault.Error](err); !ok || known.Code != fault.Unavailable || ctx.Err() != nil {
					t.Errorf("got %v", err)
				}
			}
		})
	}
	callers.Wait()
}

func TestRestartOfTheServerIsSurvived(t *testing.T) {
	t.Parallel()
	server := testdb.StartServer(t)
	database := openCounter(t, db.Location{Postgres: server.URL})
	must(t, database.Write(t.Context(), "counter", increment))
	server.Crash()
	wantUnavailable(t, database)
	server.Start()
	awaitWrite(t, database)
	if got := count(t, database.Read(t.Context())); got != 2 {
		t.Errorf("the count is %d", got)
	}
}

// dropping loses what is written while silent is set, as a broken network does.
type dropping struct {
	io.Writer
	silent *atomic.Bool
}

func (d dropping) Write(p []byte) (int, error) {
	if d.silent.Load() {
		return len(p), nil
	}
	return d.Writer.Write(p)
}

// relay returns a URL that reaches the same schema through a network that can fall silent.
func relay(t *testing.T, postgres string, silent *atomic.Bool) string {
	address, err := url.Parse(postgres)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func(target string) {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", target); err == nil {
				for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
					go func() { _, _ = io.Copy(dropping{ends[0], silent}, ends[1]); ends[0].Close() }()
				}
			}
		}
	}(address.Host)
	address.Host = listener.Addr().String()
	return address.String()
}

func TestSilentServerFailsCallsInsteadOfHoldingThem(t *testing.T) {
	t.Parallel()
	var silent atomic.Bool
	database := openCounter(t, db.Location{Postgres: relay(t, testdb.Postgres(t), &silent)})
	silent.Store(true)
	wantUnavailable(t, database)
	silent.Store(false)
	awaitWrite(t, database)
}

func TestServerThatOnlyReadsIsNotUsed(t *testing.T) {
	t.Parallel()
	primary := testdb.Postgres(t)
	testdb.Open(t, db.Location{Postgres: primary})
	_, err := db.Open(t.Context(), db.Location{Postgres: primary + "&default_transaction_read_only=on"})
	if err == nil || !strings.Contains(err.Error(), "read only") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyUnhurriedWorkOutlastsTheStatementLimit(t *testing.T) {
	t.Parallel()
	database := openCounter(t, db.Location{Postgres: testdb.Postgres(t)})
	database.ExhaustStatementLimit()
	read := func(r db.Reader) error { return r.QueryRow(`SELECT n FROM counter`).Scan(new(int)) }
	all := func(ctx context.Context) []error {
		return []error{
			read(database.Read(ctx)), database.Snapshot(ctx, read),
			database.Write(ctx, "counter", func(tx *db.Tx) error { return errors.Join(tx.Lock("more"), increment(tx)) }),
		}
	}
	for _, err := range all(t.Context()) {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a request's work gave %v", err)
		}
	}
	must(t, errors.Join(all(db.Unhurried(t.Context()))...))
	must(t, database.Migrate(t.Context(), "counter", createCounter, `UPDATE counter SET n = 5`))
}

func TestOneStatementWritesTakeTheirTurnAndFailWhole(t *testing.T) {
	t.Parallel()
	where := db.Location{Postgres: testdb.Postgres(t)}
	here, there := openCounter(t, where), openCounter(t, where)
	add := func(divisor int) error {
		return here.WriteOne(t.Context(), "counter", `UPDATE counter SET n = n + 1 / $1 RETURNING n`, []any{divisor}, func(row db.Row) error { return row.Scan(new(int)) })
	}
	if err := add(0); !fault.Is(err, fault.Unavailable) {
		t.Errorf("got %v", err)
	}
	var writers sync.WaitGroup
	for range 30 {
		writers.Go(func() { must(t, add(1)) })
		writers.Go(func() { must(t, there.Write(t.Context(), "counter", increment)) })
	}
	if writers.Wait(); count(t, here.Read(t.Context())) != 60 {
		t.Error("counts were lost")
	}
}
