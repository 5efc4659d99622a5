package replica

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/wait"
)

const (
	heartbeat = time.Second
	// shunTime is how long a replica that could not be reached is not tried again.
	shunTime = 2 * time.Second
)

var _ = db.DeclareShared("replicas", `CREATE TABLE replicas (id TEXT PRIMARY KEY, address TEXT NOT NULL, seen TIMESTAMPTZ NOT NULL)`)

// roster is who the replicas are. A silent one stays on it for an hour, since
// all fall silent while the database is away: only a failed dial says that one is gone.
type roster struct {
	db             *db.DB
	id, advertised string
	stop           context.CancelFunc
	beating        sync.WaitGroup

	mu        sync.Mutex // covers the rest
	addresses map[string]string
	shunned   map[string]time.Time // until when
	running   int
}

func enrol(ctx context.Context, database *db.DB, id, advertised string) (*roster, error) {
	r := &roster{db: database, id: id, advertised: advertised, shunned: map[string]time.Time{}}
	if err := r.beat(ctx); err != nil {
		return nil, err
	}
	ctx, r.stop = context.WithCancel(context.Background())
	r.beating.Go(func() { wait.Every(ctx, heartbeat, func() { _ = r.beat(ctx) }) }) // what was known stands
	return r, nil
}

func (r *roster) beat(ctx context.Context) error {
	err := r.db.Write(ctx, "replica "+r.id, func(tx *db.Tx) error {
		_, err := tx.Exec(`WITH swept AS (DELETE FROM replicas WHERE id <> $1 AND seen < now() - interval '1 hour')
			INSERT INTO replicas VALUES ($1, $2, now()) ON CONFLICT (id) DO UPDATE SET seen = now()`, r.id, r.advertised)
		return err
	})
	if err != nil {
		return err
	}
	addresses, running := map[string]string{}, 0
	_, err = db.Collect(r.db.Read(ctx), func(row db.Row) (heard bool, err error) {
		var id, address string
		if err = row.Scan(&id, &address, &heard); heard {
			running++
		}
		addresses[id] = address
		return heard, err
	}, `SELECT id, address, seen > now() - interval '10 seconds' FROM replicas`)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addresses, r.running = addresses, running
	maps.DeleteFunc(r.shunned, func(_ string, until time.Time) bool { return time.Now().After(until) })
	return nil
}

func (r *roster) leave() error {
	r.stop()
	r.beating.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), heartbeat)
	defer cancel()
	return r.db.Write(ctx, "replica "+r.id, func(tx *db.Tx) error {
		_, err := tx.Exec(`DELETE FROM replicas WHERE id = $1`, r.id)
		return err
	})
}

func (r *roster) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(1, r.running)
}

// address fails with ErrNotThere for a replica that has left or is shunned.
func (r *roster) address(ctx context.Context, id string) (address string, err error) {
	r.mu.Lock()
	address, shunned := r.addresses[id], time.Now().Before(r.shunned[id])
	r.mu.Unlock()
	if address == "" { // it may have joined since the last beat
		err = r.db.Read(ctx).QueryRow(`SELECT address FROM replicas WHERE id = $1`, id).Scan(&address)
	}
	if shunned || errors.Is(err, sql.ErrNoRows) {
		return "", ErrNotThere
	}
	return address, err
}

// shun notes that a replica could not be reached, and reports whether that is news.
func (r *roster) shun(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	news := time.Now().After(r.shunned[id])
	r.shunned[id] = time.Now().Add(shunTime)
	return news
}
