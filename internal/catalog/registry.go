package catalog

import (
	"context"
	"sync"
	"time"
	"weak"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/maypok86/otter/v2"

	"github.com/ctxgate/ctxgate/internal/skill"
)

const (
	// recheckEvery is how soon a command's change to registrations shows, and
	// how soon streams hear of another replica's.
	recheckEvery = time.Second
	// maxLoadedTenants bounds the tenants whose registrations are in memory.
	maxLoadedTenants = 20_000
)

// registry turns stored registrations into shelves.
type registry struct {
	catalog  *Catalog
	store    *Registrations
	tenants  *otter.Cache[string, *registered]
	hosts    hosts
	unfollow func()
	// endpoints are the operator's HTTP skills, by host.
	endpoints func() map[string][]endpoint
}

// registered is one tenant's shelf, or everyone's.
type registered struct {
	// writing is held from a change's commit until the shelf has it, so that
	// the shelf is never loaded afresh for a change of this process's.
	writing sync.Mutex
	mu      sync.Mutex // covers the rest, and is held while the shelf is loaded
	shelf   *shelf
	version int64
	checked time.Time
	// listed is the shared shelf that skills which stand for a listed tool were
	// made from. It is nil if there are none.
	listed *shelf
}

func newRegistry(c *Catalog, store *Registrations) *registry {
	return &registry{
		catalog: c, store: store, endpoints: sync.OnceValue(c.endpoints),
		unfollow: store.follow(func(tenantKey string) { c.watchers.tell(tenantKey, skill.Tool) }),
		hosts:    hosts{services: map[string]map[hostKey]weak.Pointer[Service]{}},
		tenants: otter.Must(&otter.Options[string, *registered]{
			MaximumSize:      maxLoadedTenants,
			ExpiryCalculator: otter.ExpiryAccessing[string, *registered](time.Hour),
		}),
	}
}

func (r *registry) close() {
	r.unfollow()
	r.hosts.close()
}

func (r *registry) tenant(tenantKey string) *registered {
	if tenant, loaded := r.tenants.GetIfPresent(tenantKey); loaded {
		return tenant
	}
	tenant, _ := r.tenants.ComputeIfAbsent(tenantKey, func() (*registered, bool) { return &registered{}, false })
	return tenant
}

// shelves returns the administrators' registrations and then the tenant's.
func (r *registry) shelves(ctx context.Context, tenantKey string) ([]*shelf, error) {
	general, err := r.shelf(ctx, Everyone)
	if err != nil {
		return nil, err
	}
	own, err := r.shelf(ctx, tenantKey)
	return []*shelf{general, own}, err
}

func (r *registry) shelf(ctx context.Context, tenantKey string) (*shelf, error) {
	tenant, arrived := r.tenant(tenantKey), time.Now()
	tenant.mu.Lock()
	defer tenant.mu.Unlock()
	shared := r.catalog.shared.Load()
	current := tenant.shelf != nil && (tenant.listed == nil || tenant.listed == shared)
	if current && r.store.isRecent(tenant.checked, arrived) {
		return tenant.shelf, nil
	}
	if tenant.writing.TryLock() {
		defer tenant.writing.Unlock()
	} else if current && !tenant.checked.IsZero() && !r.store.db.Shared() { // the writer will notice any other change
		return tenant.shelf, nil
	}
	asked := time.Now()
	version, err := r.store.version(ctx, tenantKey)
	if err == nil && (!current || version != tenant.version) {
		err = r.load(ctx, tenantKey, tenant, shared)
	}
	if err != nil {
		return nil, err
	}
	tenant.version, tenant.checked = version, asked
	return tenant.shelf, nil
}

// load leaves out the registrations that today's configuration does not allow.
// They stay stored.
func (r *registry) load(ctx context.Context, tenantKey string, tenant *registered, shared *shelf) error {
	definitions, err := r.store.Export(ctx, tenantKey)
	if err != nil {
		return err
	}
	var skills []*Skill
	tenant.listed = nil
	for _, stored := range definitions {
		d, err := parseRegistration(stored)
		var s *Skill
		if err == nil {
			s, err = r.skill(tenantKey, d, shared)
		}
		if err == nil && r.catalog.reserves(d.ID) {
			err = errTaken(d.ID)
		}
		if err != nil || s.source != nil {
			tenant.listed = shared
		}
		if err != nil {
			r.catalog.warnOnce("a registration is withheld", &Skill{Kind: skill.Tool, Remote: d.ID}, err)
			continue
		}
		skills = append(skills, s)
	}
	tenant.shelf = newShelf(skills)
	return nil
}

// put stores one change and applies it to the loaded shelf. Shared is the shelf that s was made from.
func (r *registry) put(ctx context.Context, tenantKey, id string, definition jsontext.Value, s *Skill, shared *shelf) error {
	tenant := r.tenant(tenantKey)
	tenant.writing.Lock()
	defer tenant.writing.Unlock()
	version, err := r.store.put(ctx, tenantKey, id, definition)
	if err != nil {
		return err
	}
	tenant = r.tenant(tenantKey) // it may have been evicted and loaded again
	tenant.mu.Lock()
	if s != nil && s.source != nil && tenant.listed == nil {
		tenant.listed = shared
	}
	if tenant.shelf != nil && tenant.version == version-1 && (s == nil || s.source == nil || tenant.listed == shared) {
		tenant.shelf.put(id, s)
		tenant.version = version
	} else {
		tenant.checked = time.Time{}
	}
	tenant.mu.Unlock()
	r.catalog.watchers.tell(tenantKey, skill.Tool)
	return nil
}
