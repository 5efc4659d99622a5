// Package router is the gateway's front: it checks where a request comes
// from, authenticates it, hands it to a door, and writes the errors.
package router

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/internal/console"
	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/mcpdoor"
	"github.com/ctxgate/ctxgate/internal/oauth"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/replica"
	"github.com/ctxgate/ctxgate/internal/restdoor"
	"github.com/ctxgate/ctxgate/internal/signing"
	"github.com/ctxgate/ctxgate/internal/web"
	"github.com/ctxgate/ctxgate/policy"
)

// Options are what a router joins.
type Options struct {
	Gateway *gateway.Gateway
	Door    *mcpdoor.Door
	// Login is the OAuth proxy, or nil.
	Login    *oauth.Server
	ClientIP func(*http.Request) string
	// Resource is nil if no token is needed.
	Resource *identity.Resource
	// Stopping ends when streams that only wait should end.
	Stopping context.Context
	// Ready says why the gateway should be sent no requests, if there is a reason.
	Ready func() error
	// Link is nil unless there may be other replicas.
	Link *replica.Link
}

// Router serves one configuration's paths.
type Router struct {
	Options
	path    string
	origins *origins
	mcp     http.Handler
	mux     *http.ServeMux
}

// door answers an authenticated request, or returns an error having written nothing.
type door func(http.ResponseWriter, *http.Request, *identity.Credential) error

// New makes a router.
func New(options Options) *Router {
	settings := options.Gateway.Config
	rt := &Router{Options: options, path: settings.Path, origins: newOrigins(settings), mux: http.NewServeMux()}
	rt.mcp = rt.guard(rt.mcpDoor("", false))
	for _, subpath := range []string{mcpdoor.SubpathSSE, mcpdoor.SubpathMessages} {
		rt.mux.Handle(rt.path+subpath, rt.guard(rt.mcpDoor(subpath, false)))
	}
	rt.mux.Handle(rt.path+"/{$}", rt.mcp)
	for _, endpoint := range slices.Concat(restdoor.Endpoints, console.Endpoints) {
		rt.mux.Handle(endpoint.Method+" "+rt.path+endpoint.Path, rt.rest(endpoint.Serve))
	}
	for _, page := range console.PagePaths { // they hold no data
		rt.mux.Handle("GET "+rt.path+page, rt.public(http.HandlerFunc(console.ServePage)))
	}
	rt.mux.Handle("GET "+rt.path+signing.Path, rt.public(rt.Gateway.Signing))
	rt.mux.Handle("GET "+rt.path+HealthPath, probe(func() error { return nil }))
	rt.mux.Handle("GET "+rt.path+ReadyPath, probe(rt.Ready))
	rt.mux.Handle("/", rt.guard(rt.noEndpoint))
	if rt.Resource != nil {
		rt.mux.Handle(rt.Resource.MetadataPath(), rt.public(rt.Resource))
	}
	return rt
}

// Serves reports whether a path is the gateway's.
func (rt *Router) Serves(path string) bool {
	below, found := strings.CutPrefix(path, rt.path)
	return found && (below == "" || below[0] == '/') || rt.Resource != nil && path == rt.Resource.MetadataPath() || rt.isLogin(path)
}

func (rt *Router) isLogin(path string) bool { return rt.Login != nil && rt.Login.Serves(path) }

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rt.Gateway.Hold() // also while the body arrives
	defer rt.Gateway.Release()
	if r.URL.Path == rt.path {
		rt.mcp.ServeHTTP(w, r)
	} else if rt.isLogin(r.URL.Path) { // it bounds its own endpoints
		rt.Login.ServeHTTP(w, r)
	} else {
		rt.mux.ServeHTTP(w, r)
	}
}

// guard puts the checks that every door shares before one.
func (rt *Router) guard(serve door) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answered, err := rt.origins.check(w, r)
		if err == nil && !answered {
			var credential *identity.Credential
			if credential, err = rt.authenticate(r); err == nil {
				defer rt.claim(&web.Direct, r, credential).Release()
				err = serve(w, r, credential)
			}
		}
		if err != nil {
			rt.refuse(w, r, err)
		}
	})
}

