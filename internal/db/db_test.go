package db

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/sqlite"
)

const createNumbers = `CREATE TABLE numbers (n BIGINT PRIMARY KEY)`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *DB {
	db, err := Open(t.Context(), Location{DataDir: dir})
	check(t, err)
	t.Cleanup(func() { db.Close() })
	check(t, db.Migrate(t.Context(), "numbers", createNumbers))
	return db
}

func insert(tx *Tx, n int) error {
	_, err := tx.Exec(`INSERT INTO numbers VALUES ($1)`, n)
	return err
}

func stored(t *testing.T, db *DB) []int {
	numbers, err := Collect(db.Read(t.Context()), func(row Row) (n int, err error) {
		err = row.Scan(&n)
		return n, err
	}, `SELECT n FROM numbers ORDER BY n`)
	check(t, err)
	return numbers
}

// writeTogether lines the writes up, in order, behind one that waits for them.
func writeTogether(t *testing.T, db *DB, writes ...func(*Tx) error) []error {
	var writers sync.WaitGroup
	lined, errs := make(chan struct{}), make([]error, len(writes)+1)
	for i, fn := range slices.Insert(writes, 0, func(*Tx) error { <-lined; return nil }) {
		writers.Go(func() { errs[i] = db.Write(t.Context(), "numbers", fn) })
		synctest.Wait()
	}
	close(lined)
	writers.Wait()
	return errs[1:]
}

func TestWritesShareATransactionAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, refused := open(t, t.TempDir()), errors.New("refused")
		var first, last *Tx
		errs := writeTogether(t, db,
			func(tx *Tx) error { first = tx; return insert(tx, 1) },
			func(tx *Tx) error { return errors.Join(insert(tx, 2), refused) },
			func(tx *Tx) error { return errors.Join(insert(tx, 3), insert(tx, 1)) },
			func(tx *Tx) error { panic(insert(tx, 4)) },
			func(tx *Tx) error { last = tx; return insert(tx, 5) },
		)
		if errs[0] != nil || !errors.Is(errs[1], refused) || errs[2] == nil || errs[3] == nil || errs[4] != nil {
			t.Errorf("errors: %v", errs)
		}
		if got := stored(t, db); !slices.Equal(got, []int{1, 5}) || first != last {
			t.Errorf("stored %v, in one transaction: %v", got, first == last)
		}
	})
}

func TestLostTransactionIsNotAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, t.TempDir())
		errs := writeTogether(t, db,
			func(tx *Tx) error { return insert(tx, 1) },
			func(tx *Tx) error {
				_, err := tx.Exec(`INSERT OR ROLLBACK INTO numbers VALUES (1)`)
				return fault.New(fault.ContextConflict, "for the second caller only").Because(err)
			},
			func(tx *Tx) error { return insert(tx, 3) },
		)
		if got := stored(t, db); !fault.Is(errs[0], fault.Unavailable) || errs[2] != nil || !slices.Equal(got, []int{3}) {
			t.Errorf("stored %v with errors %v", got, errs)
		}
	})
}

func TestCancellingStopsOnlyAWriteThatHasNotBegun(t *testing.T) {
	db := open(t, t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	check(t, db.Write(ctx, "numbers", func(tx *Tx) error { cancel(); return insert(tx, 1) }))
	if err := db.Write(ctx, "numbers", func(tx *Tx) error { return insert(tx, 2) }); !errors.Is(err, context.Canceled) || len(stored(t, db)) != 1 {
		t.Errorf("got %v and %v", err, stored(t, db))
	}
	check(t, db.Close())
	if err := db.Write(t.Context(), "numbers", nil); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestPlaceholdersGoByNumber(t *testing.T) {
	var got string
	check(t, open(t, t.TempDir()).Read(t.Context()).QueryRow(`SELECT $2 || $1 || $2`, "a", "b").Scan(&got))
	if got != "bab" {
		t.Errorf("got %q", got)
	}
}

func TestSealKeyBelongsToTheInstallation(t *testing.T) {
	dir := t.TempDir()
	var keys []seal.Key
	for _, db := range []*DB{open(t, dir), open(t, dir), open(t, t.TempDir())} {
		key, err := db.SealKey(t.Context())
		check(t, err)
		keys = append(keys, key)
	}
	if keys[0] != keys[1] || keys[0] == keys[2] {
		t.Error("each data directory should have one key of its own")
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	check(t, open(t, dir).Migrate(t.Context(), "db", createSecrets, `ALTER TABLE secrets ADD COLUMN later TEXT`))
	if _, err := Open(t.Context(), Location{DataDir: dir}); !errors.Is(err, sqlite.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	open(t, dir)
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
}
