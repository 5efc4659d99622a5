//go:build unix

package datafile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNothingIsMadeOrChangedBehindALink(t *testing.T) {
	folder, elsewhere := t.TempDir(), t.TempDir()
	absent, other := filepath.Join(elsewhere, "absent"), filepath.Join(elsewhere, "other")
	database := filepath.Join(folder, "data.db")
	for _, err := range []error{
		Make(database), Make(other), os.Chmod(other, 0o644),
		os.Symlink(absent, filepath.Join(folder, "lock")), os.Symlink(other, database+"-wal"), os.Link(other, database+"-shm"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if lock, err := Lock(filepath.Join(folder, "lock")); err == nil {
		if locked, _ := lock.TryLock(); locked {
			t.Error("a lock was made behind a link")
		}
	}
	Match(database, "-wal")
	Match(database, "-shm")
	if info, err := os.Stat(other); err != nil || info.Mode().Perm() != 0o644 {
		t.Errorf("the file behind the links is now %v (%v)", info, err)
	}
}
