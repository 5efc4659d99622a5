package ftsindex

import (
	"context"
	"errors"
	"path/filepath"
)

// Batch is some documents of one collection.
type Batch struct {
	Collection string
	Documents  []Document
}

func (b Batch) validate() error {
	for _, d := range b.Documents {
		if err := d.validate(); err != nil {
			return err
		}
	}
	return checkCollectionName(b.Collection)
}

// Dump gives visit the documents in a partition's file as of one instant, each
// collection's in the order written. With a Source, read that instead.
func (s *Store) Dump(ctx context.Context, p Partition, visit func(Batch) error) error {
	if s.source != nil {
		return errors.ErrUnsupported
	}
	return s.read(ctx, p.fileName(), func(r *reader) error { return eachBatch(ctx, r.statements, visit) })
}

func eachBatch(ctx context.Context, from *statements, visit func(Batch) error) error {
	collections, err := listCollections(from)
	for i := 0; i < len(collections) && err == nil; i++ {
		c := collections[i]
		err = c.eachPage(ctx, from, 0, func(page []numbered) error { return visit(Batch{c.name, unnumbered(page)}) })
	}
	return err
}

// Load replaces a partition's documents with those that fill adds, unless it
// fails. Searches see the old documents until they see all the new. If the
// partition's file is damaged, it is kept under another name.
func (s *Store) Load(ctx context.Context, p Partition, fill func(add func(Batch) error) error) error {
	if s.source != nil {
		return s.source.Replace(ctx, p, fill)
	}
	begun := false
	replace := func(f *file) error {
		return f.write(ctx, func(tx *statements) error {
			write, err := clearFile(tx, p)
			if begun = err == nil; !begun {
				return err
			}
			return fill(func(b Batch) error {
				if err := b.validate(); err != nil {
					return err
				}
				_, err := editCollection(ctx, tx, b.Collection, write, func(e *editor) error { return e.upsert(ctx, b.Documents) })
				return err
			})
		})
	}
	if err := s.files.use(ctx, p.fileName(), true, replace); begun || !isDamaged(err) {
		return err
	}
	return s.withScratch(p, "replace a damaged file", func(spare string) error {
		f, err := openFile(spare, 1)
		if err != nil {
			return err
		}
		if err := errors.Join(replace(f), f.close()); err != nil {
			return err
		}
		return replaceDamaged(filepath.Join(s.files.dir, p.fileName()), spare)
	})
}

// clearFile begins a write by dropping every collection, and checks what is left.
func clearFile(tx *statements, p Partition) (write int64, err error) {
	if err := dropAll(tx); err != nil {
		return 0, err
	}
	if err := checkIntegrity(tx, "1"); err != nil {
		return 0, err
	}
	return numberWrite(tx, p)
}

func dropAll(tx *statements) error {
	collections, err := listCollections(tx)
	for _, c := range collections {
		if err := c.drop(tx); err != nil {
			return err
		}
	}
	return err
}
