package contexts

import (
	"cmp"
	"context"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
)

// readPatience keeps one slow query from holding up those behind it.
const readPatience = 2 * time.Millisecond

// Lookup is a key, and what Get makes of it.
type Lookup struct {
	Key    Key
	Record *Record
	Err    error
}

// Get returns the owner's record or, if there is none, the durable one that
// another subject of the tenant has shared under the id. It returns nil if
// there is neither, and fault.ContextExpired if the context is over.
func (s *Store) Get(ctx context.Context, key Key, now time.Time) (*Record, error) {
	found, err := s.layersOf(ctx, key, now)
	return found.get(key, now, err)
}

// GetBoth is Get for two keys, with one round trip to PostgreSQL.
func (s *Store) GetBoth(ctx context.Context, now time.Time, a, b *Lookup) {
	if !s.db.Shared() || !a.Key.storable() || !b.Key.storable() {
		a.Record, a.Err = s.Get(ctx, a.Key, now)
		b.Record, b.Err = s.Get(ctx, b.Key, now)
		return
	}
	reads := []*read{{key: a.Key}}
	if a.Key.Owner != b.Key.Owner || a.Key.ID != b.Key.ID {
		reads = append(reads, &read{key: b.Key})
	}
	err := s.reads.do(ctx, "", reads...)
	a.Record, a.Err = reads[0].get(a.Key, now, err)
	b.Record, b.Err = reads[len(reads)-1].get(b.Key, now, err)
}

// layersOf gives the layers under the key's id. Replicas cache nothing, since
// each must see at once what another has stored.
func (s *Store) layersOf(ctx context.Context, key Key, now time.Time) (*layers, error) {
	switch {
	case !key.storable():
		return &noLayers, nil
	case s.db.Shared():
		one := &read{key: key}
		return &one.layers, s.reads.do(ctx, "", one)
	}
	return s.cached(ctx, key, now)
}

func loadLayers(r db.Reader, key Key) (found layers, err error) {
	const query = selectRow + `WHERE tenant = $1 AND subject = $2 AND id = $3 UNION ALL ` +
		selectRow + `WHERE tenant = $1 AND id = $3 AND shared = 1 AND subject <> $2`
	if !key.storable() {
		return found, nil
	}
	err = r.Each(query, ownerArgs(key.Owner, key.ID), func(result db.Row) error {
		var stored storedRow
		err := result.Scan(stored.targets()...)
		if err == nil {
			found.add(key.Owner, &stored)
		}
		return cmp.Or(err, found.damage)
	})
	return found, err
}

// read is one id's place in a batch of look-ups on PostgreSQL.
type read struct {
	key Key
	layers
}

// selectLayers is loadLayers' query for many keys, with the key's place after each
// row. The arrays are hidden from the planner, which would otherwise plan anew for each length.
const selectLayers = `
	SELECT found.*, wanted.n - 1
	FROM unnest((SELECT $1::BYTEA[]), (SELECT $2::BYTEA[]), (SELECT $3::TEXT[])) WITH ORDINALITY AS wanted (t, s, i, n), LATERAL (
		` + selectRow + `WHERE tenant = t AND subject = s AND id = i UNION ALL
		` + selectRow + `WHERE tenant = t AND id = i AND shared = 1 AND subject <> s OFFSET 0
	) found`

func (s *Store) readAll(_ string, reads []*read) error {
	tenants, subjects, ids := make([][]byte, len(reads)), make([][]byte, len(reads)), make([]string, len(reads))
	for i, one := range reads {
		tenants[i], subjects[i], ids[i] = []byte(one.key.Owner.TenantKey()), []byte(one.key.Owner.Subject), one.key.ID
	}
	var place int
	var stored storedRow
	targets := append(stored.targets(), &place)
	return s.db.Read(context.Background()).Each(selectLayers, []any{tenants, subjects, ids}, func(result db.Row) error {
		err := result.Scan(targets...)
		if err == nil {
			reads[place].add(reads[place].key.Owner, &stored)
		}
		return err
	})
}
