package ledger

import (
	"context"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
)

// writerMemory is how long a writer can be cut off and still learn that its last batch arrived.
const writerMemory = 30 * 24 * time.Hour

var _ = db.DeclareShared(Owner, createTables+`;
CREATE TABLE replica_ledger_writers (name TEXT PRIMARY KEY, batch BIGINT NOT NULL, written BIGINT NOT NULL)`)

// server keeps the ledger in the PostgreSQL database that all replicas share.
type server struct {
	*db.DB
	borrowed bool // its owner closes it
}

func (s server) Close() error {
	if s.borrowed {
		return nil
	}
	return s.DB.Close()
}

func (s server) transact(kind writeKind, work func(*db.Tx) error) error {
	lock := "ledger batches"
	if kind == tidying {
		lock = "ledger segments"
	}
	return s.Write(context.Background(), lock, work)
}

// used counts the rows' own bytes: the tables' size falls only when the server vacuums them.
func (server) used(tx txn) (bytes int64, err error) {
	err = tx.QueryRow(`SELECT (SELECT coalesce(sum(bytes), 0) FROM ledger_segments) + coalesce(sum(length(frames)), 0) FROM ledger_batches`).Scan(&bytes)
	return bytes, err
}

func (server) shrink(int64) (bool, error)  { return false, nil }
func (server) scrub(context.Context) error { return nil }

// claim notes that a writer's batch is being stored, and reports false if it
// was before: a commit can succeed although its answer is lost.
func (tx txn) claim(writer string, b *batch) (bool, error) {
	if b.number == 1 {
		if err := tx.exec(`DELETE FROM replica_ledger_writers WHERE written < $1`, b.since.Add(-writerMemory).UnixMicro()); err != nil {
			return false, err
		}
	}
	changed, err := tx.writer.Exec(`INSERT INTO replica_ledger_writers AS w VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET batch = $2, written = $3 WHERE w.batch < $2`, writer, b.number, b.since.UnixMicro())
	return changed > 0, err
}
