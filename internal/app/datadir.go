package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/ctxgate/ctxgate/internal/datafile"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/db"
)

// replicaDirKey names the lock on a replica's data directory.
type replicaDirKey string

// claimDataDir refuses a replica a directory that holds the data of another
// installation, or that another replica uses.
func (a *App) claimDataDir(ctx context.Context) error {
	if !a.State.DB.Shared() || !a.serves() {
		return nil
	}
	dir := a.Config.DataDir
	if migrated, err := a.migrated(ctx); err != nil {
		return err
	} else if !migrated {
		return config.Errorf("data_dir", "%s holds SQLite data that is not in PostgreSQL; copy it there with `ctxgate migrate`, or name another data_dir", dir)
	}
	_, err := share(a, replicaDirKey(dir), func() (*flock.Flock, error) {
		lock, err := datafile.Lock(filepath.Join(dir, "replica.lock"))
		if err != nil {
			return nil, err
		} else if locked, err := lock.TryLock(); locked || err != nil {
			return lock, err
		}
		return nil, config.Errorf("data_dir", "another replica is using %s; give each its own data_dir", dir)
	})
	return err
}

// migrated reports whether the SQLite data in the directory, if any, has been
// copied to PostgreSQL, which then has its sealing key.
func (a *App) migrated(ctx context.Context) (bool, error) {
	if _, err := os.Stat(filepath.Join(a.Config.DataDir, db.FileName)); os.IsNotExist(err) {
		return true, nil
	}
	file, err := db.Open(ctx, db.Location{DataDir: a.Config.DataDir})
	if err != nil {
		return false, err
	}
	old, oldErr := file.SealKey(ctx)
	current, err := a.State.DB.SealKey(ctx)
	return old == current, errors.Join(oldErr, err, file.Close())
}
