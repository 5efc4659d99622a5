package ftsindex

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/ftsindex/internal/segment"
)

// Check verifies the files that the directory has of the given partitions, or
// else all its files, and returns how many there are. Each must be sound, with
// an index, lengths and totals that agree with its documents, or the error has
// a DamagedError for it. With a Source such a file is removed, to be built
// afresh. Writes wait for the check; searches do not.
func (s *Store) Check(ctx context.Context, only ...Partition) (files int, err error) {
	names, err := s.fileNames(func(name string) bool {
		wanted := func(p Partition) bool { return strings.HasPrefix(name, p.stem()) }
		return partitionFile.MatchString(name) && (len(only) == 0 || slices.ContainsFunc(only, wanted))
	})
	for _, name := range names {
		failed := s.checkFile(ctx, name)
		if s.source != nil && isDamaged(failed) {
			failed = errors.Join(failed, s.files.remove(name))
		}
		err = errors.Join(err, failed)
	}
	return len(names), err
}

func (s *Store) checkFile(ctx context.Context, name string) error {
	return s.files.use(ctx, name, false, func(f *file) error {
		return f.write(ctx, func(tx *statements) error {
			// This runs FTS5's own check too.
			if err := checkIntegrity(tx, "1"); err != nil {
				return err
			}
			collections, err := listCollections(tx)
			for _, c := range collections {
				if err := c.check(ctx, tx); err != nil {
					return fmt.Errorf("collection %q: %w", c.name, err)
				}
			}
			return err
		})
	})
}

// checkIntegrity takes a table to check, or how many faults to look for in the whole file.
func checkIntegrity(s *statements, scope string) error {
	var verdict string
	if _, err := s.one(`PRAGMA integrity_check(`+scope+`)`, nil, &verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return fmt.Errorf("%w: %s", segment.ErrDamaged, verdict)
	}
	return nil
}

func (c *collection) check(ctx context.Context, s *statements) error {
	if c.stale() {
		return nil // its next use rebuilds it from the documents
	}
	v, err := advance(ctx, s, nil, c)
	if err != nil {
		return err
	}
	var a analyser
	var documents, terms int
	var words int64
	err = c.eachPage(ctx, s, 0, func(page []numbered) error {
		for _, d := range page {
			in := a.analyse(d.Document)
			if d.num >= c.next || v.size(d.num) != in.words+1 || v.time(d.num) != microseconds(d.Time) {
				return fmt.Errorf("%w: the length or time of document %q", segment.ErrDamaged, d.ID)
			}
			documents, words, terms = documents+1, words+int64(in.words), terms+in.count()
		}
		return nil
	})
	if err != nil {
		return err
	}
	var indexedTerms, live int
	if _, err := s.one(c.sql(`SELECT count(*) FROM postings_@`), nil, &indexedTerms); err != nil {
		return err
	}
	for doc := range c.next {
		live += int(min(v.size(doc), 1))
	}
	if documents != c.documents || documents != live || words != c.words || terms != indexedTerms {
		return segment.ErrDamaged
	}
	return nil
}

func (in indexed) count() int {
	return strings.Count(in.title, " ") + strings.Count(in.text, " ") + strings.Count(in.fields, " ")
}
