package contexts

import (
	"context"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
)

const (
	createPatience = time.Second
	// createLinger is the most that a pin is delayed so that others share its commit.
	createLinger = 2 * time.Millisecond
)

// creation is a new context's place in a batch.
type creation struct {
	Key
	scope            Scope
	created, expires int64
	body             string
	stored           bool
}

// Create is Update for a key under which Get has just found nothing, and first
// is what change made of that. It stores first without reading again, along with
// other callers' new contexts. If anything stands in the way, Update decides.
// The result may share first's values.
func (s *Store) Create(ctx context.Context, key Key, now time.Time, first *Record, change func(current *Record) (*Record, error)) (*Record, error) {
	encoded, err := encodeBody(first)
	if err != nil || ctx.Err() != nil || first.Shared || !counted(key.ID) || key.check() != nil {
		return s.Update(ctx, key, now, change)
	}
	c := &creation{Key: key, scope: first.Scope, created: now.UnixMilli(), expires: expiryMillis(first.Expires), body: string(encoded)}
	lane := "" // in SQLite all writes take turns
	if s.db.Shared() {
		lane = ownerLock(key.Owner)
	}
	err = s.creations.do(context.Background(), lane, c)
	if s.invalidate(key, false); err != nil {
		return nil, err
	} else if !c.stored {
		return s.Update(ctx, key, now, change)
	}
	saved := *first
	saved.Key = key
	saved.setTimes(c.created, c.expires)
	return &saved, nil
}

// createAll leaves out those whose id is taken or shared, and all of an owner who lacks room for them.
func (s *Store) createAll(lock string, all []*creation) error {
	if s.db.Shared() {
		return s.createOnServer(lock, all)
	}
	byOwner := map[identity.Owner][]*creation{}
	for _, c := range all {
		byOwner[c.Owner] = append(byOwner[c.Owner], c)
	}
	return s.db.Write(context.Background(), lock, func(tx *db.Tx) error {
		for owner, theirs := range byOwner {
			if err := s.createInFile(tx, owner, theirs); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) createInFile(tx *db.Tx, owner identity.Owner, all []*creation) error {
	// An id that is shared becomes NULL, which is ignored as a duplicate is. INSERT … SELECT would make a temporary table.
	const insert = `INSERT OR IGNORE INTO contexts VALUES ($1, $2,
		(SELECT $3 WHERE $4 OR NOT EXISTS (SELECT 1 FROM contexts WHERE tenant = $1 AND id = $3 AND shared = 1)), $4, $5, $6, $7, 0, 0, 0, $8)`
	if room, err := reserve(tx, owner, len(all), s.maxPerOwner.Load()); !room {
		return err
	}
	unused := 0
	for _, c := range all {
		inserted, err := tx.Exec(insert, c.args(string(c.scope), c.created, c.expires, c.body)...)
		if err != nil {
			return err
		} else if c.stored = inserted > 0; !c.stored {
			unused++
		}
	}
	if unused == 0 {
		return nil
	}
	return release(tx, ownerArgs(owner), unused)
}

// insertOwn stores and counts one owner's new contexts, and gives the places of
// those that it stored. Its revisions are as nextRevision's. The arrays are
// hidden from the planner, which would otherwise plan anew for each length.
const insertOwn = `
	WITH last AS (SELECT greatest((SELECT revision` + whereRevised + ` ORDER BY revision DESC LIMIT 1), $3) AS revision),
	added AS (
		INSERT INTO contexts SELECT $1, $2, id, session, scope, created, expires, 0, 0, last.revision + n, body
		FROM last, unnest((SELECT $5::TEXT[]), (SELECT $6::BIGINT[]), (SELECT $7::TEXT[]), (SELECT $8::BIGINT[]), (SELECT $9::BIGINT[]), (SELECT $10::TEXT[]))
			WITH ORDINALITY AS given (id, session, scope, created, expires, body, n)
		WHERE coalesce((SELECT live FROM context_owners WHERE tenant = $1 AND subject = $2), 0) <= $4
			AND (session = 1 OR (SELECT shared FROM contexts WHERE tenant = $1 AND id = given.id AND shared = 1) IS NULL)
		ON CONFLICT DO NOTHING RETURNING revision),
	counted AS (
		INSERT INTO context_owners SELECT $1, $2, count(*) FROM added HAVING count(*) > 0
		ON CONFLICT (tenant, subject) DO UPDATE SET live = context_owners.live + excluded.live)
	SELECT added.revision - last.revision - 1 FROM added, last`

func (s *Store) createOnServer(lock string, all []*creation) error {
	var ids, scopes, bodies []string
	var sessions, created, expires []int64
	for _, c := range all {
		ids, scopes, bodies = append(ids, c.ID), append(scopes, string(c.scope)), append(bodies, c.body)
		sessions, created, expires = append(sessions, int64(bit(c.Session))), append(created, c.created), append(expires, c.expires)
	}
	mostBefore := s.maxPerOwner.Load() - int64(len(all))
	args := ownerArgs(all[0].Owner, time.Now().UnixMicro(), mostBefore, ids, sessions, scopes, created, expires, bodies)
	return s.db.WriteOne(context.Background(), lock, insertOwn, args, func(row db.Row) error {
		var place int
		err := row.Scan(&place)
		all[place].stored = true
		return err
	})
}
