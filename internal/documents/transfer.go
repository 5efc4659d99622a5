package documents

import (
	"context"
	"errors"
	"iter"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/db"
)

// Entry is a document with its place. In a sequence of them each partition's
// are together, and each collection's are in the order written, which breaks ties in ranking.
type Entry struct {
	Partition  ftsindex.Partition
	Collection string
	Document   ftsindex.Document
}

// DumpFiles visits every document of a Store without a Source, each partition's
// as of one instant. A file that cannot be read is an error.
func DumpFiles(ctx context.Context, index *ftsindex.Store, visit func(*Entry) error) error {
	all, err := index.Partitions(ctx)
	for i := 0; i < len(all) && err == nil; i++ {
		err = index.Dump(ctx, all[i].Partition, func(batch ftsindex.Batch) error {
			for _, d := range batch.Documents {
				if err := visit(&Entry{all[i].Partition, batch.Collection, d}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}

// DumpShared visits every document in a snapshot of PostgreSQL.
func DumpShared(snapshot db.Reader, visit func(*Entry) error) error {
	heads, err := db.Collect(snapshot, scanHead, selectHeads+` ORDER BY name`)
	for i := 0; i < len(heads) && err == nil; i++ {
		err = heads[i].dump(snapshot, visit)
	}
	return err
}

func (h head) dump(snapshot db.Reader, visit func(*Entry) error) error {
	for after := int64(0); ; {
		_, page, err := readChanges(snapshot, after, h.Position, h.Position)
		if len(page) == 0 {
			return err
		}
		for _, change := range page {
			if after = change.Number; change.Body == nil {
				continue
			}
			d, err := change.Document()
			if err == nil {
				err = visit(&Entry{h.partition, change.Collection, d})
			}
			if err != nil {
				return err
			}
		}
	}
}

// LoadFiles replaces all the documents of a Store without a Source, each
// partition's in one step. A file of a newer format stops it before any change.
func LoadFiles(ctx context.Context, index *ftsindex.Store, entries iter.Seq2[*Entry, error]) error {
	before, err := index.Partitions(ctx)
	if err != nil && !Damaged(err) {
		return err
	}
	loaded := map[ftsindex.Partition]bool{}
	err = eachPartition(entries, func(p ftsindex.Partition, fill filler) error {
		loaded[p] = true
		return index.Load(ctx, p, fill)
	})
	for i := 0; i < len(before) && err == nil; i++ {
		if !loaded[before[i].Partition] {
			err = index.Erase(ctx, before[i].Partition)
		}
	}
	return err
}

// LoadShared replaces all the documents in PostgreSQL. Its transaction must hold db.Everything.
func LoadShared(tx *db.Tx, entries iter.Seq2[*Entry, error]) error {
	if _, err := tx.Exec(`DELETE FROM document_partitions; DELETE FROM document_writes; DELETE FROM documents`); err != nil {
		return err
	}
	return eachPartition(entries, func(p ftsindex.Partition, fill filler) error {
		return writeIn(tx, p, defaultHistory, func(w *write) error { return w.replace(fill) })
	})
}

// filler gives add the documents of one partition.
type filler = func(add func(ftsindex.Batch) error) error

// eachPartition cuts entries into partitions, and those into batches of about a page.
func eachPartition(entries iter.Seq2[*Entry, error], load func(ftsindex.Partition, filler) error) error {
	next, stop := iter.Pull2(entries)
	defer stop()
	entry, err, more := next()
	for seen := map[ftsindex.Partition]bool{}; more && err == nil; {
		p := entry.Partition
		if seen[p] {
			return errors.New("a tenant's documents are not all together")
		}
		seen[p] = true
		within := func() bool { return more && err == nil && entry.Partition == p }
		failed := load(p, func(add func(ftsindex.Batch) error) error {
			for within() {
				batch := ftsindex.Batch{Collection: entry.Collection}
				for size := 0; within() && entry.Collection == batch.Collection && len(batch.Documents) < pageChanges && size < pageBytes; {
					batch.Documents, size = append(batch.Documents, entry.Document), size+entry.Document.Size()
					entry, err, more = next()
				}
				if err := add(batch); err != nil {
					return err
				}
			}
			return err
		})
		if failed != nil {
			return failed
		}
	}
	return err
}
