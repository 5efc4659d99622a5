package app

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/db"
)

// standIn takes the place of a setting that a rehearsal cannot read and does
// not need. It passes for a URL and for a secret.
const standIn = "https://unset.invalid"

// Rehearsal describes a gateway that only explains calls. It keeps no ledger,
// creates no data directory, and needs only the secrets that it would use.
type Rehearsal struct {
	// Stored lets it read the database, if there is one: contexts,
	// registrations, switches and keys.
	Stored bool
	// Locked takes the MCP upstreams' tools from the lock file.
	Locked bool
	// Verifies says that a real credential will be checked.
	Verifies bool
}

// Start builds the gateway, and waits for the upstreams' lists. The caller closes it.
func (r Rehearsal) Start(ctx context.Context, settings config.Config, host Host) (*App, error) {
	if err := r.trim(&settings, &App{host: host}); err != nil {
		return nil, err
	}
	strict := host.Expand
	host.Expand = func(setting string) (string, error) {
		if expanded, err := strict(setting); err == nil {
			return expanded, nil
		}
		return standIn, nil
	}
	a, err := Prepare(settings, host)
	if err != nil {
		return nil, err
	}
	if err := r.start(ctx, a); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (r Rehearsal) start(ctx context.Context, a *App) error {
	if !r.Stored {
		a.Config.Postgres = ""
	}
	// A replica's files are disposable, and the running one's own.
	if _, err := os.Stat(filepath.Join(a.Config.DataDir, db.FileName)); !r.Stored || a.Config.Postgres != "" || os.IsNotExist(err) {
		scratch, err := os.MkdirTemp("", "ctxgate-")
		if err != nil {
			return err
		}
		a.Config.DataDir = scratch
		a.cleanups = append(a.cleanups, func() { _ = os.RemoveAll(scratch) })
	}
	if r.Locked {
		a.Catalog.ListFromLock()
	}
	if err := a.Start(ctx); err != nil {
		return err
	}
	a.Catalog.AwaitLists(ctx)
	return nil
}

// trim drops from the settings what is not needed, and has strict check that
// the placeholders in the rest can be read.
func (r Rehearsal) trim(settings *config.Config, strict *App) error {
	settings.Ledger.Off = true
	settings.Upstreams, settings.Auth = slices.Clone(settings.Upstreams), slices.Clone(settings.Auth)
	for _, line := range settings.Context {
		if err := strict.expandAll(&line.Value); err != nil {
			return &config.Error{Part: "context " + line.Field, Err: err}
		}
	}
	for i, u := range settings.Upstreams {
		if r.Locked || !u.SpeaksMCP() {
			u.Credentials, u.ReverseProxy, u.EnvFile = nil, nil, ""
			settings.Upstreams[i] = u
			continue
		}
		u.Set = nil // asking for its lists takes none of these
		if err := strict.expandUpstream(&u); err != nil {
			return &config.Error{Part: u.Part(), Err: err}
		}
	}
	for i, auth := range settings.Auth {
		if auth.JWT == nil {
			continue
		}
		jwt := *auth.JWT
		if !r.Verifies {
			jwt.JWKS, settings.Auth[i].JWT = standIn, &jwt
		} else if err := strict.expandAll(append(pointers(slices.Clone(jwt.Audiences)), &jwt.Issuer, &jwt.JWKS)...); err != nil {
			return &config.Error{Part: config.AuthPart(i), Err: err}
		}
	}
	return nil
}
