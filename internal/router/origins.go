package router

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/web"
)

// origins decides which web pages may call. It goes by the configuration and
// not by Host, which a page that rebinds its DNS name controls too.
type origins struct {
	cors  *cors.Cors // nil if none is configured
	hosts []string   // of the configured origins
	open  bool
}

func newOrigins(settings *config.Config) *origins {
	o := &origins{open: settings.Open()}
	for _, origin := range settings.CORS {
		_, host, _ := strings.Cut(origin, "://")
		o.hosts = append(o.hosts, strings.ToLower(host))
	}
	if len(settings.CORS) > 0 {
		o.cors = cors.New(cors.Options{
			AllowedOrigins: settings.CORS,
			AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodDelete},
			AllowedHeaders: []string{"*"}, // the Mcp-Param headers are named by tools
			ExposedHeaders: []string{mcp.HeaderContextID, mcp.HeaderContextMode, mcp.HeaderSession, mcp.HeaderVersion, "WWW-Authenticate", "Retry-After"},
			MaxAge:         600,
		})
	}
	return o
}

// check refuses a page that may not call, and answers a preflight.
func (o *origins) check(w http.ResponseWriter, r *http.Request) (answered bool, err error) {
	origin := r.Header["Origin"]
	switch {
	case origin == nil && o.open && o.rebound(r):
		return false, fault.New(fault.OriginForbidden, "with `auth none`, call the gateway on this machine as localhost, or list http://%.100s in `cors`", r.Host)
	case origin == nil:
		return false, nil
	case o.cors != nil && o.cors.OriginAllowed(r):
		o.cors.HandlerFunc(w, r)
		return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "", nil
	case isOwnPage(origin[0], r):
		return false, nil
	}
	return false, fault.New(fault.OriginForbidden, "the origin %.100q may not call this gateway; the operator can list it in `cors`", origin[0])
}

// isOwnPage reports whether an origin is the gateway's own in a way that DNS
// cannot fake: on loopback, or under a certificate for its name.
func isOwnPage(origin string, r *http.Request) bool {
	scheme, host, _ := strings.Cut(origin, "://")
	return host == r.Host && (isLocal(host) || scheme == "https")
}

// rebound reports whether a request came straight to a loopback address under
// another name. A page's GET to its own origin carries no Origin to check.
func (o *origins) rebound(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return r.Method == http.MethodGet && r.TLS == nil && local != nil && local.IP.IsLoopback() &&
		!isLocal(r.Host) && !slices.Contains(o.hosts, strings.ToLower(r.Host))
}

// isLocal also takes the addresses that stand for every interface, since people
// call a server by what it says that it listens on.
func isLocal(hostPort string) bool {
	address := &url.URL{Host: hostPort}
	ip, _ := netip.ParseAddr(address.Hostname())
	return web.IsLoopback(address) || ip.IsUnspecified()
}
