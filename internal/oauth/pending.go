package oauth

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
)

const (
	// flowLifetime is how long a user has for each step of a login.
	flowLifetime = 10 * time.Minute

	maxPending          = 50_000
	maxPendingPerSite   = 2000
	maxPendingPerSource = 500
)

// errNoFlow stands for a login that is unknown, expired or past this step.
var errNoFlow = errors.New("no such login")

// pending stores logins under way, of one kind.
type pending[T any] struct {
	*Server
	purpose string
}

// add stores a login for flowLifetime, and sweeps what has expired. Anyone can
// cause it, so the counting is done outside the write lock.
func (p pending[T]) add(r *http.Request, id string, value *T) error {
	from, source := p.siteOf(r), p.source(r)
	from.adding.Lock()
	defer from.adding.Unlock()
	now := time.Now()
	crowd, err := p.findRoom(r.Context(), from.name, source, now)
	if err != nil {
		return err
	}
	sealed := p.seal(p.purpose, p.key+id, value)
	return p.DB.Write(r.Context(), bulkLock, func(tx *db.Tx) error {
		err := sweep(tx, now)
		if err == nil && crowd.logins > 0 {
			err = crowd.thin(tx)
		}
		if err == nil {
			_, err = tx.Exec(`INSERT INTO oauth_flows VALUES ($1, $2, $3, $4, $5)`, id, from.name, source, now.Add(flowLifetime).UnixMilli(), sealed)
		}
		return err
	})
}

// crowd is the site that has the most logins under way.
type crowd struct {
	site   string
	logins int
}

// findRoom refuses a caller that has its share. If all callers together have
// filled the table, it names the crowd that must give way.
func (s *Server) findRoom(ctx context.Context, site, source string, now time.Time) (largest crowd, err error) {
	var ofSite, ofSource, all int
	read := s.DB.Read(ctx)
	err = read.QueryRow(`SELECT COUNT(*), COUNT(*) FILTER (WHERE source = $1) FROM oauth_flows WHERE site = $2 AND expires > $3`,
		source, site, now.UnixMilli()).Scan(&ofSite, &ofSource)
	if err != nil {
		return largest, err
	} else if ofSite >= maxPendingPerSite || ofSource >= maxPendingPerSource {
		return largest, errBusy
	}
	err = read.QueryRow(`SELECT COUNT(*) FROM oauth_flows WHERE expires > $1`, now.UnixMilli()).Scan(&all)
	if err == nil && all >= maxPending { // ties fall at random, or callers at once would all count on the same room
		err = read.QueryRow(`SELECT site, COUNT(*) FILTER (WHERE expires > $1) AS logins FROM oauth_flows GROUP BY site ORDER BY logins DESC, random() LIMIT 1`,
			now.UnixMilli()).Scan(&largest.site, &largest.logins)
	}
	return largest, err
}

// thin drops the crowd's oldest tenth, so that the search for it is rare.
func (c crowd) thin(tx *db.Tx) error {
	_, err := tx.Exec(`DELETE FROM oauth_flows WHERE id IN (SELECT id FROM oauth_flows WHERE site = $1 ORDER BY expires LIMIT $2)`, c.site, max(c.logins/10, 1))
	return err
}

func (p pending[T]) get(ctx context.Context, id string) (*T, error) {
	value, _, err := p.read(ctx, id)
	return value, err
}

func (p pending[T]) read(ctx context.Context, id string) (value *T, sealed string, err error) {
	if !isDigest(id) {
		return nil, "", errNoFlow
	}
	err = p.DB.Read(ctx).QueryRow(`SELECT data FROM oauth_flows WHERE id = $1 AND expires > $2`, id, time.Now().UnixMilli()).Scan(&sealed)
	if errors.Is(err, sql.ErrNoRows) || err == nil && !p.open(p.purpose, p.key+id, sealed, &value) {
		err = errNoFlow
	}
	return value, sealed, err
}

// update stores what change makes of a login, unless change fails. Of two
// updates at once, one fails with errNoFlow.
func (p pending[T]) update(ctx context.Context, id string, change func(*T) error) (*T, error) {
	value, sealed, err := p.read(ctx, id)
	if err == nil {
		err = change(value)
	}
	if err != nil {
		return nil, err
	}
	return value, found(p.exec(ctx, `UPDATE oauth_flows SET data = $3, expires = $4 WHERE id = $1 AND data = $2`,
		id, sealed, p.seal(p.purpose, p.key+id, value), time.Now().Add(flowLifetime).UnixMilli()))
}

// remove succeeds once for each login.
func (p pending[T]) remove(ctx context.Context, id string) error {
	return found(p.exec(ctx, `DELETE FROM oauth_flows WHERE id = $1`, id))
}

func found(changed bool, err error) error {
	if err == nil && !changed {
		return errNoFlow
	}
	return err
}