// claim makes a large body wait for room. The tenants are the credential's, since
// the body that may choose among them has not been read.
func (rt *Router) claim(room *web.Room, r *http.Request, credential *identity.Credential) *web.Claim {
	if !web.NeedsRoom(r) {
		return nil
	}
	tenants := rt.Gateway.Policy.Tenants(policy.Caller{Claims: credential.Claims, Fields: credential.Fields})
	return room.Claim(r, web.Caller{Realm: credential.Realm, Tenant: strings.Join(tenants, "\n"), Subject: credential.Subject})
}

// authenticate bounds an address's failures. A good credential is never held up by them.
func (rt *Router) authenticate(r *http.Request) (*identity.Credential, error) {
	credential, err := rt.Gateway.Authenticator.Authenticate(r)
	if fault.Is(err, fault.Unauthenticated) {
		err = cmp.Or(rt.Gateway.Limiter.Address(r.Context(), "login", rt.ClientIP(r)), err)
	}
	return credential, err
}

// public bounds an endpoint that needs no login.
func (rt *Router) public(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := rt.Gateway.Limiter.Address(r.Context(), "public", rt.ClientIP(r)); err != nil {
			rt.refuse(w, r, err)
		} else {
			handler.ServeHTTP(w, r)
		}
	})
}

func (rt *Router) rest(serve restdoor.Handler) http.Handler {
	return rt.guard(func(w http.ResponseWriter, r *http.Request, credential *identity.Credential) error {
		return serve(rt.Gateway, w, r, credential)
	})
}

func (rt *Router) mcpDoor(subpath string, forwarded bool) door {
	return func(w http.ResponseWriter, r *http.Request, credential *identity.Credential) error {
		stopping := rt.Stopping
		if r.Method == http.MethodGet && !credential.Expires.IsZero() { // a stream must not outlive its token
			var release context.CancelFunc
			stopping, release = context.WithDeadline(stopping, credential.Expires)
			defer release()
		}
		return rt.Door.Serve(mcpdoor.Exchange{
			Writer: w, Request: r, Subpath: subpath, Credential: credential,
			Pipeline: rt.Gateway, MaxBody: rt.Gateway.Config.MaxBody, Stopping: stopping.Done(),
			Link: rt.Link, Forwarded: forwarded, Leaving: forwarded && rt.Link.Leaving(),
		})
	}
}

func (rt *Router) noEndpoint(w http.ResponseWriter, r *http.Request, _ *identity.Credential) error {
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, func(method string) bool {
		_, pattern := rt.mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host})
		return pattern == "/"
	})
	if len(allowed) == 0 {
		return fault.New(fault.NotFound, "there is no such endpoint; MCP is at %s, and skills at %[1]s/tools/NAME", rt.path)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fault.New(fault.MethodNotAllowed, "use %s here", strings.Join(allowed, " or "))
}

// refuse writes an error. Each has a context id, even if no call began.
func (rt *Router) refuse(w http.ResponseWriter, r *http.Request, err error) {
	public, header := fault.From(err), w.Header()
	if public.ContextID == "" {
		public.ContextID = cmp.Or(header.Get(mcp.HeaderContextID), r.Header.Get(mcp.HeaderContextID))
		if !contexts.ValidID(public.ContextID) {
			public.ContextID = contexts.NewID(time.Now())
		}
		if header[mcp.HeaderContextID] == nil { // no call began
			rt.Gateway.Metrics.Refused(public.Code)
		}
		level := slog.LevelDebug
		if public.Code.Status() >= http.StatusInternalServerError {
			level = slog.LevelWarn
		}
		rt.Gateway.Log.Log(r.Context(), level, "request refused", "context_id", public.ContextID, "error", string(public.Code), "cause", public.Error())
	}
	header.Set(mcp.HeaderContextID, public.ContextID)
	if challenge := rt.Resource.Challenge(r, public); challenge != "" {
		header.Set("WWW-Authenticate", challenge)
	}
	if public.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(public.RetryAfter.Seconds()))))
	}
	if public.Code == fault.TooLarge && r.ProtoMajor == 1 && r.ContentLength > rt.Gateway.Config.MaxBody {
		header.Set("Connection", "close") // or the server waits for more of the body before it answers
	}
	web.WriteNode(w, public.Code.Status(), rawjson.From(public))
}
