package contexts

import (
	"context"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
)

const (
	sweepInterval = 30 * time.Second
	// batchSize bounds the rows in one step of long work, so that pins get in between.
	batchSize = 500

	sweepLock = "contexts"

	selectStored = `SELECT tenant, subject, id, session FROM contexts `
	retireRow    = `UPDATE contexts SET ended = 1, body = ''` + whereLive
	deleteRow    = `DELETE FROM contexts` + whereKey
)

// Sweep deletes the values of expired contexts, and forgets those that have
// been over for seven days. No answer of the store depends on when it runs.
func (s *Store) Sweep(ctx context.Context, now time.Time) error {
	if err := s.sweep(ctx, false, now); err != nil {
		return err
	}
	return s.sweep(ctx, true, now.Add(-Remembered))
}

func (s *Store) sweep(ctx context.Context, ended bool, cutoff time.Time) error {
	for {
		if due, err := anyDue(s.db.Read(ctx), ended, cutoff); err != nil || !due {
			return err
		}
		err := s.db.Write(ctx, sweepLock, func(tx *db.Tx) error {
			_, err := takeAway(tx, ended, selectStored+`WHERE ended = $1 AND expires <= $2 LIMIT $3`, bit(ended), cutoff.UnixMilli(), batchSize)
			return err
		})
		if err != nil {
			return err
		}
	}
}

func anyDue(r db.Reader, ended bool, cutoff time.Time) (due bool, err error) {
	err = r.QueryRow(`SELECT EXISTS (SELECT 1 FROM contexts WHERE ended = $1 AND expires <= $2)`, bit(ended), cutoff.UnixMilli()).Scan(&due)
	return due, err
}

// takeAway ends each row that query finds, or deletes it, and keeps the owners'
// counts. It goes row by row because SQLite answers (key) IN (query) from only
// a part of the key, scanning all of an owner's rows. The counts come last, as
// in End, or the two could deadlock.
func takeAway(tx *db.Tx, forget bool, query string, args ...any) (int, error) {
	type owner struct{ tenant, subject string }
	type stored struct {
		owner
		id      string
		session int
	}
	rows, err := db.Collect(tx.Reader, func(from db.Row) (r stored, err error) {
		err = from.Scan(&r.tenant, &r.subject, &r.id, &r.session)
		return r, err
	}, query, args...)
	if err != nil {
		return 0, err
	}
	released := map[owner]int{}
	for _, r := range rows {
		key := []any{[]byte(r.tenant), []byte(r.subject), r.id, r.session}
		ended, err := tx.Exec(retireRow, key...)
		if err == nil && forget {
			_, err = tx.Exec(deleteRow, key...)
		}
		if err != nil {
			return 0, err
		} else if ended > 0 && counted(r.id) {
			released[r.owner]++
		}
	}
	for o, contexts := range released {
		if err := release(tx, []any{[]byte(o.tenant), []byte(o.subject)}, contexts); err != nil {
			return 0, err
		}
	}
	return len(rows), nil
}

// EraseTenant deletes every context of a tenant, and all memory of their ids.
// It returns how many there were.
func (s *Store) EraseTenant(ctx context.Context, realm, tenant string) (erased int, err error) {
	defer s.Forget()
	key := []byte(identity.Owner{Realm: realm, Tenant: tenant}.TenantKey())
	for deleted := batchSize; deleted == batchSize; erased += deleted {
		err = s.db.Write(ctx, sweepLock, func(tx *db.Tx) (err error) {
			deleted, err = takeAway(tx, true, selectStored+`WHERE tenant = $1 LIMIT $2`, key, batchSize)
			return err
		})
		if err != nil {
			break
		}
	}
	return erased, err
}
