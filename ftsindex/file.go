package ftsindex

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// file is one partition's database.
type file struct {
	db   *sqlite.DB
	path string
	// These are the files that had the path, and its log's, when it was opened.
	identity, logIdentity fs.FileInfo
	// turns holds a token for each reader in use.
	turns chan struct{}
	// advancing is held while a view catches up, so that only one reader does the work.
	advancing sync.Mutex

	// following holds a token while the file catches up with a Source. It guards
	// followed: the file has every write that was acknowledged before then.
	following chan struct{}
	followed  time.Time
	reached   atomic.Pointer[Position]
	touched   atomic.Int64

	mu   sync.Mutex
	idle []*reader
}

func openFile(path string, readers int, pragmas ...string) (*file, error) {
	f := &file{path: path, turns: make(chan struct{}, readers), following: make(chan struct{}, 1)}
	var err error
	if f.db, err = sqlite.Open(path, sqlite.Options{Readers: readers, Pragmas: append(pragmas, "journal_size_limit = 16777216")}); err != nil {
		return nil, err
	}
	if f.identity, err = os.Stat(path); err == nil {
		err = f.db.Migrate(context.Background(), "ftsindex", migrations...)
	}
	if err != nil {
		return nil, errors.Join(err, f.db.Close())
	}
	f.logIdentity, _ = os.Stat(path + "-wal") // if it is gone already, lostLog says so
	return f, nil
}

// openDisposable starts a new file in place of one that does not open. A power
// cut may cost it its last writes, which it then fetches again.
func openDisposable(path string, readers int) (*file, error) {
	pragmas := []string{"synchronous = NORMAL", "secure_delete = ON"}
	f, err := openFile(path, readers, pragmas...)
	if err != nil && unlink(path) == nil {
		return openFile(path, readers, pragmas...)
	}
	return f, err
}

// unlink removes a file's logs first, since a new file of the name must not meet them.
func unlink(path string) (err error) {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		err = errors.Join(err, unlessMissing(os.Remove(path+suffix)))
	}
	return err
}

// moved reports whether the path now leads to another file, or to none.
func (f *file) moved() bool { return !leadsTo(f.path, f.identity) }

func (f *file) lostLog() bool { return !leadsTo(f.path+"-wal", f.logIdentity) }

func leadsTo(path string, identity fs.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(identity, now)
}

func (f *file) close() error {
	var err error
	for _, r := range f.idle {
		err = errors.Join(err, r.close())
	}
	return errors.Join(err, f.db.Close())
}

// read runs fn on one snapshot of the file.
func (f *file) read(ctx context.Context, fn func(*reader) error) error {
	select {
	case f.turns <- struct{}{}:
		defer func() { <-f.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r, err := f.takeReader(ctx)
	if err != nil {
		return err
	}
	defer f.returnReader(r)
	if err := r.exec("BEGIN"); err != nil {
		return err
	}
	return fn(r)
}

func (f *file) takeReader(ctx context.Context) (*reader, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := len(f.idle); n > 0 {
		r := f.idle[n-1]
		f.idle = f.idle[:n-1]
		return r, nil
	}
	conn, err := f.db.Reader.Conn(ctx)
	if err != nil {
		return nil, err
	}
	return &reader{statements: newStatements(conn), conn: conn}, nil
}

func (f *file) returnReader(r *reader) {
	// ROLLBACK fails only where SQLite has ended the transaction itself, after
	// an error that the caller already has.
	_ = r.exec("ROLLBACK")
	f.mu.Lock()
	defer f.mu.Unlock()
	f.idle = append(f.idle, r)
}

// write runs fn in a transaction.
func (f *file) write(ctx context.Context, fn func(*statements) error) error {
	err := f.db.Write(ctx, func(tx *sql.Tx) error { return fn(newStatements(tx)) })
	if err != nil && ctx.Err() != nil {
		return ctx.Err() // the statements only saw that their transaction had ended
	}
	return err
}

// reader is a connection that keeps its statements prepared between searches.
type reader struct {
	*statements
	conn *sql.Conn
}

// refresh moves the reader to the newest snapshot.
func (r *reader) refresh() error {
	return errors.Join(r.exec("ROLLBACK"), r.exec("BEGIN"))
}

func (r *reader) close() error {
	return errors.Join(r.forget(), r.conn.Close())
}
