package tenantdata

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/oauth"
	"github.com/ctxgate/ctxgate/policy"
)

// lastCalls is how long a gateway goes on taking a revoked key or login, and
// as long again for the calls that it has taken to store what they do.
const lastCalls = 2 * apikeys.Freshness

// Erase revokes a tenant's API keys and logins, and removes all its data so that none of
// the bytes stay in the files. A part that fails does not hold up the others.
func (d Directory) Erase(ctx context.Context, t Tenant) error {
	var failures []error
	if !t.Shared { // every store of what a tenant's calls leave behind is erased here
		failures = append(failures, d.revokeKeys(ctx, t), oauth.EraseTenant(ctx, d.DB, t.Realm, t.Name))
		time.Sleep(lastCalls)
		failures = append(failures, d.eraseContexts(ctx, t), d.eraseLedger(ctx, t))
	}
	return errors.Join(append(failures, d.Index.Erase(ctx, t.Partition()), d.Registrations.Replace(ctx, t.key(), nil), d.DB.Scrub(ctx))...)
}

// revokeKeys leaves the keys that name no tenant, which may be the operator's own.
func (d Directory) revokeKeys(ctx context.Context, t Tenant) error {
	keys, err := d.APIKeys.List(ctx)
	for _, key := range keys {
		name := key.Fields[policy.TenantField]
		if key.Realm != "" {
			name = key.Realm + ":" + name
		}
		if name != "" && name == t.Name && key.Realm == t.Realm && key.Revoked.IsZero() {
			_, failed := d.APIKeys.Revoke(ctx, key.ID)
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (d Directory) eraseContexts(ctx context.Context, t Tenant) error {
	_, err := d.Contexts.EraseTenant(ctx, t.Realm, t.Name)
	return err
}

func (d Directory) eraseLedger(ctx context.Context, t Tenant) error {
	return d.withLedger(ctx, func(records *ledger.Store) error {
		_, err := records.Erase(ctx, t.Realm, t.Name)
		return err
	})
}

// withLedger does nothing if there is no ledger.
func (d Directory) withLedger(ctx context.Context, work func(*ledger.Store) error) error {
	records, err := ledger.OpenStore(ctx, d.Location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(work(records), records.Close())
}
