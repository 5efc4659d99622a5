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

	selectStored = `SELECT tenant, subject, id, session, ended FROM contexts `
	retireRow    = `UPDATE contexts SET ended = 1, body = ''` + whereKey
	deleteRow    = `DELETE FROM contexts` + whereKey
)

// Sweep deletes the values of expired contexts, and forgets those that have
// been over for seven days. No answer of the store depends on when it runs.
func (s *Store) Sweep(ctx context.Context, now time.Time) error {
	if err := s.sweep(ctx, retireRow, false, now); err != nil {
		return err
	}
	return s.sweep(ctx, deleteRow, true, now.Add(-Remembered))
}

func (s *Store) sweep(ctx context.Context, statement string, ended bool, cutoff time.Time) error {
	for {
		if due, err := anyDue(s.db.Read(ctx), ended, cutoff); err != nil || !due {
			return err
		}
		err := s.db.Write(ctx, "contexts", func(tx *db.Tx) error {
			_, err := takeAway(tx, statement, selectStored+`WHERE ended = $1 AND expires <= $2 LIMIT $3`, bit(ended), cutoff.UnixMilli(), batchSize)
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

// takeAway runs statement on each row that query finds, and keeps the owners'
// counts. It goes row by row because SQLite answers (key) IN (query) from only
// a part of the key, scanning all of an owner's rows.
func takeAway(tx *db.Tx, statement, query string, args ...any) (int, error) {
	type stored struct {
		tenant, subject, id string
		session             int
		ended               bool
	}
	rows, err := db.Collect(tx.Reader, func(from db.Row) (r stored, err error) {
		err = from.Scan(&r.tenant, &r.subject, &r.id, &r.session, &r.ended)
		return r, err
	}, query, args...)
	if err != nil {
		return 0, err
	}
	for _, r := range rows {
		owner := []any{[]byte(r.tenant), []byte(r.subject)}
		if _, err = tx.Exec(statement, append(owner, r.id, r.session)...); err == nil && !r.ended {
			err = release(tx, owner, r.id)
		}
		if err != nil {
			return 0, err
		}
	}
	return len(rows), nil
}

// EraseTenant deletes every context of a tenant, and all memory of their ids.
// It returns how many there were.
func (s *Store) EraseTenant(ctx context.Context, realm, tenant string) (erased int, err error) {
	defer s.dropCache()
	key := []byte(identity.Owner{Realm: realm, Tenant: tenant}.TenantKey())
	for deleted := batchSize; deleted == batchSize; erased += deleted {
		err = s.db.Write(ctx, "contexts", func(tx *db.Tx) (err error) {
			if deleted, err = takeAway(tx, deleteRow, selectStored+`WHERE tenant = $1 LIMIT $2`, key, batchSize); err != nil {
				return err
			}
			return s.countChange(tx)
		})
		if err != nil {
			break
		}
	}
	return erased, err
}
