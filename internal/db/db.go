// Package db opens the gateway's own database, which several packages and
// processes share. Each package brings its tables with Migrate and its SQL,
// written with $1 placeholders in the dialect that SQLite and PostgreSQL have
// in common.
package db

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// FileName is the database's name in the data directory.
const FileName = "ctxgate.db"

const createSecrets = `CREATE TABLE secrets (name TEXT PRIMARY KEY, value BYTEA NOT NULL)`

var pragmas = []string{
	"secure_delete = ON",  // erased values do not linger in free pages
	"temp_store = MEMORY", // nor do savepoints copy them to a temporary file
	"cache_size = -16384", // KiB: room for the pages that a whole group of writes changes
}

// DB is the open database. It is safe for concurrent use.
type DB struct {
	file       *sqlite.DB
	statements sync.Map // query to *sql.Stmt on the reading pool
	// prepared is the same for the writing connection. Only serveWrites uses it.
	prepared map[string]*sql.Stmt

	writes  chan *write
	closing chan struct{}
	writer  sync.WaitGroup
	close   func() error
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

// Open opens the database. What is missing is created, readable by
// its owner alone.
func Open(ctx context.Context, where Location) (*DB, error) {
	file, err := sqlite.Open(filepath.Join(where.DataDir, FileName), sqlite.Options{Pragmas: pragmas})
	if err != nil {
		return nil, err
	}
	if err := file.Migrate(ctx, "db", createSecrets); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	db := &DB{file: file, prepared: map[string]*sql.Stmt{}, writes: make(chan *write), closing: make(chan struct{})}
	db.close = sync.OnceValue(func() error {
		close(db.closing)
		db.writer.Wait()
		return file.Close()
	})
	db.writer.Go(db.serveWrites)
	return db, nil
}

// Close finishes the writes that have begun and refuses the rest.
func (db *DB) Close() error { return db.close() }

// Migrate brings the tables of one package up to date. steps[i] leads from
// version i to i+1, so a released step never changes. Tables of a later
// version are left untouched, with sqlite.ErrNewerFormat.
func (db *DB) Migrate(ctx context.Context, owner string, steps ...string) error {
	return db.file.Migrate(ctx, owner, steps...)
}

// SealKey returns the installation's key, which the first call creates.
func (db *DB) SealKey(ctx context.Context) (seal.Key, error) {
	var fresh seal.Key
	rand.Read(fresh[:])
	var stored []byte
	err := db.Write(ctx, func(tx *Tx) error {
		if _, err := tx.Exec(`INSERT INTO secrets VALUES ('seal', $1) ON CONFLICT DO NOTHING`, fresh[:]); err != nil {
			return err
		}
		return tx.QueryRow(`SELECT value FROM secrets WHERE name = 'seal'`).Scan(&stored)
	})
	if err == nil && len(stored) != len(fresh) {
		err = errors.New("it is damaged: restore " + FileName + " from a backup")
	}
	if err != nil {
		return seal.Key{}, fmt.Errorf("load the sealing key: %w", err)
	}
	return seal.Key(stored), nil
}

// Scrub empties the write-ahead log, where erased values would linger.
func (db *DB) Scrub(ctx context.Context) error {
	var busy bool
	err := db.file.Writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, new(int), new(int))
	if busy {
		return errors.New("the rows are deleted, but a long read keeps their bytes on disk: erase again")
	}
	return err
}

// Read runs queries on what has been committed.
func (db *DB) Read(ctx context.Context) Reader { return Reader{ctx: ctx, source: db} }

func (db *DB) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	if known, ok := db.statements.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	prepared, err := db.file.Reader.PrepareContext(ctx, forSQLite(query))
	if err != nil {
		return nil, err
	}
	if known, raced := db.statements.LoadOrStore(query, prepared); raced {
		return known.(*sql.Stmt), prepared.Close()
	}
	return prepared, nil
}
