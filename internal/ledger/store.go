package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"github.com/ctxgate/ctxgate/internal/db"
)

// Owner is the ledger's name among the schemas, and begins its tables' names.
const Owner = "ledger"

// A batch's or segment's id is the last sequence number that it was made with.
// Times are Unix microseconds.
const createTables = `
CREATE TABLE ledger_head (last_seq BIGINT NOT NULL);
INSERT INTO ledger_head VALUES (0);
CREATE TABLE ledger_batches (id INTEGER PRIMARY KEY, written BIGINT NOT NULL, frames BYTEA NOT NULL);
CREATE TABLE ledger_segments (
	id INTEGER PRIMARY KEY, earliest BIGINT NOT NULL, latest BIGINT NOT NULL, blocks INTEGER NOT NULL, bytes BIGINT NOT NULL, throttled BIGINT NOT NULL);
CREATE TABLE ledger_blocks (id INTEGER PRIMARY KEY, frames BYTEA NOT NULL);
CREATE TABLE ledger_keys (id INTEGER PRIMARY KEY, entries BYTEA NOT NULL);
CREATE TABLE ledger_points (id INTEGER PRIMARY KEY, points BYTEA NOT NULL)`

// medium is what holds the tables: a file of their own, or PostgreSQL.
type medium interface {
	// Snapshot gives work one state of the tables.
	Snapshot(ctx context.Context, work func(db.Reader) error) error
	// transact runs work while no process does other work of its kind.
	transact(kind writeKind, work func(*db.Tx) error) error
	// used is how many bytes count against the ledger's size.
	used(tx txn) (int64, error)
	// shrink gives back some free space if there is more than maxSize allows, and says whether it did.
	shrink(maxSize int64) (bool, error)
	// scrub removes what copies of deleted rows it can.
	scrub(ctx context.Context) error
	Close() error
}

type writeKind int

const (
	// appending outlives the process once it is committed.
	appending writeKind = iota
	// appendingToDisk outlives a power cut too.
	appendingToDisk
	// tidying is any change to segments. It need not hold up appending.
	tidying
)

// Store is the ledger's tables, which several processes may have open. It is
// safe for concurrent use.
type Store struct {
	medium
	shared  bool       // the medium is PostgreSQL
	packing sync.Mutex // keeps two goroutines from packing the same batches
	// settle waits for the records that are on their way.
	settle func(context.Context) error
}

// OpenStore opens an existing ledger for a command that works beside a
// gateway. If a data directory has none, its error is fs.ErrNotExist.
func OpenStore(ctx context.Context, where db.Location) (*Store, error) {
	return openStore(ctx, where, true)
}

// CreateStore is OpenStore that makes the ledger if there is none.
func CreateStore(ctx context.Context, where db.Location) (*Store, error) {
	return openStore(ctx, where, false)
}

func openStore(ctx context.Context, where db.Location, mustExist bool) (*Store, error) {
	if where.Postgres != "" {
		database, err := db.Open(ctx, where)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
		return newStore(server{DB: database}), nil
	}
	opened, err := openFile(ctx, where.DataDir, mustExist)
	if err != nil {
		return nil, fmt.Errorf("ledger: %w", err)
	}
	return newStore(opened), nil
}

func newStore(m medium) *Store {
	_, shared := m.(server)
	return &Store{medium: m, shared: shared, settle: func(context.Context) error { return nil }}
}

// Transact runs work in a write transaction, which it commits if work returns nil.
func (s *Store) Transact(work func(*db.Tx) error) error { return s.transact(appendingToDisk, work) }

// Refill runs fill, which replaces the tables' rows in tx. Later records are
// numbered past all earlier ones, so that no cursor misses them.
func Refill(tx *db.Tx, fill func() error) error {
	var before, after int64
	if err := (txn{Reader: tx.Reader}).lastSeq(&before); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	if err := tx.QueryRow(`DELETE FROM ledger_head RETURNING last_seq`).Scan(&after); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	_, err := tx.Exec(`INSERT INTO ledger_head VALUES ($1)`, max(before, after))
	return err
}

// txn is a transaction.
type txn struct {
	db.Reader
	writer *db.Tx // nil if it only reads
	shared bool
}

func (s *Store) write(kind writeKind, work func(txn) error) error {
	return s.transact(kind, func(tx *db.Tx) error { return work(txn{tx.Reader, tx, s.shared}) })
}

func (s *Store) read(ctx context.Context, work func(txn) error) error {
	return s.Snapshot(ctx, func(r db.Reader) error { return work(txn{r, nil, s.shared}) })
}

func (tx txn) exec(query string, args ...any) error {
	_, err := tx.writer.Exec(query, args...)
	return err
}

// errEnough ends a walk early, and is no failure.
var errEnough = errors.New("enough")

// each scans every row into the same places, and calls visit after each.
func (tx txn) each(query string, args, into []any, visit func() error) error {
	return tx.Each(query, args, func(row db.Row) error {
		if err := row.Scan(into...); err != nil {
			return err
		}
		return visit()
	})
}

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
