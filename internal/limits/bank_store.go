package limits

import (
	"context"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
)

// Times are the database's, so the replicas' clocks need not agree. The slots of
// a replica that stops renewing them count for ten seconds more.
var _ = db.DeclareShared("limits", `
CREATE TABLE replica_rates (name TEXT PRIMARY KEY, used FLOAT8 NOT NULL, counted TIMESTAMPTZ NOT NULL, refilled TIMESTAMPTZ NOT NULL);
CREATE TABLE replica_slots (name TEXT, replica TEXT, slots INTEGER NOT NULL, PRIMARY KEY (name, replica));
CREATE TABLE replica_renewals (replica TEXT PRIMARY KEY, renewed TIMESTAMPTZ NOT NULL)`)

const renew = `INSERT INTO replica_renewals VALUES ($1, now()) ON CONFLICT (replica) DO UPDATE SET renewed = now()`

// write does not wait for the disk: a crash of the database forgives at most the
// calls of its last moments.
func (b *Bank) write(ctx context.Context, name string, fn func(*db.Tx) error) error {
	return b.DB.Write(ctx, "limit "+name, func(tx *db.Tx) error {
		if _, err := tx.Exec(`SET LOCAL synchronous_commit = off`); err != nil {
			return err
		}
		return fn(tx)
	})
}

// draw takes up to want calls from a rate's bucket, or gives them back if it is
// negative. It also returns what the bucket then holds.
func (b *Bank) draw(ctx context.Context, name string, limit *Limit, want int) (got int, left float64, err error) {
	perSecond, burst := float64(limit.Rate.perSecond()), float64(limit.Burst)
	err = b.write(ctx, name, func(tx *db.Tx) error {
		var used float64
		var now time.Time
		err := tx.QueryRow(`SELECT greatest(0, max(used - extract(epoch FROM statement_timestamp() - counted)::float8 * $2)), statement_timestamp()
			FROM replica_rates WHERE name = $1`, name, perSecond).Scan(&used, &now)
		if err != nil {
			return err
		}
		used = min(used, burst) // the limit may have been lowered
		got = min(want, int(burst-used))
		used = max(0, used+float64(got))
		if left = burst - used; got == 0 && left > 0 {
			return nil
		}
		_, err = tx.Exec(`INSERT INTO replica_rates VALUES ($1, $2, $3::timestamptz, $3::timestamptz + make_interval(secs => $4))
			ON CONFLICT (name) DO UPDATE SET used = $2, counted = $3, refilled = excluded.refilled`, name, used, now, used/perSecond)
		return err
	})
	return got, left, err
}

// occupy sets this replica's slots of a concurrency limit to as many as it wants
// and the others leave, but to no fewer than it is using.
func (b *Bank) occupy(ctx context.Context, name string, limit, using, want int) (slots int, err error) {
	err = b.write(ctx, name, func(tx *db.Tx) error {
		if want == 0 {
			_, err := tx.Exec(`DELETE FROM replica_slots WHERE name = $1 AND replica = $2`, name, b.Replica)
			return err
		}
		return tx.QueryRow(`WITH known AS (INSERT INTO replica_renewals SELECT $2, now() WHERE NOT EXISTS (SELECT FROM replica_renewals WHERE replica = $2) ON CONFLICT DO NOTHING)
			INSERT INTO replica_slots SELECT $1, $2, greatest($4::bigint, least($5::bigint, $3::bigint - coalesce(sum(slots), 0)::bigint))
			FROM replica_slots JOIN replica_renewals USING (replica) WHERE name = $1 AND replica <> $2 AND renewed > now() - interval '10 seconds'
			ON CONFLICT (name, replica) DO UPDATE SET slots = excluded.slots RETURNING slots`, name, b.Replica, limit, using, want).Scan(&slots)
	})
	return slots, err
}

func (b *Bank) renewSlots(ctx context.Context) error {
	return b.write(ctx, b.Replica, func(tx *db.Tx) error {
		_, err := tx.Exec(renew, b.Replica)
		return err
	})
}

func (b *Bank) sweep(ctx context.Context) error {
	return b.write(ctx, "", func(tx *db.Tx) error {
		_, err := tx.Exec(`WITH rates AS (DELETE FROM replica_rates WHERE refilled < now()),
			gone AS (DELETE FROM replica_renewals WHERE renewed < now() - interval '1 hour' RETURNING replica)
			DELETE FROM replica_slots WHERE replica IN (SELECT replica FROM gone)`)
		return err
	})
}
