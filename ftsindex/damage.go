package ftsindex

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ctxgate/ctxgate/ftsindex/internal/segment"
	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// DamagedError means that a partition's file cannot be read. It is left as it
// is until the partition is restored or erased, and other partitions go on working.
type DamagedError struct {
	Path string
	Err  error
}

func (e *DamagedError) Error() string { return e.Path + " is damaged: " + e.Err.Error() }
func (e *DamagedError) Unwrap() error { return e.Err }

// Shared reports whether the file is the shared partition's.
func (e *DamagedError) Shared() bool { return !counted(filepath.Base(e.Path)) }

func isDamaged(err error) bool {
	_, ok := errors.AsType[*DamagedError](err)
	return ok
}

// blame names the file in an error that shows damage, unless one is named already.
func blame(path string, err error) error {
	if err == nil || isDamaged(err) || !sqlite.IsDamaged(err) && !errors.Is(err, segment.ErrDamaged) {
		return err
	}
	return &DamagedError{path, err}
}

func (f *file) blame(err error) error { return blame(f.path, err) }

// asideMark begins what is added to the name of a damaged file that was replaced.
const asideMark = ".damaged-"

// replaceDamaged keeps the damaged file and its log under another name. The
// path is never empty meanwhile, or a write could start a new file there.
func replaceDamaged(path, with string) error {
	aside := path + asideMark + time.Now().UTC().Format("20060102T150405.000")
	if err := os.Link(path, aside); err != nil {
		return err
	}
	if err := errors.Join(unlessMissing(os.Rename(path+"-wal", aside+"-wal")), unlessMissing(os.Remove(path+"-shm"))); err != nil {
		return err
	}
	if err := os.Rename(with, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	_ = dir.Sync() // not every system can
	return dir.Close()
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
