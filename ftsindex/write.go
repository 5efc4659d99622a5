package ftsindex

import (
	"context"
	"fmt"
)

// Upsert adds documents to a collection, replacing those with the same ids; of
// two with one id, the later counts. It stores all or none. When it returns
// they are on disk and every search sees them. The result is the write's
// number, which rises with each write to the partition.
func (s *Store) Upsert(ctx context.Context, p Partition, collection string, docs []Document) (write int64, err error) {
	batch := Batch{collection, docs}
	if s.source != nil && len(docs) > 0 {
		return s.source.Put(ctx, p, batch)
	}
	if err := batch.validate(); err != nil || len(docs) == 0 {
		return 0, err
	}
	return s.edit(ctx, p, collection, true, func(e *editor) error { return e.upsert(ctx, docs) })
}

// Delete removes documents by id, and returns how many there were.
func (s *Store) Delete(ctx context.Context, p Partition, collection string, ids ...string) (deleted int, err error) {
	if err := checkCollectionName(collection); err != nil {
		return 0, err
	}
	if s.source != nil {
		return s.source.Delete(ctx, p, collection, ids)
	}
	_, err = s.edit(ctx, p, collection, false, func(e *editor) error {
		before := e.documents
		err := e.delete(ids)
		deleted = before - e.documents
		return err
	})
	if err != nil {
		return 0, err
	}
	return deleted, nil
}

// edit changes a collection in a write of its own. Unless create is set, it
// does nothing to one that does not exist.
func (s *Store) edit(ctx context.Context, p Partition, name string, create bool, change func(*editor) error) (write int64, err error) {
	err = s.files.use(ctx, p.fileName(), create, func(f *file) error {
		var edited *collection
		err := f.write(ctx, func(tx *statements) error {
			c, err := collectionToEdit(tx, name, create)
			if c == nil {
				return err
			}
			if write, err = numberWrite(tx, p); err != nil {
				return err
			}
			edited = c
			return applyEdit(ctx, newEditor(tx, c, write), change)
		})
		if err == nil && edited != nil {
			s.warm(ctx, f, p, edited)
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("write to collection %q: %w", name, err)
	}
	return write, nil
}

func collectionToEdit(tx *statements, name string, create bool) (*collection, error) {
	c, err := findCollection(tx, name)
	if c != nil || err != nil || !create {
		return c, err
	}
	var count int
	if _, err := tx.one(`SELECT count(*) FROM collections`, nil, &count); err != nil {
		return nil, err
	}
	if count >= MaxCollections {
		return nil, ErrTooManyCollections
	}
	return createCollection(tx, name)
}

// editCollection is one step of a larger write, which was within MaxCollections when it was first made.
func editCollection(ctx context.Context, tx *statements, name string, write int64, change func(*editor) error) (*collection, error) {
	c, err := findCollection(tx, name)
	if c == nil && err == nil {
		c, err = createCollection(tx, name)
	}
	if err != nil {
		return nil, err
	}
	return c, applyEdit(ctx, newEditor(tx, c, write), change)
}

// numberWrite counts a write, and with the first one records whose file this is.
func numberWrite(tx *statements, p Partition) (write int64, err error) {
	found, err := tx.one(`UPDATE partition SET writes = writes + 1 RETURNING writes`, nil, &write)
	if found || err != nil {
		return write, err
	}
	return 1, tx.exec(`INSERT INTO partition VALUES (CAST(? AS BLOB), ?, 1)`, p.key, p.shared)
}

// minGaps spares small collections from being rebuilt often.
const minGaps = 4096

// applyEdit makes a change, with upkeep: it rebuilds a collection that another
// analyser indexed, or in which most numbers belong to documents that are gone,
// and drops one that is empty.
func applyEdit(ctx context.Context, e *editor, change func(*editor) error) error {
	if err := change(e); err != nil {
		return err
	}
	if gaps := int(e.next) - e.documents; e.documents > 0 && !e.stale() && gaps < max(minGaps, 2*e.documents) {
		return e.finish()
	}
	if e.documents > 0 {
		if err := copyCollection(ctx, e.tx, e.collection, e.written); err != nil {
			return err
		}
	}
	return e.drop(e.tx)
}

// copyCollection indexes the documents of old afresh, under the same name.
func copyCollection(ctx context.Context, tx *statements, old *collection, write int64) error {
	c, err := createCollection(tx, old.name)
	if err != nil {
		return err
	}
	e := newEditor(tx, c, write)
	err = old.eachPage(ctx, tx, 0, func(page []numbered) error { return e.upsert(ctx, unnumbered(page)) })
	if err != nil {
		return err
	}
	return e.finish()
}
