package oauth

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
)

// EraseTenant deletes a tenant's logins, with their claims and provider tokens.
// Outside the default realm its name is REALM:TENANT. A running gateway refuses
// their tokens within a second.
func EraseTenant(ctx context.Context, database *db.DB, realm, tenant string) error {
	defer database.AwaitReplicas(recheckAfter)
	return database.Write(ctx, bulkLock, func(tx *db.Tx) error {
		if _, err := tx.Exec(`DELETE FROM oauth_grants WHERE tenant = $1`, tenantKey(realm, tenant)); err != nil {
			return fmt.Errorf("erase the logins: %w", err)
		}
		return sweep(tx, time.Now()) // a login abandoned at the choice of tenant holds claims too
	})
}

// tenantOf is the key by which a grant is erased.
func (s *Server) tenantOf(g *grant) string {
	realm := identity.RealmKey(s.config.Realm)
	name, _ := identity.Realms{}.Tenant(realm, cmp.Or(g.Tenant, s.OnlyTenant)) // with no realms, none clashes
	return tenantKey(realm, name)
}

func tenantKey(realm, tenant string) string {
	return digest(identity.Owner{Realm: realm, Tenant: tenant}.TenantKey())
}
