package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// FileName is the ledger's name in the data directory.
const FileName = "ledger.db"

var pragmas = []string{
	"secure_delete = ON", // erased and expired records do not linger in free pages
	"page_size = 16384",  // a batch is tens of kilobytes, and each page takes system calls of its own
	"temp_store = MEMORY",
	"journal_size_limit = 8388608",
}

// file keeps the ledger in a SQLite file of its own, away from the write lock of the main one.
type file struct {
	*sqlite.DB
	writing sync.Mutex // keeps a transaction with its setting of synchronous
}

func openFile(ctx context.Context, dataDir string, mustExist bool) (*file, error) {
	path := filepath.Join(dataDir, FileName)
	opened, err := sqlite.Open(path, sqlite.Options{MustExist: mustExist, Pragmas: pragmas})
	if err != nil {
		return nil, err
	}
	f := &file{DB: opened}
	if err := f.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), f.Close())
	}
	return f, nil
}

// prepare makes the tables, in a file that can give its free pages back.
func (f *file) prepare(ctx context.Context) error {
	if err := f.Migrate(ctx, Owner, createTables); err != nil {
		return err
	}
	var shrinks bool
	err := f.Writer.QueryRowContext(ctx, `SELECT auto_vacuum > 0 FROM pragma_auto_vacuum`).Scan(&shrinks)
	if err == nil && !shrinks {
		_, err = f.Writer.ExecContext(ctx, `PRAGMA auto_vacuum = INCREMENTAL; VACUUM`)
	}
	return err
}

// Snapshot cannot be cancelled, which spares the driver a goroutine for each row.
func (f *file) Snapshot(_ context.Context, work func(db.Reader) error) error {
	tx, err := f.Reader.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // nothing was written
	return work(db.Wrap(tx).Reader)
}

func (f *file) transact(kind writeKind, work func(*db.Tx) error) error {
	durability := "PRAGMA synchronous = NORMAL"
	if kind == appendingToDisk {
		durability = "PRAGMA synchronous = FULL"
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	if _, err := f.Writer.Exec(durability); err != nil {
		return err
	}
	return f.Write(context.Background(), func(tx *sql.Tx) error { return work(db.Wrap(tx)) })
}

func (f *file) used(tx txn) (bytes int64, err error) {
	err = tx.QueryRow(`SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&bytes)
	return bytes, err
}

func (f *file) shrink(maxSize int64) (due bool, err error) {
	err = f.Reader.QueryRow(`SELECT page_count * page_size > $1 AND freelist_count > 0
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`, maxSize).Scan(&due)
	if err != nil || !due {
		return false, err
	}
	return true, f.transact(tidying, func(tx *db.Tx) error {
		return tx.Each(`PRAGMA incremental_vacuum(256)`, nil, func(db.Row) error { return nil })
	})
}

// scrub moves the write-ahead log, which holds old pages, into the file.
func (f *file) scrub(ctx context.Context) error {
	var busy, pages, moved int
	if err := f.Writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &pages, &moved); err != nil || busy == 0 {
		return err
	}
	return errors.New("the records are deleted, but a reader keeps copies of them in " + FileName + "-wal; erase again when it has finished")
}
