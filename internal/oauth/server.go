// Package oauth is the OAuth proxy. To MCP clients and browser plugins it is
// the authorization server; to the real identity provider it is one client.
//
// A login goes through authorize.go or plugin.go (the user consents),
// callback.go (the provider names the user, and the operator's rules judge
// them) and token.go (the client gets the gateway's own tokens). All its state
// is sealed, in the database or in the tokens themselves.
package oauth

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/maypok86/otter/v2"
	"github.com/rs/cors"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/time/rate"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/signing"
)

const wellKnown = "/.well-known/oauth-authorization-server"

// The endpoints, below Config.Path.
const (
	pathRegister  = "/register"
	pathAuthorize = "/authorize"
	pathConsent   = "/consent"
	pathCallback  = "/callback"
	pathTenant    = "/tenant"
	pathToken     = "/token"
	pathRevoke    = "/revoke"
	pathStart     = "/start"
	pathConfirm   = "/confirm"
	pathCollect   = "/collect"
)

// Options are what the proxy needs of the gateway around it.
type Options struct {
	// Endpoint is the gateway's path, such as /mcp.
	Endpoint string
	// Claims lists the claims that `context` lines bind.
	Claims []string
	// Tenants lists the tenants that those claims permit. It is nil unless
	// tenant_id comes from a claim.
	Tenants func(claims map[string]jsontext.Value) []string
	// OnlyTenant is the tenant of every caller, if the configuration fixes one.
	OnlyTenant string
	// Origins lists the web pages that may call, as the cors option does.
	Origins []string
	// ClientIP gives the caller's address, if RemoteAddr may be a trusted proxy's.
	ClientIP func(*http.Request) string

	DB     *db.DB
	Sealer *seal.Sealer
	Keys   *signing.Keys
	Log    *slog.Logger
}

// Server serves the login endpoints and authenticates the tokens that they
// issue. It has nothing to close.
type Server struct {
	Options
	config *Config
	// base is the URL of Config.Path, and resource that of the endpoint.
	issuer, base, resource string
	// key names whose logins these are. Under another provider, realm or
	// address a stored login could mean another user, so it is not found.
	key string

	routes    map[string]http.Handler
	cors      *cors.Cors
	limiters  *otter.Cache[string, *rate.Limiter]
	sites     *otter.Cache[string, *site]
	provider  *provider
	documents *documents
	flows     pending[flow]
	plugins   pending[pluginLogin]
	reader    identity.ClaimReader
	tokens    *identity.TokenCache[struct{}]
	standing  *otter.Cache[string, time.Time] // when a grant was last seen to stand
}

var _ identity.Issuer = (*Server)(nil)

// New makes no request, so the gateway starts while
// the provider is down. The configuration's placeholders must be expanded.
func New(config Config, options Options) (*Server, error) {
	origin, err := config.origin()
	if err = cmp.Or(config.Validate(), err); err != nil {
		return nil, err
	}
	config.Path = cmp.Or(config.Path, DefaultPath)
	s := &Server{
		Options: options, config: &config,
		issuer: origin, base: origin + config.Path, resource: origin + options.Endpoint,
		cors:      newCORS(options.Origins),
		limiters:  otter.Must(&otter.Options[string, *rate.Limiter]{MaximumSize: maxSources}),
		sites:     otter.Must(&otter.Options[string, *site]{MaximumSize: maxSources}),
		documents: newDocuments(),
		reader:    config.Reader(options.Claims),
		tokens:    identity.NewTokenCache[struct{}](),
		standing:  otter.Must(&otter.Options[string, time.Time]{MaximumSize: maxStanding}),
	}
	// The oldest MCP clients look for metadata only at the root. A moved
	// proxy leaves the root alone, so that several can share a host.
	metadataPath := wellKnown
	if config.Path != DefaultPath {
		s.issuer, metadataPath = s.base, wellKnown+config.Path
	}
	s.key = digest(fmt.Sprintf("%q", []string{s.issuer, s.resource, identity.RealmKey(config.Realm), config.Issuer, config.TokenURL, config.ClientID, config.SubjectClaim}))
	s.provider = newProvider(s.config, s.base+pathCallback)
	s.flows, s.plugins = pending[flow]{s, sealedFlow}, pending[pluginLogin]{s, sealedPlugin}
	s.mount(metadataPath)
	return s, nil
}

func (s *Server) mount(metadataPath string) {
	open, start := s.page(http.MethodGet, s.askForCode), s.api(s.start)
	s.routes = map[string]http.Handler{metadataPath: cors.AllowAll().Handler(http.HandlerFunc(s.serveMetadata))}
	for path, handler := range map[string]http.Handler{
		pathRegister:  s.api(s.register),
		pathAuthorize: s.page(http.MethodGet, s.authorize),
		pathConsent:   s.page(http.MethodPost, s.consent),
		pathCallback:  s.page(http.MethodGet, s.callback),
		pathTenant:    s.page(http.MethodPost, s.pickTenant),
		pathToken:     s.api(s.token),
		pathRevoke:    s.api(s.revocation),
		pathConfirm:   s.page(http.MethodPost, s.confirm),
		pathCollect:   s.api(s.collect),
		pathStart: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				open.ServeHTTP(w, r)
			} else {
				start.ServeHTTP(w, r)
			}
		}),
	} {
		s.routes[s.config.Path+path] = handler
	}
}

// Serves reports whether a path is exactly one of the proxy's.
func (s *Server) Serves(path string) bool { return s.routes[path] != nil }

// ServeHTTP answers for the paths that the proxy serves. It checks origins
// itself, and needs no login.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cmp.Or(s.routes[r.URL.Path], http.NotFoundHandler()).ServeHTTP(w, r)
}

// Issuer is the gateway's name as an authorization server.
func (s *Server) Issuer() string { return s.issuer }

// Audiences holds the endpoint's public URL.
func (s *Server) Audiences() []string { return []string{s.resource} }

// serveMetadata serves the document of RFC 8414.
func (s *Server) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, &oidc.DiscoveryConfiguration{
		Issuer:                                     s.issuer,
		AuthorizationEndpoint:                      s.base + pathAuthorize,
		TokenEndpoint:                              s.base + pathToken,
		RegistrationEndpoint:                       s.base + pathRegister,
		RevocationEndpoint:                         s.base + pathRevoke,
		JwksURI:                                    s.resource + signing.Path,
		ScopesSupported:                            slices.Sorted(maps.Keys(s.config.Grants)),
		ResponseTypesSupported:                     []string{string(oidc.ResponseTypeCode)},
		ResponseModesSupported:                     []string{string(oidc.ResponseModeQuery)},
		GrantTypesSupported:                        grantTypes,
		TokenEndpointAuthMethodsSupported:          authMethods,
		RevocationEndpointAuthMethodsSupported:     authMethods,
		CodeChallengeMethodsSupported:              []oidc.CodeChallengeMethod{oidc.CodeChallengeMethodS256},
		ClientIDMetadataDocumentSupported:          true,
		AuthorizationResponseIssParameterSupported: true,
		ResourceIndicatorsSupported:                true,
	})
}
