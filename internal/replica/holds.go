package replica

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
)

const (
	// ended stands in the place of a holder, and is no replica's id.
	ended = "ended"
	// recheck is how long a replica goes on believing that it is a holder. Others
	// take over from one that they cannot reach, which may still be running.
	recheck    = time.Second
	maxHops    = 4
	maxKnown   = 200_000
	sweepEvery = time.Hour
)

var _ = db.Declare("holds", `CREATE TABLE holds (name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires INTEGER NOT NULL);
		CREATE INDEX holds_by_expiry ON holds (expires)`)

// ErrEnded is the error of a hold that has been ended.
var ErrEnded = errors.New("the hold has ended")

// Hold names something that lives in the memory of one replica at a time.
type Hold struct {
	Name string
	// First is the replica that holds it until another takes over. Without one,
	// the first to ask does.
	First string
	// Expires is when the record of it may be forgotten.
	Expires time.Time
}

// Holds records the holds that have changed hands or ended. It is safe for
// concurrent use.
type Holds struct {
	db    *db.DB
	self  string
	known *otter.Cache[string, belief]
	swept atomic.Int64 // when, in Unix seconds
}

type belief struct {
	holder string
	since  time.Time
}

// NewHolds is for the replica of that id or, if it is empty, for the only process.
func NewHolds(database *db.DB, self string) *Holds {
	known := otter.Must(&otter.Options[string, belief]{MaximumSize: maxKnown})
	return &Holds{db: database, self: self, known: known}
}

// Self is the id of this replica.
func (h *Holds) Self() string { return h.self }

// Route reports whether this replica is to serve a request for the hold. If not,
// forward has served it at the holder, or there is an error. It takes over from a
// holder for which forward fails with ErrNotThere.
func (h *Holds) Route(ctx context.Context, hold Hold, forward func(holder string) error) (here bool, err error) {
	holder := hold.First
	if believed, found := h.known.GetIfPresent(hold.Name); found {
		holder = believed.holder
	}
	if holder == h.self || holder == "" {
		holder, err = h.holder(ctx, hold)
	}
	for range maxHops {
		switch {
		case err != nil:
			return false, err
		case holder == ended:
			return false, ErrEnded
		case holder == h.self:
			return true, nil
		case holder != "":
			if err := forward(holder); !errors.Is(err, ErrNotThere) {
				return false, err
			}
		}
		holder, err = h.replace(ctx, hold, holder, h.self)
	}
	return false, fault.NewOutage("the replicas are changing")
}

// Confirm is Route for a request that may not be forwarded. It fails with
// ErrNotThere if another replica is the holder.
func (h *Holds) Confirm(ctx context.Context, hold Hold) error {
	switch holder, err := h.holder(ctx, hold); {
	case err != nil:
		return err
	case holder == ended:
		return ErrEnded
	case holder != h.self && h.self != "":
		return ErrNotThere
	}
	return nil
}

// End makes Route and Confirm fail for the hold, in every process, until it expires.
func (h *Holds) End(ctx context.Context, hold Hold) error {
	_, err := h.replace(ctx, hold, "", ended)
	return err
}

// holder asks the database, unless this replica was just found to be the holder.
// A holder stays one while the database is away, since nobody can take over then.
func (h *Holds) holder(ctx context.Context, hold Hold) (string, error) {
	believed, found := h.known.GetIfPresent(hold.Name)
	own := found && believed.holder == h.self
	if own && time.Since(believed.since) < recheck {
		return h.self, nil
	} else if own {
		h.believe(hold, h.self) // so that one request asks, and the others do not wait
	}
	holder := hold.First
	err := h.db.Read(ctx).QueryRow(`SELECT holder FROM holds WHERE name = $1`, hold.Name).Scan(&holder)
	switch {
	case err == nil || errors.Is(err, sql.ErrNoRows):
		return h.believe(hold, holder), nil
	case own:
		return h.self, nil
	}
	return "", err
}

// believe returns what is now believed. An end is final.
func (h *Holds) believe(hold Hold, holder string) string {
	if h.self == "" {
		return holder
	}
	now, _ := h.known.Compute(hold.Name, func(old belief, _ bool) (belief, otter.ComputeOp) {
		if old.holder == ended {
			return old, otter.CancelOp
		}
		return belief{holder, time.Now()}, otter.WriteOp
	})
	return now.holder
}

// replace changes the holder, unless another replica was quicker, and returns who it now is.
func (h *Holds) replace(ctx context.Context, hold Hold, from, to string) (holder string, err error) {
	err = h.db.Write(ctx, "hold "+hold.Name, func(tx *db.Tx) error {
		if now := time.Now(); h.swept.Load() < now.Add(-sweepEvery).Unix() {
			h.swept.Store(now.Unix())
			if _, err := tx.Exec(`DELETE FROM holds WHERE expires < $1`, now.Unix()); err != nil {
				return err
			}
		}
		return tx.QueryRow(`INSERT INTO holds VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE
			SET holder = CASE WHEN holds.holder = $4 OR $2 = '`+ended+`' THEN $2 ELSE holds.holder END RETURNING holder`,
			hold.Name, to, hold.Expires.Unix(), from).Scan(&holder)
	})
	if err != nil {
		return "", err
	}
	return h.believe(hold, holder), nil
}
