package db

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"sync"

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
	statements sync.Map // query to *sql.Stmt on the reading pool
	// prepared is the same for the writing connection. Only serveWrites uses it.
	prepared map[string]*sql.Stmt

	writes  chan *write
	closing chan struct{}
	writer  sync.WaitGroup
}

func openFile(path string) (*file, error) {
	opened, err := sqlite.Open(path, sqlite.Options{Pragmas: pragmas})
	if err != nil {
		return nil, err
	}
	f := &file{DB: opened, prepared: map[string]*sql.Stmt{}, writes: make(chan *write), closing: make(chan struct{})}
	f.preparer = f.statement
	f.writer.Go(f.serveWrites)
	return f, nil
}

func (f *file) close() error {
	close(f.closing)
	f.writer.Wait()
	return f.Close()
}

func (f *file) migrate(ctx context.Context, owner string, steps []string) error {
	return f.Migrate(ctx, owner, steps...)
}

func (f *file) checkFormat(ctx context.Context, owner string, newest int) error {
	return f.CheckFormat(ctx, owner, newest)
}

func (f *file) outsideWrites(ctx context.Context) (version int64, err error) {
	err = f.Writer.QueryRowContext(ctx, `PRAGMA data_version`).Scan(&version)
	return version, err
}

func (f *file) scrub(ctx context.Context) error {
	var busy bool
	err := f.Writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, new(int), new(int))
	if busy {
		return errors.New("the rows are deleted, but a long read keeps their bytes on disk: erase again")
	}
	return err
}

func (f *file) snapshot(ctx context.Context, fn func(Reader) error) (err error) {
	statements := newFileTx(nil)
	if statements.tx, err = f.Reader.BeginTx(ctx, nil); err != nil {
		return err
	}
	defer func() { _ = statements.tx.Rollback() }() // it has changed nothing
	return fn(Reader{ctx, statements})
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

// preparer is a source made of prepared statements.
type preparer func(ctx context.Context, query string) (*sql.Stmt, error)

func (prepare preparer) row(ctx context.Context, query string, args []any) Row {
	statement, err := prepare(ctx, query)
	if err != nil {
		return failedRow{err}
	}
	return statement.QueryRowContext(ctx, args...)
}

func (prepare preparer) each(ctx context.Context, query string, args []any, visit func(Row) error) error {
	statement, err := prepare(ctx, query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	return visitRows(rows, visit)
}

// fileTx is the statements of one transaction.
type fileTx struct {
	preparer
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	prepared   map[string]*sql.Stmt // by earlier transactions
}

func newFileTx(prepared map[string]*sql.Stmt) *fileTx {
	tx := &fileTx{statements: map[string]*sql.Stmt{}, prepared: prepared}
	tx.preparer = tx.statement
	return tx
}

func (tx *fileTx) exec(query string, args []any) (sql.Result, error) {
	statement, err := tx.statement(context.Background(), query)
	if err != nil {
		return nil, err
	}
	return statement.Exec(args...)
}

func (tx *fileTx) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	if known, ok := tx.statements[query]; ok {
		return known, nil
	}
	if kept, ok := tx.prepared[query]; ok {
		tx.statements[query] = tx.tx.StmtContext(ctx, kept)
		return tx.statements[query], nil
	}
	prepared, err := tx.tx.PrepareContext(ctx, forSQLite(query))
	if err == nil {
		tx.statements[query] = prepared
	}
	return prepared, err
}

var placeholder = regexp.MustCompile(`\$(\d)`)

// forSQLite turns $2 into ?2. SQLite would take $2 for a name, and number it
// by where it first appears.
func forSQLite(query string) string { return placeholder.ReplaceAllString(query, "?$1") }
