package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/policy"
)

// maxHostServices bounds one tenant's distinct MCP endpoints on registrable
// hosts, each of which has connections of its own.
const maxHostServices = 100

var (
	errProcess        = forbidden("a registration cannot start a process")
	errNotRegistrable = forbidden("a registration may point only at an upstream or host that the operator marked `registrable`")
)

// destination finds the service that a registration points at, and sets the
// definition's path to match. It is nil for one that points nowhere.
func (r *registry) destination(tenantKey string, d *skill.Definition) (*Service, error) {
	name, kind := d.Upstream, ""
	if d.Capability != nil {
		name, kind = d.Capability.Endpoint, strings.ToLower(d.Capability.Protocol)
		if kind == config.KindStdio {
			return nil, errProcess
		}
		if strings.Contains(name, "://") {
			return r.atAddress(tenantKey, d, kind)
		}
		if name == "" {
			return nil, errors.New("capability.endpoint is a URL or the name of an upstream")
		}
	}
	if name == "" {
		return nil, nil
	}
	return registrable(r.catalog.Service(name))
}

func registrable(service *Service) (*Service, error) {
	if service == nil || !service.Registrable {
		return nil, errNotRegistrable
	} else if service.Kind == config.KindStdio {
		return nil, errProcess
	}
	return service, nil
}

func (r *registry) atAddress(tenantKey string, d *skill.Definition, kind string) (*Service, error) {
	scheme, rest, _ := strings.Cut(d.Capability.Endpoint, "://")
	host, path, _ := strings.Cut(rest, "/")
	origin := originOf(&url.URL{Scheme: scheme, Host: host})
	// An upstream's address is the upstream's, whatever is said of its host.
	var nearest *Service
	configured := false
	for _, service := range r.catalog.Services {
		if address := service.Options.URL; address != nil && originOf(address) == origin {
			configured = true
			base := strings.TrimSuffix(address.EscapedPath(), "/")
			below, found := strings.CutPrefix("/"+path, base)
			if found && (below == "" || below[0] == '/') && (nearest == nil || len(below) < len(d.Path)) {
				nearest, d.Path = service, below
			}
		}
	}
	if configured {
		return registrable(nearest)
	}
	allowed := slices.ContainsFunc(r.catalog.Hosts, func(host string) bool {
		address, err := url.Parse(host)
		return err == nil && originOf(address) == origin
	})
	if !allowed {
		return nil, errNotRegistrable
	}
	// No configured upstream can have this name, so no sealed task id can lead to one.
	settings := config.Upstream{Name: origin, Kind: kind, URL: origin + "/" + path}
	switch cmp.Or(kind, config.KindHTTP) {
	case config.KindHTTP, "https":
		settings.Kind, settings.URL, d.Path = config.KindHTTP, origin, "/"+path
		tenantKey = Everyone // one pool of connections serves all
	case config.KindMCP, config.KindSSE, config.KindWebSocket:
	default:
		return nil, fmt.Errorf("the protocol %.40q is not known; use http, mcp, sse or websocket", kind)
	}
	if r.catalog.Policy.MultiTenant() {
		settings.Tenancy = policy.TenancyContext
	}
	return r.hosts.service(tenantKey, settings, r.catalog.Dial)
}

// originOf spells a scheme, host and port one way.
func originOf(address *url.URL) string {
	scheme := strings.Replace(strings.ToLower(address.Scheme), "ws", "http", 1)
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[scheme]
	return scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
}

// hosts holds the services made for registrable hosts, while skills use them.
type hosts struct {
	mu       sync.Mutex
	services map[string]map[hostKey]weak.Pointer[Service] // by tenant key
}

type hostKey struct{ kind, url string }

func (h *hosts) service(tenantKey string, settings config.Upstream, dial func(config.Upstream) (*Service, error)) (*Service, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key, own := hostKey{settings.Kind, settings.URL}, h.services[tenantKey]
	if service := own[key].Value(); service != nil {
		return service, nil
	}
	maps.DeleteFunc(own, func(_ hostKey, service weak.Pointer[Service]) bool { return service.Value() == nil })
	if len(own) >= maxHostServices && settings.Kind != config.KindHTTP {
		return nil, fmt.Errorf("a tenant's registrations may point at %d distinct MCP endpoints; delete some", maxHostServices)
	}
	service, err := dial(settings)
	if err != nil {
		return nil, err
	}
	if own == nil {
		own = map[hostKey]weak.Pointer[Service]{}
		h.services[tenantKey] = own
	}
	own[key] = weak.Make(service)
	if service.Client != nil {
		runtime.AddCleanup(service, func(client upstream.Upstream) { go closeClient(client) }, service.Client)
	}
	return service, nil
}

func closeClient(client upstream.Upstream) {
	if closer, ok := client.(io.Closer); ok {
		_ = closer.Close() // nothing is left to tell
	}
}

func (h *hosts) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, own := range h.services {
		for _, pointer := range own {
			if service := pointer.Value(); service != nil {
				closeClient(service.Client)
			}
		}
	}
}
