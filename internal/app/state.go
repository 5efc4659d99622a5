package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/signing"
	"github.com/ctxgate/ctxgate/internal/sqlite"
	"github.com/ctxgate/ctxgate/internal/switches"
	"github.com/ctxgate/ctxgate/internal/wait"
)

// restoreInterval is how soon a restore is noticed.
const restoreInterval = 250 * time.Millisecond

// stateKey names a State that outlives a reload.
type stateKey db.Location

// State is what an installation's database holds.
type State struct {
	DB            *db.DB
	Contexts      *contexts.Store
	Registrations *catalog.Registrations
	Sealer        *seal.Sealer
	Signing       *signing.Keys
	APIKeys       *apikeys.Store
	Switches      *switches.Board

	stop      context.CancelFunc
	following sync.WaitGroup
}

// OpenState opens a database, which a running gateway may have open too.
func OpenState(ctx context.Context, where db.Location, log *slog.Logger) (*State, error) {
	database, err := db.Open(ctx, where)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	s := &State{DB: database}
	if err := s.open(ctx, log); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", where, err), s.Close())
	}
	return s, nil
}

func (s *State) open(ctx context.Context, log *slog.Logger) error {
	restored, err := s.DB.Poll(ctx)
	if err != nil {
		return err
	}
	key, err := s.DB.SealKey(ctx)
	if err != nil {
		return err
	}
	s.Sealer = seal.New(key)
	s.Registrations, s.Signing, s.APIKeys = catalog.NewRegistrations(s.DB), signing.New(s.DB), apikeys.New(s.DB)
	if s.Switches, err = switches.Open(ctx, s.DB, log); err != nil {
		return err
	}
	if s.Contexts, err = contexts.Open(ctx, s.DB, contexts.Options{Log: log}); err != nil {
		return err
	}
	ctx, s.stop = context.WithCancel(context.Background())
	s.following.Go(func() { s.followRestores(ctx, restored, log) })
	return nil
}

// followRestores drops what is in memory when a restore has replaced the data, or
// a later release has migrated it. What is not named here is read again within
// half a second anyway.
func (s *State) followRestores(ctx context.Context, seen string, log *slog.Logger) {
	wait.Every(ctx, restoreInterval, func() {
		mark, err := s.DB.Poll(ctx)
		if errors.Is(err, sqlite.ErrNewerFormat) {
			log.ErrorContext(ctx, "a newer release has migrated the database, so this gateway serves no stored data until it is upgraded", "error", err.Error())
			s.Contexts.Forget()
			s.Registrations.Forget()
			s.stop()
		}
		if err != nil || mark == seen {
			return
		}
		if key, err := s.DB.SealKey(ctx); err == nil {
			s.Sealer.Rekey(key)
			s.Contexts.Forget()
			s.Registrations.Forget()
			seen = mark
		}
	})
}

// Close closes the database.
func (s *State) Close() error {
	if s.Contexts != nil {
		s.stop()
		s.following.Wait()
		s.Contexts.Close()
	}
	if s.Switches != nil {
		s.Switches.Close()
	}
	return s.DB.Close()
}
