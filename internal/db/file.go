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

func openFile(path string) (*file, error) {
	opened, err := sqlite.Open(path, sqlite.Options{Pragmas: pragmas})
	if err != nil {
		return nil, err
	}
	opened.Writer.SetMaxOpenConns(2) // the other is for migrations
	conn, err := opened.Writer.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	f := &file{DB: opened, conn: conn, kept: newStatements(conn), writes: make(chan *write), closing: make(chan struct{})}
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
	return errors.Join(f.conn.Close(), f.Close())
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

// statements keeps what has been prepared on one connection or transaction.
type statements struct {
	preparer
	known map[string]*sql.Stmt
}

type connOrTx interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

func newStatements(on connOrTx) *statements {
	s := &statements{known: map[string]*sql.Stmt{}}
	s.preparer = func(ctx context.Context, query string) (statement *sql.Stmt, err error) {
		if statement = s.known[query]; statement != nil {
			return statement, nil
		}
		if statement, err = on.PrepareContext(ctx, forSQLite(query)); err == nil {
			s.known[query] = statement
		}
		return statement, err
	}
	return s
}

func (s *statements) tx() *Tx {
	return &Tx{Reader{context.Background(), s}, func(query string, args []any) (sql.Result, error) {
		statement, err := s.preparer(context.Background(), query)
		if err != nil {
			return nil, err
		}
		return statement.Exec(args...)
	}}
}

var placeholder = regexp.MustCompile(`\$(\d)`)

// forSQLite turns $2 into ?2. SQLite would take $2 for a name, and number it
// by where it first appears.
func forSQLite(query string) string { return placeholder.ReplaceAllString(query, "?$1") }
