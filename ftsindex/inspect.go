package ftsindex

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"os"
	"regexp"
	"slices"
)

// PartitionInfo describes a tenant, or the shared documents.
type PartitionInfo struct {
	Partition Partition
	// Collections are in order of name.
	Collections []CollectionInfo
	// Writes is the number of the last write.
	Writes int64
	// Bytes is the size of the file, or 0 with a Source.
	Bytes int64
}

// CollectionInfo describes a collection. One exists while it has documents.
type CollectionInfo struct {
	Name      string
	Documents int
}

// Partitions lists the tenants in order of key, after the shared partition if
// there is one. If files are damaged it returns the rest, with a DamagedError for each.
func (s *Store) Partitions(ctx context.Context) (all []PartitionInfo, err error) {
	if s.source != nil {
		all, err = s.source.Describe(ctx)
	} else {
		all, err = s.describeFiles(ctx)
	}
	// The shared partition's key is empty.
	slices.SortFunc(all, func(a, b PartitionInfo) int {
		if order := cmp.Compare(a.Partition.key, b.Partition.key); order != 0 {
			return order
		}
		return cmp.Compare(b.Partition.stem(), a.Partition.stem())
	})
	return all, err
}

func (s *Store) describeFiles(ctx context.Context) (all []PartitionInfo, damage error) {
	names, err := s.fileNames(partitionFile.MatchString)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch info, err := s.describe(ctx, name); {
		case isDamaged(err):
			damage = errors.Join(damage, err)
		case err != nil:
			return nil, err
		case info.Writes > 0:
			all = append(all, info)
		}
	}
	return all, damage
}

var partitionFile = regexp.MustCompile(`^(shared|[0-9a-f]{64})(\.[0-9a-f]+)?\.db$`)

func (s *Store) fileNames(keep func(name string) bool) (names []string, err error) {
	entries, err := os.ReadDir(s.files.dir)
	for _, entry := range entries {
		if keep(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, unlessMissing(err)
}

// Describe describes one partition. Writes is 0 if it was never written, or erased.
func (s *Store) Describe(ctx context.Context, p Partition) (info PartitionInfo, err error) {
	if s.source == nil {
		info, err = s.describe(ctx, p.fileName())
	} else if found, failed := s.source.Describe(ctx, p); len(found) > 0 {
		info = found[0]
	} else {
		err = failed
	}
	info.Partition = p
	return info, err
}

func (s *Store) describe(ctx context.Context, fileName string) (info PartitionInfo, err error) {
	err = s.read(ctx, fileName, func(r *reader) error {
		info, err = readInfo(r.statements)
		return err
	})
	return info, err
}

func readInfo(s *statements) (info PartitionInfo, err error) {
	const query = `SELECT key, shared, writes, page_count * page_size FROM partition, pragma_page_count, pragma_page_size`
	if _, err := s.one(query, nil, &info.Partition.key, &info.Partition.shared, &info.Writes, &info.Bytes); err != nil {
		return info, err
	}
	collections, err := listCollections(s)
	for _, c := range collections {
		info.Collections = append(info.Collections, CollectionInfo{c.name, c.documents})
	}
	return info, err
}

// read runs fn on a snapshot of the named file, if it exists.
func (s *Store) read(ctx context.Context, fileName string, fn func(*reader) error) error {
	err := s.files.use(ctx, fileName, false, func(f *file) error { return f.read(ctx, fn) })
	if err != nil && !isDamaged(err) {
		return fmt.Errorf("read %s: %w", fileName, err)
	}
	return err
}

// readCollection runs fn on a snapshot of a collection, if it exists. It may run it more than once.
func (s *Store) readCollection(ctx context.Context, p Partition, name string, fn func(*statements, *collection) error) error {
	return s.current(ctx, []Partition{p}, func(held []Partition) error {
		if len(held) == 0 {
			return nil
		}
		return s.read(ctx, held[0].fileName(), func(r *reader) error {
			c, err := findCollection(r.statements, name)
			if c == nil {
				return err
			}
			return fn(r.statements, c)
		})
	})
}

// TermCount is a term of the index: folded and stemmed.
type TermCount struct {
	Term        string
	Documents   int
	Occurrences int
}

// TopTerms returns the limit terms of titles and texts that most documents hold.
func (s *Store) TopTerms(ctx context.Context, p Partition, name string, limit int) (terms []TermCount, err error) {
	const query = `SELECT term, doc, cnt FROM vocabulary_@ WHERE substr(term, 1, 1) <> ? ORDER BY doc DESC, cnt DESC, term LIMIT ?`
	err = s.readCollection(ctx, p, name, func(r *statements, c *collection) error {
		terms = nil
		return r.each(c.sql(query), []any{ownMark, max(limit, 0)}, func(rows *sql.Rows) error {
			var t TermCount
			err := rows.Scan(&t.Term, &t.Documents, &t.Occurrences)
			terms = append(terms, t)
			return err
		})
	})
	return terms, err
}

// Documents yields a collection's documents in order of id, or an error last.
// It holds nothing open while the caller works, so writes made meanwhile may or
// may not show; a document that is there throughout comes exactly once.
func (s *Store) Documents(ctx context.Context, p Partition, name string) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		for after := ""; ; {
			var page []numbered
			err := s.readCollection(ctx, p, name, func(r *statements, c *collection) (err error) {
				page, err = c.readPage(r, `WHERE id > ? ORDER BY id`, after)
				return err
			})
			if err != nil {
				yield(Document{}, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, d := range page {
				if !yield(d.Document, nil) {
					return
				}
			}
			after = page[len(page)-1].ID
		}
	}
}
