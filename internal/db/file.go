package db

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/ctxgate/ctxgate/internal/sqlite"
)

var pragmas = []string{
	"secure_delete = ON",  // erased values do not linger in free pages
	"temp_store = MEMORY", // nor do savepoints copy them to a temporary file
	"cache_size = -16384", // KiB: room for the pages that a whole group of writes changes
}

// file is the SQLite store.
type file struct {
	*sqlite.DB
	preparer
	claim      *flock.Flock
	statements sync.Map // query to *sql.Stmt on the reading pool

	// writing is held by a group of writes, and covers conn and kept. The connection
	// is kept and its transactions are begun by hand, which spares each query
	// the goroutine that an sql.Tx gives it.
	writing sync.Mutex
	conn    *sql.Conn
	kept    *statements

	writes  chan *write
	closing chan struct{}
	writer  sync.WaitGroup
}

func openFile(dataDir string, alone bool) (*file, error) {
	claimed, err := claim(dataDir, alone)
	if err != nil {
		return nil, err
	}
	opened, err := sqlite.Open(filepath.Join(dataDir, FileName), sqlite.Options{Pragmas: pragmas})
	if err != nil {
		return nil, errors.Join(err, claimed.Close())
	}
	opened.Writer.SetMaxOpenConns(2) // the other is for migrations
	conn, err := opened.Writer.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, opened.Close(), claimed.Close())
	}
	f := &file{DB: opened, claim: claimed, conn: conn, kept: newStatements(conn), writes: make(chan *write), closing: make(chan struct{})}
	f.preparer = f.statement
	f.writer.Go(f.serveWrites)
	return f, nil
}

func (f *file) close() error {
	close(f.closing)
	f.writer.Wait()
	f.writing.Lock()
	defer f.writing.Unlock()
	for _, statement := range f.kept.known {
		_ = statement.Close() // it would report only its last run's error
	}
	return errors.Join(f.conn.Close(), f.Close(), f.claim.Close())
}

func (f *file) migrate(ctx context.Context, owner string, steps []string) error {
	return f.Migrate(ctx, owner, steps...)
}

func (f *file) checkFormat(ctx context.Context, owner string, newest int) error {
	return f.CheckFormat(ctx, owner, newest)
}

func (f *file) outsideWrites(ctx context.Context) (version int64, err error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	err = f.conn.QueryRowContext(ctx, `PRAGMA data_version`).Scan(&version)
	return version, err
}

func (f *file) scrub(ctx context.Context) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	var busy bool
	err := f.conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, new(int), new(int))
	if busy {
		return errors.New("the rows are deleted, but a long read keeps their bytes on disk: erase again")
	}
	return err
}

func (f *file) snapshot(ctx context.Context, fn func(Reader) error) error {
	tx, err := f.Reader.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it has changed nothing
	return fn(Reader{ctx, newStatements(tx)})
}

func (f *file) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	if known, ok := f.statements.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	prepared, err := f.Reader.PrepareContext(ctx, forSQLite(query))
	if err != nil {
		return nil, err
	}
	if known, raced := f.statements.LoadOrStore(query, prepared); raced {
		return known.(*sql.Stmt), prepared.Close()
	}
	return prepared, nil
}
