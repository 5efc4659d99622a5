// Package sqlite opens SQLite files the one way this project uses them, and is
// the only code that knows the drivers: mattn/go-sqlite3 when built with cgo
// and the sqlite_fts5 tag, otherwise the pure-Go ncruces/go-sqlite3.
//
// Connections are made without database/sql's registry, so it does not matter
// who owns the name "sqlite3". Both drivers still claim it when imported; to
// link beside another driver that does, set their driverName variable to ""
// with -ldflags -X.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/datafile"
)

// busyTimeout is how long a connection waits for another's lock.
const busyTimeout = 30 * time.Second

// Options adjusts Open. The zero value suits a database that stays open.
type Options struct {
	// Readers caps the reading connections, each of which holds two file
	// descriptors. Zero means one per processor, and at least four.
	Readers int
	// MustExist makes Open fail with fs.ErrNotExist instead of creating the file.
	MustExist bool
	// Pragmas run on every new connection, such as "secure_delete = ON".
	Pragmas []string
}

// DB is one SQLite file in WAL mode.
type DB struct {
	// Reader is a pool of connections that cannot write.
	Reader *sql.DB
	// Writer is a single connection. Its transactions take the write lock as
	// they begin, and are on disk when Commit returns.
	Writer *sql.DB
}

// Open opens the file at path. A missing file and its directory are created,
// readable by their owner alone.
func Open(path string, opts Options) (*DB, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = ensureFile(path, opts.MustExist)
	}
	if err != nil {
		return nil, fmt.Errorf("open database: %w", err)
	}
	if opts.Readers == 0 {
		opts.Readers = max(4, runtime.GOMAXPROCS(0))
	}
	db := &DB{
		Reader: newPool(path, "deferred", opts.Readers, append([]string{"query_only = ON"}, opts.Pragmas...)),
		Writer: newPool(path, "immediate", 1, append([]string{"synchronous = FULL", "foreign_keys = ON"}, opts.Pragmas...)),
	}
	if err = db.useWAL(); err == nil {
		_, err = db.Writer.Exec("PRAGMA schema_version") // the first read makes the log files
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open database %s: %w", path, err), db.Close())
	}
	restrictLogs(path)
	return db, nil
}

// Close closes every connection. The writer goes last, to fold the log into the file.
func (db *DB) Close() error {
	return errors.Join(db.Reader.Close(), db.Writer.Close())
}

// Write runs fn in a write transaction, which it commits if fn returns nil.
func (db *DB) Write(ctx context.Context, fn func(*sql.Tx) error) error {
	tx, err := db.Writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// TryEmptyLog moves the log into the file, so that no earlier state of a page is
// left in either. It holds up writes, so it soon gives up on a read that is in its way.
func (db *DB) TryEmptyLog(ctx context.Context) (emptied bool, err error) {
	conn, err := db.Writer.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	waitAtMost := func(limit time.Duration) error {
		_, err := conn.ExecContext(context.Background(), fmt.Sprint("PRAGMA busy_timeout = ", limit.Milliseconds()))
		return err
	}
	busy := true
	if err = waitAtMost(50 * time.Millisecond); err == nil {
		err = conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, new(int), new(int))
	}
	return !busy, errors.Join(err, waitAtMost(busyTimeout))
}

// creating keeps others from locking a new file until ensureFile has closed it.
var creating sync.Mutex

// ensureFile never opens a file that exists: closing any descriptor of it
// would drop the POSIX locks that this process's connections hold.
func ensureFile(path string, mustExist bool) error {
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Stat(path); mustExist || !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return datafile.Make(path)
}

// useWAL retries by itself because SQLite does not call the busy handler when
// two connections switch a new file to WAL at once.
func (db *DB) useWAL() error {
	deadline := time.Now().Add(busyTimeout)
	for {
		var mode string
		err := db.Writer.QueryRow("PRAGMA journal_mode = WAL").Scan(&mode)
		switch {
		case isBusy(err) && time.Now().Before(deadline):
			time.Sleep(5 * time.Millisecond)
		case err == nil && mode != "wal":
			return fmt.Errorf("journal mode is %q, not WAL: keep the file on a local disk", mode)
		default:
			return err
		}
	}
}

func newPool(path, txLock string, size int, pragmas []string) *sql.DB {
	setup := fmt.Sprintf("PRAGMA busy_timeout = %d; PRAGMA %s", busyTimeout.Milliseconds(), strings.Join(pragmas, "; PRAGMA "))
	pool := sql.OpenDB(connector{uri: writableURI(path) + "&_txlock=" + txLock, setup: setup})
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return pool
}

// fileURI escapes an absolute path, so that no part of it is read as a parameter.
func fileURI(path, query string) string {
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String()
}

// writableURI has the journal and the log made with the file's own permissions.
func writableURI(path string) string {
	return fileURI(path, "mode=rw&modeof="+strings.ReplaceAll(url.QueryEscape(path), "+", "%20"))
}

// connector runs setup on each connection that it makes to uri.
type connector struct{ uri, setup string }

func (connector) Driver() driver.Driver { return sqlDriver }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := connect(c.uri)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, c.setup, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
