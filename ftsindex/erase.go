package ftsindex

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Erase removes a partition's documents and its key, and leaves none of their
// bytes in the directory. Other Stores of the same Source remove their files
// within seconds, or when they are next opened.
func (s *Store) Erase(ctx context.Context, p Partition) (err error) {
	if s.source != nil {
		err = s.source.Replace(ctx, p, func(func(Batch) error) error { return nil })
	} else if err = s.emptyFile(ctx, p); isDamaged(err) {
		err = s.files.remove(p.fileName())
	}
	if err != nil {
		return fmt.Errorf("erase: %w", err)
	}
	names, err := s.fileNames(func(name string) bool {
		return strings.HasPrefix(name, p.stem()) && (s.source != nil || strings.Contains(name, asideMark))
	})
	for _, name := range names {
		err = errors.Join(err, s.files.remove(name))
	}
	return errors.Join(err, s.removeScratch(p))
}

// removeScratch removes the copies that a killed backup or restore has left.
func (s *Store) removeScratch(p Partition) error {
	names, err := s.fileNames(func(name string) bool { return strings.HasPrefix(name, scratchPrefix+p.stem()) })
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.files.dir, name)))
	}
	return err
}

// emptyFile leaves the file, since another process may be writing to it, but it is no longer listed.
func (s *Store) emptyFile(ctx context.Context, p Partition) error {
	return s.files.use(ctx, p.fileName(), false, func(f *file) error {
		err := f.write(ctx, func(tx *statements) error { return errors.Join(dropAll(tx), tx.exec(`DELETE FROM partition`)) })
		if err != nil {
			return err
		}
		if _, err := f.db.Writer.ExecContext(ctx, `VACUUM`); err != nil {
			return err
		}
		var busy bool
		var logged, moved int
		err = f.db.Writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &logged, &moved)
		if busy {
			return errors.New("the documents are deleted, but a long read keeps their bytes on disk: erase again")
		}
		return err
	})
}
