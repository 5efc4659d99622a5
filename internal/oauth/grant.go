package oauth

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/wait"
)

const (
	codeLifetime     = 2 * time.Minute
	maxGrantsPerUser = 100
	// holdLimit frees a grant whose holder has died.
	holdLimit = 2 * providerTimeout
	holdPoll  = 25 * time.Millisecond

	deleteGrant = `DELETE FROM oauth_grants WHERE id = $1`
)

// errNoGrant stands for a login that is unknown, expired or revoked.
var errNoGrant = errors.New("the login has expired or was revoked")

// grant is one user's consent to one client, from its code to its last refresh.
type grant struct {
	// ID stands for the user in the log, since any claim may be sensitive.
	ID      string   `json:"id"`
	Request request  `json:"request"`
	Subject string   `json:"subject"`
	Tenant  string   `json:"tenant,omitempty"`
	Scopes  []string `json:"scopes,omitempty"`
	// Claims holds what the provider last said of the user.
	Claims  claims   `json:"claims,omitempty"`
	Session *session `json:"session"`
	// Turn counts the token answers so far.
	Turn    int       `json:"turn"`
	Expires time.Time `json:"expires"`
}

// ticket is sealed into a code or refresh token. It is good for one turn, so a
// genuine ticket of an earlier turn has been used before.
type ticket struct {
	Grant string `json:"g"`
	Turn  int    `json:"t"`
}

// addGrant stores a grant until its code expires. A user's least recently used
// grants make room.
func (s *Server) addGrant(ctx context.Context, g *grant) error {
	now := time.Now()
	g.Expires = now.Add(codeLifetime)
	return s.DB.Write(ctx, bulkLock, func(tx *db.Tx) error {
		_, err := tx.Exec(`DELETE FROM oauth_grants WHERE server = $1 AND subject = $2 AND id NOT IN
			(SELECT id FROM oauth_grants WHERE server = $1 AND subject = $2 ORDER BY used DESC LIMIT $3)`, s.key, digest(g.Subject), maxGrantsPerUser-1)
		if err == nil {
			_, err = tx.Exec(`INSERT INTO oauth_grants VALUES ($1, $2, $3, $4, $5, $6, 0, $7)`,
				g.ID, s.key, digest(g.Subject), s.tenantOf(g), now.UnixMilli(), g.Expires.UnixMilli(), s.seal(sealedGrant, g.ID, g))
		}
		return err
	})
}

func (s *Server) readGrant(ctx context.Context, id string) (g *grant, err error) {
	var sealed string
	err = s.DB.Read(ctx).QueryRow(`SELECT data FROM oauth_grants WHERE id = $1 AND server = $2 AND expires > $3`, id, s.key, time.Now().UnixMilli()).Scan(&sealed)
	if errors.Is(err, sql.ErrNoRows) || err == nil && !s.open(sealedGrant, id, sealed, &g) {
		err = errNoGrant
	}
	return g, err
}

// changeGrant gives change the grant to itself, among all replicas, since a
// provider's refresh token may be good only once. The grant is stored even if
// change fails, and revoked if that error is an ending.
func (s *Server) changeGrant(ctx context.Context, id string, change func(*grant) error) error {
	until, err := s.hold(ctx, id)
	if err != nil {
		return err
	}
	g, err := s.readGrant(context.WithoutCancel(ctx), id)
	if err != nil {
		return err
	}
	outcome := change(g)
	if ends(outcome) {
		s.Log.InfoContext(ctx, "login ended", "login", g.ID, "client", g.Request.ClientName, "cause", outcome.Error())
		return cmp.Or(s.revoke(ctx, id), outcome)
	}
	stored, err := s.exec(ctx, `UPDATE oauth_grants SET data = $3, expires = $4, used = $5, tenant = $6, held_until = 0 WHERE id = $1 AND held_until = $2`,
		id, until, s.seal(sealedGrant, id, g), g.Expires.UnixMilli(), time.Now().UnixMilli(), s.tenantOf(g))
	if err == nil && !stored {
		err = errNoGrant
	}
	return cmp.Or(err, outcome)
}

// ends reports whether an error is the end of a grant.
func ends(err error) bool {
	return errors.Is(err, errLoginEnded) || errors.Is(err, errNotAllowed) || errors.Is(err, errReplayed)
}

func (s *Server) hold(ctx context.Context, id string) (until int64, err error) {
	for {
		if _, err := s.readGrant(ctx, id); err != nil {
			return 0, err
		}
		now := time.Now()
		until = now.Add(holdLimit).UnixMilli()
		if held, err := s.exec(ctx, `UPDATE oauth_grants SET held_until = $2 WHERE id = $1 AND held_until < $3`, id, until, now.UnixMilli()); held || err != nil {
			return until, err
		}
		if err := wait.For(ctx, holdPoll); err != nil {
			return 0, err
		}
	}
}

func (s *Server) revoke(ctx context.Context, id string) error {
	_, err := s.exec(ctx, deleteGrant, id)
	if s.standing.Invalidate(id); err == nil {
		s.DB.AwaitReplicas(recheckAfter)
	}
	return err
}
