package catalog

import (
	"sync"

	"github.com/ctxgate/ctxgate/internal/skill"
)

// Everyone stands in for a tenant key where all tenants are meant, as by what
// administrators register. No key is empty.
const Everyone = ""

// watchers are the open subscriptions to list changes.
type watchers struct {
	mu  sync.Mutex
	all map[*watcher]struct{}
}

type watcher struct {
	tenantKey string
	changed   func(skill.Kind)
}

func (w *watchers) tell(tenantKey string, kind skill.Kind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for one := range w.all {
		if tenantKey == Everyone || tenantKey == one.tenantKey {
			one.changed(kind)
		}
	}
}

// Watch calls changed, which must not block, whenever a list of the tenant's
// may have changed, until stop is called.
func (c *Catalog) Watch(tenantKey string, changed func(skill.Kind)) (stop func()) {
	w, one := &c.watchers, &watcher{tenantKey, changed}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all == nil {
		w.all = map[*watcher]struct{}{}
	}
	w.all[one] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.all, one)
	}
}
