package catalog

import (
	"context"
	"maps"
	"sync"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/wait"
)

// follow calls changed within recheckEvery of another replica's change to a
// tenant's registrations, until it is stopped.
func (r *Registrations) follow(changed func(tenantKey string)) (stop func()) {
	if !r.db.Shared() {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var known versions
	known.update(r.db.Read(ctx))
	var following sync.WaitGroup
	following.Go(func() {
		wait.Every(ctx, recheckEvery, func() {
			for tenantKey, version := range known.update(r.db.Read(ctx)) {
				if own, _ := r.written.LoadAndDelete(tenantKey); own != version {
					changed(tenantKey)
				}
			}
		})
	})
	return func() { cancel(); following.Wait() }
}

// versions are all tenants' versions, as last read.
type versions struct {
	byTenant map[string]int64
	sum      string
}

// update returns those that have changed. If it cannot read them, a later call will.
func (v *versions) update(from db.Reader) (changed map[string]int64) {
	var sum string
	if from.QueryRow(`SELECT coalesce(sum(version), 0) FROM skill_tenants`).Scan(&sum) != nil || sum == v.sum {
		return nil
	}
	current := map[string]int64{}
	_, err := db.Collect(from, func(row db.Row) (tenantKey string, err error) {
		var version int64
		err = row.Scan(&tenantKey, &version)
		current[tenantKey] = version
		return tenantKey, err
	}, `SELECT tenant_key, version FROM skill_tenants`)
	if err != nil {
		return nil
	}
	changed = maps.Clone(current)
	for tenantKey, version := range v.byTenant {
		if changed[tenantKey] = current[tenantKey]; version == current[tenantKey] {
			delete(changed, tenantKey)
		}
	}
	v.byTenant, v.sum = current, sum
	return changed
}
