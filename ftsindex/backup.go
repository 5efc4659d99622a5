package ftsindex

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ctxgate/ctxgate/internal/datafile"
)

// Backup writes a partition as of one instant to w, as a SQLite file.
// Searches, and other processes' writes, go on meanwhile.
func (s *Store) Backup(ctx context.Context, p Partition, w io.Writer) error {
	info, err := s.Describe(ctx, p)
	if err != nil {
		return err
	}
	if info.Writes == 0 {
		return invalid("there are no documents to back up: check the tenant's name")
	}
	return s.withScratch(p, "back up", func(path string) error {
		if err := s.copyTo(ctx, p, path); err != nil {
			return err
		}
		inside, _ := filepath.Rel(s.files.dir, path)
		copied, err := os.OpenInRoot(s.files.dir, inside) // a link must not lead root elsewhere
		if err != nil {
			return err
		}
		defer copied.Close()
		_, err = io.Copy(w, copied)
		return err
	})
}

// copyTo reads a Source directly, so that it leaves no index behind.
func (s *Store) copyTo(ctx context.Context, p Partition, path string) error {
	if s.source == nil {
		return s.files.use(ctx, p.fileName(), false, func(f *file) error {
			_, err := f.db.Writer.ExecContext(ctx, `VACUUM INTO ?`, path)
			return err
		})
	}
	heads, err := s.source.Heads(ctx, []Partition{p})
	if err != nil {
		return err
	}
	f, err := openDisposable(path, 1)
	if err != nil {
		return err
	}
	p.epoch = heads[0].Epoch
	_, _, err = s.follow(ctx, f, target{Partition: p, head: heads[0]})
	return errors.Join(err, f.close())
}

// Restore is Load from a partition's backup. A damaged backup, or another
// tenant's, changes nothing.
func (s *Store) Restore(ctx context.Context, p Partition, backup io.Reader) error {
	return s.withScratch(p, "restore", func(path string) error {
		if err := saveFile(path, backup); err != nil {
			return err
		}
		from, err := openFile(path, 1)
		if err != nil {
			return errors.Join(invalid("this is not a backup that this release can read"), err)
		}
		defer from.close()
		return from.read(ctx, func(r *reader) error {
			if err := checkBackup(r.statements, p); err != nil {
				return err
			}
			return s.Load(ctx, p, func(add func(Batch) error) error { return eachBatch(ctx, r.statements, add) })
		})
	})
}

func saveFile(path string, content io.Reader) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}

func checkBackup(s *statements, p Partition) error {
	info, err := readInfo(s)
	if err = errors.Join(err, checkDocuments(s)); err != nil {
		return errors.Join(invalid("the backup is damaged: use another"), err)
	}
	switch {
	case info.Writes == 0:
		return invalid("this is not a backup of a tenant's documents")
	case info.Partition != p:
		return invalid("the backup is another tenant's: to move documents between tenants, export and ingest them")
	}
	return nil
}

// checkDocuments ignores the index, so that a backup of a damaged one restores.
func checkDocuments(s *statements) error {
	collections, err := listCollections(s)
	for _, c := range collections {
		err = errors.Join(err, checkIntegrity(s, c.sql("documents_@")))
	}
	return err
}

const scratchPrefix = "scratch-"

// withScratch gives fn a path in a private directory, on the Store's disk, that is removed afterwards.
func (s *Store) withScratch(p Partition, action string, fn func(path string) error) error {
	dir := filepath.Join(s.files.dir, scratchPrefix+p.stem()+"-"+rand.Text())
	err := datafile.MakeFolder(dir)
	if err == nil {
		err = errors.Join(fn(filepath.Join(dir, "copy"+fileSuffix)), os.RemoveAll(dir))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	return nil
}
