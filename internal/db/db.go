// Package db opens the gateway's own database, which several packages and
// processes share. Each package brings its tables with Declare and its SQL,
// written with $1 placeholders in the dialect that SQLite and PostgreSQL have
// in common.
package db

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/seal"
)

// FileName is the database's name in the data directory.
const FileName = "ctxgate.db"

const createSecrets = `CREATE TABLE secrets (name TEXT PRIMARY KEY, value BYTEA NOT NULL)`

var _ = Declare("db", createSecrets)

// Everything is the lock of a write that no other runs beside.
const Everything = "*"

// ErrClosed is Write's error after Close.
var ErrClosed = errors.New("the database is closed")

// store is what SQLite and PostgreSQL each do in their own way.
type store interface {
	source
	write(ctx context.Context, lock string, fn func(*Tx) error) error
	snapshot(ctx context.Context, fn func(Reader) error) error
	checkFormat(ctx context.Context, owner string, newest int) error
	migrate(ctx context.Context, owner string, steps []string) error
	outsideWrites(ctx context.Context) (int64, error)
	scrub(ctx context.Context) error
	close() error
}

// DB is the open database. It is safe for concurrent use.
type DB struct {
	store    store
	shared   bool
	close    func() error
	outdated atomic.Pointer[fault.Error] // set by Poll
}

// Location says where an installation's data is.
type Location struct {
	// DataDir holds everything or, beside Postgres, one replica's disposable files.
	DataDir string
	// Postgres is a connection URL, which may hold a password.
	Postgres string
}

// String names the place in errors.
func (l Location) String() string {
	if l.Postgres != "" {
		return "store postgres"
	}
	return "data_dir " + l.DataDir
}

// Open opens the database and brings the declared tables up to date. Files that are
// missing are created, readable by their owner alone.
func Open(ctx context.Context, where Location) (_ *DB, err error) {
	var opened store
	if where.Postgres != "" {
		opened, err = openServer(ctx, where.Postgres)
	} else {
		opened, err = openFile(where.DataDir, false)
	}
	if err != nil {
		return nil, err
	}
	return prepare(ctx, opened)
}

func prepare(ctx context.Context, opened store) (*DB, error) {
	_, shared := opened.(*server)
	db := &DB{store: opened, shared: shared, close: sync.OnceValue(opened.close)}
	err := db.migrateDeclared(ctx)
	if err == nil {
		err = db.ensureSealKey(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Shared reports whether the database is PostgreSQL, which replicas share.
func (db *DB) Shared() bool { return db.shared }

// Close finishes the writes that have begun and refuses the rest.
func (db *DB) Close() error { return db.close() }

// Write runs fn once in a transaction, while no other write with that lock runs
// in any process, and returns when its changes are on disk. If fn fails, its
// changes are undone and its error is returned as it is. ctx can end only the
// wait for a turn.
//
// fn should be brief, and must use the database only through tx. In SQLite all
// writes take turns, and concurrent ones share one sync. In PostgreSQL those with
// other locks run meanwhile, and each statement sees what they have committed.
func (db *DB) Write(ctx context.Context, lock string, fn func(*Tx) error) error {
	if err := cmp.Or(ctx.Err(), db.checkCurrent()); err != nil {
		return err
	}
	return db.store.write(ctx, lock, fn)
}

// WriteOne is Write for one statement, in one round trip, on a database that is
// Shared. The rows that visit is given count only if the result is nil.
func (db *DB) WriteOne(ctx context.Context, lock, query string, args []any, visit func(Row) error) error {
	if !db.shared {
		return errors.ErrUnsupported
	} else if err := db.checkCurrent(); err != nil {
		return err
	}
	return db.store.(*server).writeOne(ctx, lock, query, args, visit)
}

// Read runs queries on what has been committed.
func (db *DB) Read(ctx context.Context) Reader {
	if err := db.checkCurrent(); err != nil {
		return Reader{ctx, refusing{err}}
	}
	return Reader{ctx, db.store}
}

// Snapshot gives fn queries that all see the database as the first did.
func (db *DB) Snapshot(ctx context.Context, fn func(Reader) error) error {
	if err := db.checkCurrent(); err != nil {
		return err
	}
	return db.store.snapshot(ctx, fn)
}

// SealKey returns the installation's key.
func (db *DB) SealKey(ctx context.Context) (seal.Key, error) { return db.Read(ctx).SealKey() }

func (db *DB) ensureSealKey(ctx context.Context) error {
	if _, err := db.SealKey(ctx); !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	var key seal.Key
	rand.Read(key[:])
	return db.Write(ctx, "secrets", func(tx *Tx) error {
		_, err := tx.Exec(`INSERT INTO secrets VALUES ('seal', $1) ON CONFLICT DO NOTHING`, key[:])
		return err
	})
}

// SealKey returns the installation's key.
func (r Reader) SealKey() (key seal.Key, err error) {
	var stored []byte
	if err = r.QueryRow(`SELECT value FROM secrets WHERE name = 'seal'`).Scan(&stored); err == nil && len(stored) != len(key) {
		err = errors.New("the sealing key is damaged: restore the database from a backup")
	}
	copy(key[:], stored)
	return key, err
}

// OutsideWrites is a number that changes when another process writes to the
// SQLite file. In PostgreSQL, where others write all the time, it never does.
func (db *DB) OutsideWrites(ctx context.Context) (int64, error) {
	if err := db.checkCurrent(); err != nil {
		return 0, err
	}
	return db.store.outsideWrites(ctx)
}

// AwaitReplicas waits, if there may be replicas, for as long as they can go
// on trusting what they read before a write.
func (db *DB) AwaitReplicas(trust time.Duration) {
	if db.shared {
		time.Sleep(trust)
	}
}

// Scrub empties SQLite's write-ahead log, where erased values would linger.
// PostgreSQL's files are its operator's to look after.
func (db *DB) Scrub(ctx context.Context) error { return db.store.scrub(ctx) }
