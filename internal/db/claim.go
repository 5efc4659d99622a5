package db

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/ctxgate/ctxgate/internal/datafile"
)

// claimName is a file in the data directory that everyone with the SQLite
// database open has locked. The system unlocks it when a process ends.
const claimName = "in-use"

// ErrInUse is OpenAlone's error while another has the database open.
var ErrInUse = errors.New("a gateway or another command is using it: stop that first")

var errTaken = errors.New("`ctxgate migrate` is copying it: wait until that has ended")

// OpenAlone is Open for an SQLite database that nobody else may have open until it is closed.
func OpenAlone(ctx context.Context, dataDir string) (*DB, error) {
	opened, err := openFile(dataDir, true)
	if err != nil {
		return nil, err
	}
	return prepare(ctx, opened)
}

func claim(dataDir string, alone bool) (*flock.Flock, error) {
	lock, err := datafile.Lock(filepath.Join(dataDir, claimName))
	if err != nil {
		return nil, err
	}
	try, refusal := lock.TryRLock, errTaken
	if alone {
		try, refusal = lock.TryLock, ErrInUse
	}
	if locked, err := try(); !locked {
		return nil, cmp.Or(err, refusal)
	}
	return lock, nil
}
