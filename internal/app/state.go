package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/signing"
	"github.com/ctxgate/ctxgate/internal/switches"
)

// stateKey names a State that outlives a reload.
type stateKey db.Location

// State is what a data directory's database holds.
type State struct {
	DB            *db.DB
	Contexts      *contexts.Store
	Registrations *catalog.Registrations
	Sealer        *seal.Sealer
	Signing       *signing.Keys
	APIKeys       *apikeys.Store
	Switches      *switches.Board
}

// OpenState opens a data directory, which a running gateway may have open too.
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
	key, err := s.DB.SealKey(ctx)
	if err != nil {
		return err
	}
	s.Sealer = seal.New(key)
	if s.Registrations, err = catalog.OpenRegistrations(ctx, s.DB); err != nil {
		return err
	}
	if s.Signing, err = signing.Open(ctx, s.DB, s.Sealer); err != nil {
		return err
	}
	if s.APIKeys, err = apikeys.Open(ctx, s.DB); err != nil {
		return err
	}
	if s.Switches, err = switches.Open(ctx, s.DB, log); err != nil {
		return err
	}
	s.Contexts, err = contexts.Open(ctx, s.DB, contexts.Options{Log: log})
	return err
}

// Close closes the database.
func (s *State) Close() error {
	if s.Contexts != nil {
		s.Contexts.Close()
	}
	if s.Switches != nil {
		s.Switches.Close()
	}
	return s.DB.Close()
}
