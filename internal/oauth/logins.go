package oauth

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/seal"
)

// Login is what an operator may know of a grant.
type Login struct {
	ID      string    `json:"id"`
	Subject string    `json:"subject"`
	Email   string    `json:"email,omitempty"`
	Tenant  string    `json:"tenant,omitempty"`
	Client  string    `json:"client"`
	Expires time.Time `json:"expires"`
}

// Is reports whether name is the login's id, or its user's subject or email address.
func (l Login) Is(name string) bool {
	return name != "" && (name == l.ID || name == l.Subject || strings.EqualFold(name, l.Email))
}

// Logins lists the live logins in a database, least recently refreshed first.
func Logins(ctx context.Context, database *db.DB) ([]Login, error) {
	key, err := database.SealKey(ctx)
	if err != nil {
		return nil, err
	}
	sealer := seal.New(key)
	logins, err := db.Collect(database.Read(ctx), func(row db.Row) (Login, error) {
		var id, sealed string
		var g grant
		err := row.Scan(&id, &sealed)
		if payload, genuine := sealer.Open(sealedGrant, id, sealed); genuine {
			err = json.Unmarshal(payload, &g)
		}
		return Login{g.ID, g.Subject, g.Claims.text("email"), g.Tenant, g.Request.ClientName, g.Expires.UTC()}, err
	}, `SELECT id, data FROM oauth_grants WHERE expires > $1 ORDER BY used, id`, time.Now().UnixMilli())
	return slices.DeleteFunc(logins, func(l Login) bool { return l.ID == "" }), err // one that does not open grants nothing
}

// RevokeLogins ends logins, with their codes and tokens.
func RevokeLogins(ctx context.Context, database *db.DB, logins []Login) error {
	defer database.AwaitReplicas(recheckAfter)
	return database.Write(ctx, bulkLock, func(tx *db.Tx) error {
		for _, login := range logins {
			if _, err := tx.Exec(deleteGrant, login.ID); err != nil {
				return err
			}
		}
		return nil
	})
}
