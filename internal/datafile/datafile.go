// Package datafile makes the files and folders of a data directory. They are
// private, and what root makes belongs to the owner of the folder that it is made
// in, so that a command run as root leaves nothing that the service cannot use.
package datafile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// MakeFolder makes a folder and those above it, unless they exist.
func MakeFolder(path string) error {
	path = filepath.Clean(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return os.MkdirAll(path, 0o700) // which says what is wrong, if it is no folder
	}
	if err := MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return adoptNew(path, os.Mkdir(path, 0o700))
}

// Make makes an empty file and its folder. It never opens a file that exists.
func Make(path string) error {
	if err := MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	return adoptNew(path, err)
}

// Lock makes a lock's file. The lock makes none itself, as it would behind a link.
func Lock(path string) (*flock.Flock, error) {
	return flock.New(path, flock.SetFlag(os.O_RDWR)), Make(path)
}

func adoptNew(path string, made error) error {
	if made == nil {
		Adopt(path)
	} else if !errors.Is(made, fs.ErrExist) {
		return made
	}
	return nil
}
