package contexts

import (
	"context"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
)

// The last condition lets the partial index be used.
const whereRevised = ` FROM contexts WHERE tenant = $1 AND subject = $2 AND revision > 0`

// nextRevision numbers a change under the owner's lock, so numbers are committed
// in order. They keep up with the clock, so that none comes again after an erasure.
func (s *Store) nextRevision(tx *db.Tx, owner identity.Owner) (int64, error) {
	if !s.db.Shared() {
		return 0, nil
	}
	last, err := lastRevision(tx.Reader, owner)
	return max(last+1, time.Now().UnixMicro()), err
}

func lastRevision(from db.Reader, owner identity.Owner) (last int64, err error) {
	err = from.QueryRow(`SELECT coalesce(max(revision), 0)`+whereRevised, ownerArgs(owner)...).Scan(&last)
	return last, err
}

// followReplicas notes in an index what any replica has changed since its last search.
func (s *Store) followReplicas(ctx context.Context, owner identity.Owner, index *ownerIndex) error {
	last, err := lastRevision(s.db.Read(ctx), owner)
	if err != nil || last == index.revision {
		return err
	}
	seen := index.revision
	if index.revision = last; !index.built {
		return nil
	}
	changed, err := db.Collect(s.db.Read(ctx), func(from db.Row) (key Key, err error) {
		key.Owner = owner
		err = from.Scan(&key.ID, &key.Session)
		return key, err
	}, `SELECT id, session`+whereRevised+` AND revision > $3 LIMIT $4`, ownerArgs(owner, seen, maxBacklog)...)
	index.built = len(changed) < maxBacklog && last > seen
	for _, key := range changed {
		index.backlog[key] = true // which no writer touches among replicas
	}
	return err
}
