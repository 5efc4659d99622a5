package db_test

import (
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/sqlite"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

const createCounter = `CREATE TABLE counter (n INTEGER NOT NULL); INSERT INTO counter VALUES (0)`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openCounter(t *testing.T, where db.Location) *db.DB {
	database := testdb.Open(t, where)
	must(t, database.Migrate(t.Context(), "counter", createCounter))
	return database
}

// increment loses counts unless it runs alone.
func increment(tx *db.Tx) error {
	var n int64
	if err := tx.QueryRow(`SELECT n FROM counter`).Scan(&n); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE counter SET n = $1`, n+1)
	return err
}

func count(t *testing.T, from db.Reader) (n int64) {
	must(t, from.QueryRow(`SELECT sum(n) FROM counter`).Scan(&n))
	return n
}

func TestProcessesStartTogetherAndTakeTurns(t *testing.T) {
	where, keys := testdb.Location(t), make([]seal.Key, 4)
	var processes sync.WaitGroup
	for i := range keys {
		processes.Go(func() {
			database, err := db.Open(t.Context(), where)
			if err != nil {
				t.Error(err)
				return
			}
			defer database.Close()
			keys[i], err = database.SealKey(t.Context())
			err = errors.Join(err, database.Migrate(t.Context(), "counter", createCounter))
			for range 10 {
				err = errors.Join(err, database.Write(t.Context(), "counter", increment))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	processes.Wait()
	if got := count(t, openCounter(t, where).Read(t.Context())); got != 40 || len(slices.Compact(keys)) != 1 {
		t.Errorf("the count is %d, or the sealing keys differ", got)
	}
}

func TestFailedWriteIsUndone(t *testing.T) {
	database, refused := openCounter(t, testdb.Location(t)), errors.New("refused")
	err := database.Write(t.Context(), "counter", func(tx *db.Tx) error { return errors.Join(increment(tx), refused) })
	panicked := database.Write(t.Context(), "counter", func(tx *db.Tx) error { panic(increment(tx)) })
	if !errors.Is(err, refused) || panicked == nil || count(t, database.Read(t.Context())) != 0 {
		t.Errorf("got %v and %v", err, panicked)
	}
}

func TestSnapshotDoesNotSeeLaterWrites(t *testing.T) {
	database := openCounter(t, testdb.Location(t))
	must(t, database.Snapshot(t.Context(), func(r db.Reader) error {
		before := count(t, r)
		must(t, database.Write(t.Context(), "counter", increment))
		if after := count(t, r); after != before {
			t.Errorf("the count went from %d to %d", before, after)
		}
		return nil
	}))
}

func TestLaterTablesAreRefused(t *testing.T) {
	database := openCounter(t, testdb.Location(t))
	must(t, database.Migrate(t.Context(), "counter", createCounter, `UPDATE counter SET n = 5000000000`))
	if err := database.Migrate(t.Context(), "counter", createCounter); !errors.Is(err, sqlite.ErrNewerFormat) || count(t, database.Read(t.Context())) != 5e9 {
		t.Errorf("got %v", err)
	}
}

func TestPasswordStaysOutOfErrors(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, closed.Close())
	for _, form := range []string{
		"postgres://ann:hunter2@HOST:PORT/db", "postgres://ann:hunter2@HOST:PORT/db?sslmode=odd", "postgres://ann:%hunter2@HOST:PORT/db",
		"postgres://HOST:PORT/hunter2@HOST/db", "postgres://HOST:PORT?hunter2@HOST/db", "postgres://ann@HOST:PORT/db?password=hunter2",
		"host=HOST port=PORT password='hunter2", "mysql://ann:hunter2@HOST:PORT/db",
	} {
		host, port, _ := net.SplitHostPort(closed.Addr().String())
		_, err := db.Open(t.Context(), db.Location{Postgres: strings.NewReplacer("HOST", host, "PORT", port).Replace(form)})
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", form, err)
		}
	}
}

func TestLockOnEverythingExcludesAllWrites(t *testing.T) {
	where := testdb.Location(t)
	here, there := openCounter(t, where), openCounter(t, where)
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() { must(t, here.Write(t.Context(), "counter", increment)) })
		writers.Go(func() {
			must(t, there.Write(t.Context(), db.Everything, func(tx *db.Tx) error {
				_, err := tx.Exec(`UPDATE counter SET n = n + 100`)
				return err
			}))
		})
	}
	writers.Wait()
	if n := count(t, here.Read(t.Context())); n != 2020 {
		t.Errorf("the count is %d", n)
	}
}

var _, _ = db.Declare("first", `CREATE TABLE first (n INTEGER)`), db.Declare("second", `CREATE TABLE second (n INTEGER)`)

func TestOneLaterSchemaKeepsAllFromBeingMigrated(t *testing.T) {
	where := testdb.Location(t)
	database := testdb.Open(t, where)
	must(t, database.Write(t.Context(), db.Everything, func(tx *db.Tx) error {
		_, err := tx.Exec(`UPDATE schema_versions SET version = CASE owner WHEN 'first' THEN 0 WHEN 'second' THEN 2 ELSE version END`)
		_, dropErr := tx.Exec(`DROP TABLE first`)
		return errors.Join(err, dropErr)
	}))
	_, err := db.Open(t.Context(), where)
	if made := database.Read(t.Context()).QueryRow(`SELECT count(*) FROM first`).Scan(new(int)) == nil; made || !errors.Is(err, sqlite.ErrNewerFormat) {
		t.Errorf("got %v; a table was made: %v", err, made)
	}
}

func TestALaterMigrationEndsAllUse(t *testing.T) {
	ctx, where := t.Context(), testdb.Location(t)
	running, later := openCounter(t, where), testdb.Open(t, where)
	_, err := running.Poll(ctx)
	must(t, err)
	must(t, later.Migrate(ctx, "second", ``, `ALTER TABLE second ADD COLUMN later TEXT`))
	if _, err = running.Poll(ctx); !errors.Is(err, sqlite.ErrNewerFormat) {
		t.Fatalf("the poll gave %v", err)
	}
	_, watchErr := running.OutsideWrites(ctx)
	for use, err := range map[string]error{
		"write":    running.Write(ctx, "counter", increment),
		"read":     running.Read(ctx).QueryRow(`SELECT n FROM counter`).Scan(new(int)),
		"snapshot": running.Snapshot(ctx, func(db.Reader) error { return nil }),
		"watch":    watchErr,
	} {
		if !errors.Is(err, sqlite.ErrNewerFormat) || !fault.From(err).Outage {
			t.Errorf("a %s gave %v", use, err)
		}
	}
	if n := count(t, later.Read(ctx)); n != 0 {
		t.Errorf("the count is %d", n)
	}
}
