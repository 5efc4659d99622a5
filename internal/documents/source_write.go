package documents

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"math/rand/v2"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/db"
)

// write is one write to a partition, under its lock. So numbers are given out
// in the order of their commits, which a sequence would not do.
type write struct {
	tx *db.Tx
	head
}

func (s *Source) write(ctx context.Context, p ftsindex.Partition, change func(*write) error) error {
	// The named lock covers a first write, when there is no row to lock yet.
	return s.db.Write(ctx, "documents "+string(nameOf(p)), func(tx *db.Tx) error { return writeIn(tx, p, s.history, change) })
}

func writeIn(tx *db.Tx, p ftsindex.Partition, history int64, change func(*write) error) error {
	h, err := scanHead(tx.QueryRow(selectHeads+` WHERE name = $1 FOR UPDATE`, nameOf(p)))
	w := &write{tx, h}
	if w.partition = p; errors.Is(err, sql.ErrNoRows) {
		w.startOver()
	} else if err != nil {
		return err
	}
	before := w.Position
	if err := change(w); err != nil || w.Position == before || w.Number == 0 {
		return err
	}
	return w.finish(history)
}

func (w *write) startOver() {
	w.Position, w.writes = ftsindex.Position{Epoch: 1 + rand.Int64N(math.MaxInt64)}, 0
}

// finish makes the write the partition's head, and now and then forgets the
// oldest ones along with the tombstones that only they needed.
func (w *write) finish(history int64) error {
	const saveHead = `
		WITH recorded AS (INSERT INTO document_writes VALUES ($4, $6, $7))
		INSERT INTO document_partitions VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (name) DO UPDATE SET writes = $5, number = $6, mark = $7`
	const forget = `
		WITH oldest AS (SELECT number FROM document_writes WHERE epoch = $1 ORDER BY number DESC OFFSET $2 LIMIT 1),
			writes AS (DELETE FROM document_writes WHERE epoch = $1 AND number < (SELECT number FROM oldest))
		DELETE FROM documents WHERE epoch = $1 AND body IS NULL AND number <= (SELECT number FROM oldest)`
	w.writes++
	p := w.partition
	_, err := w.tx.Exec(saveHead, nameOf(p), []byte(p.Key()), p.IsShared(), w.Epoch, w.writes, w.Number, rand.Int64())
	if err == nil && w.writes%(history/10) == 0 {
		_, err = w.tx.Exec(forget, w.Epoch, history)
	}
	return err
}

// put sends a page of changes in each statement.
func (w *write) put(changes []ftsindex.Change) error {
	const upsert = `
		INSERT INTO documents SELECT $1, $2 + n, collection, id, body
		FROM unnest($3::BYTEA[], $4::BYTEA[], $5::BYTEA[]) WITH ORDINALITY AS change (collection, id, body, n)
		ON CONFLICT (epoch, collection, id) DO UPDATE SET number = excluded.number, body = excluded.body`
	for len(changes) > 0 {
		var collections, ids, bodies [][]byte
		for size := 0; len(changes) > 0 && len(ids) < pageChanges && size < pageBytes; changes = changes[1:] {
			c := changes[0]
			collections, ids, bodies = append(collections, []byte(c.Collection)), append(ids, []byte(c.ID)), append(bodies, c.Body)
			size += len(c.Body)
		}
		if _, err := w.tx.Exec(upsert, w.Epoch, w.Number, collections, ids, bodies); err != nil {
			return err
		}
		w.Number += int64(len(ids))
	}
	return nil
}

// Put implements ftsindex.Source.
func (s *Source) Put(ctx context.Context, p ftsindex.Partition, batch ftsindex.Batch) (number int64, err error) {
	// EXISTS would have the planner scan the table for a first match.
	const hasRoom = `SELECT (SELECT id FROM documents WHERE epoch = $1 AND collection = $2 AND body IS NOT NULL ORDER BY id LIMIT 1) IS NOT NULL
		OR (SELECT count(DISTINCT collection) FROM documents WHERE epoch = $1 AND body IS NOT NULL) < $3`
	changes, err := batch.Changes()
	if err != nil {
		return 0, err
	}
	err = s.write(ctx, p, func(w *write) error {
		var room bool
		if err := w.tx.QueryRow(hasRoom, w.Epoch, []byte(batch.Collection), ftsindex.MaxCollections).Scan(&room); err != nil {
			return err
		} else if !room {
			return ftsindex.ErrTooManyCollections
		}
		number = w.writes + 1
		return w.put(changes)
	})
	return number, err
}

// Delete implements ftsindex.Source.
func (s *Source) Delete(ctx context.Context, p ftsindex.Partition, collection string, ids []string) (deleted int, err error) {
	const bury = `UPDATE documents SET number = $4, body = NULL WHERE epoch = $1 AND collection = $2 AND id = $3 AND body IS NOT NULL`
	err = s.write(ctx, p, func(w *write) error {
		for _, id := range ids {
			found, err := w.tx.Exec(bury, w.Epoch, []byte(collection), []byte(id), w.Number+1)
			if err != nil {
				return err
			}
			w.Number, deleted = w.Number+found, deleted+int(found)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return deleted, nil
}

// Replace implements ftsindex.Source.
func (s *Source) Replace(ctx context.Context, p ftsindex.Partition, fill filler) error {
	return s.write(ctx, p, func(w *write) error { return w.replace(fill) })
}

func (w *write) replace(fill filler) error {
	const erase = `
		WITH head AS (DELETE FROM document_partitions WHERE epoch = $1), writes AS (DELETE FROM document_writes WHERE epoch = $1)
		DELETE FROM documents WHERE epoch = $1`
	if _, err := w.tx.Exec(erase, w.Epoch); err != nil {
		return err
	}
	w.startOver()
	return fill(func(batch ftsindex.Batch) error {
		changes, err := batch.Changes()
		if err != nil {
			return err
		}
		return w.put(changes)
	})
}
