// Package switches turns skills, API keys and tenants off and on while the
// gateway runs. The switches are in the database, and every process follows them.
package switches

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/wait"
)

const (
	// interval is how long another process's change can go unnoticed.
	interval = 250 * time.Millisecond
	// outageLimit is how long a replica trusts switches that it cannot read. It
	// may be the only one that is cut off from the database.
	outageLimit = 30 * time.Second
)

// Kind is what a switch turns off.
type Kind string

// The kinds of switch.
const (
	Skill  Kind = "skill"
	Key    Kind = "key"
	Tenant Kind = "tenant"
)

// Kinds lists every kind.
var Kinds = []Kind{Skill, Key, Tenant}

// Switch is one thing that is off.
type Switch struct {
	Kind  Kind      `json:"kind"`
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
}

// The version is random, so that none comes again after a restore.
var _ = db.Declare("switches", `
CREATE TABLE switches (kind TEXT NOT NULL, name BYTEA NOT NULL, since BIGINT NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE switches_version (version BIGINT NOT NULL);
INSERT INTO switches_version VALUES (1)`)

var errUnknown = fault.NewOutage("the database is unavailable, so the gateway cannot tell what is switched off")

type target struct {
	kind Kind
	name string
}

// Board is the switches of one database. It is safe for concurrent use.
type Board struct {
	db  *db.DB
	off atomic.Pointer[map[target]bool]
	// unknown is set past outageLimit.
	unknown atomic.Bool

	loading sync.Mutex // covers version
	version int64

	stop      context.CancelFunc
	following sync.WaitGroup
}

// Open reads the switches, and follows them until Close.
func Open(ctx context.Context, database *db.DB, log *slog.Logger) (*Board, error) {
	return openWith(ctx, database, log, outageLimit)
}

func openWith(ctx context.Context, database *db.DB, log *slog.Logger, trust time.Duration) (*Board, error) {
	b := &Board{db: database}
	if err := b.load(ctx); err != nil {
		return nil, err
	}
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	b.following.Go(func() { b.follow(ctx, log, trust) })
	return b, nil
}

// Close stops following the database.
func (b *Board) Close() {
	b.stop()
	b.following.Wait()
}

// Off reports whether something is switched off.
func (b *Board) Off(kind Kind, name string) bool { return (*b.off.Load())[target{kind, name}] }

// Check returns the caller's error if something is, or may have been, switched off.
func (b *Board) Check(kind Kind, name string) error {
	switch {
	case b.unknown.Load():
		return errUnknown
	case !b.Off(kind, name):
		return nil
	case kind == Key:
		return fault.New(fault.Unauthenticated, "the operator has switched this API key off")
	case kind == Tenant:
		return fault.New(fault.ContextForbidden, "the operator has switched this tenant off")
	}
	return fault.New(fault.NotFound, "the operator has switched %.200q off", name)
}

// Set switches something off or on, and reports whether it was not so already.
func (b *Board) Set(ctx context.Context, kind Kind, name string, off bool) (changed bool, err error) {
	if !slices.Contains(Kinds, kind) || name == "" {
		return false, fault.New(fault.InvalidRequest, "say what to switch: skill NAME, key ID or tenant NAME")
	}
	err = b.db.Write(ctx, "switches", func(tx *db.Tx) (err error) {
		var rows int64
		if off {
			rows, err = tx.Exec(`INSERT INTO switches VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, string(kind), []byte(name), time.Now().Unix())
		} else {
			rows, err = tx.Exec(`DELETE FROM switches WHERE kind = $1 AND name = $2`, string(kind), []byte(name))
		}
		if changed = rows > 0; changed {
			_, err = tx.Exec(`UPDATE switches_version SET version = $1`, rand.Int64())
		}
		return err
	})
	if err != nil {
		return false, err
	}
	time.Sleep(2 * interval) // until every running gateway has read it
	return changed, b.load(ctx)
}

// List returns what is off.
func (b *Board) List(ctx context.Context) ([]Switch, error) {
	return db.Collect(b.db.Read(ctx), func(row db.Row) (s Switch, err error) {
		var since int64
		err = row.Scan(&s.Kind, &s.Name, &since)
		s.Since = time.Unix(since, 0).UTC()
		return s, err
	}, `SELECT kind, name, since FROM switches ORDER BY kind, name`)
}

func (b *Board) follow(ctx context.Context, log *slog.Logger, trust time.Duration) {
	// A timer, because a load may hang for longer than the switches are trusted.
	doubt := time.AfterFunc(trust, func() { b.unknown.Store(b.db.Shared()) })
	defer doubt.Stop()
	failing := false
	wait.Every(ctx, interval, func() {
		err := b.load(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.WarnContext(ctx, "the switches stay as they were until the database answers", "error", err.Error())
		}
		if failing = err != nil; !failing {
			doubt.Reset(trust)
			b.unknown.Store(false)
		}
	})
}

func (b *Board) load(ctx context.Context) error {
	b.loading.Lock()
	defer b.loading.Unlock()
	var version int64
	err := b.db.Read(ctx).QueryRow(`SELECT version FROM switches_version`).Scan(&version)
	if err == nil && version == b.version {
		return nil
	}
	var all []Switch
	if err == nil {
		all, err = b.List(ctx)
	}
	if err != nil {
		return fmt.Errorf("read the switches: %w", err)
	}
	off := make(map[target]bool, len(all))
	for _, s := range all {
		off[target{s.Kind, s.Name}] = true
	}
	b.off.Store(&off)
	b.version = version
	return nil
}
