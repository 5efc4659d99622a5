package cli

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/db"
)

// openIndex opens the documents for a command. On PostgreSQL only a replica removes
// an erased tenant's index, so where there is none the index lasts until closeIndex.
func openIndex(settings config.Config, database *db.DB, log *slog.Logger) (index *ftsindex.Store, closeIndex func() error, err error) {
	remove := func() error { return nil }
	if _, absent := os.Stat(filepath.Join(settings.DataDir, app.IndexFolder)); absent != nil && database.Shared() {
		if settings.DataDir, remove, err = scratchFolder(); err != nil {
			return nil, nil, err
		}
	}
	if index, err = app.OpenIndex(&settings, database, log); err != nil {
		return nil, nil, errors.Join(err, remove())
	}
	return index, func() error { return errors.Join(index.Close(), remove()) }, nil
}

// scratchFolder makes a private folder that is also removed if a signal ends the command.
func scratchFolder() (path string, remove func() error, err error) {
	if path, err = os.MkdirTemp("", "ctxgate-index-"); err != nil {
		return "", nil, err
	}
	signal.Ignore(syscall.SIGPIPE) // so that output to a closed pipe fails as any write does
	ended := make(chan os.Signal, 1)
	for _, ending := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(ending) { // as under nohup
			signal.Notify(ended, ending)
		}
	}
	go func() {
		<-ended
		_ = os.RemoveAll(path)
		os.Exit(1)
	}()
	return path, func() error { return os.RemoveAll(path) }, nil
}
