package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/ctxgate/ctxgate/internal/credentials"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rule"
	"github.com/ctxgate/ctxgate/policy"
)

// The kinds of upstream.
const (
	KindMCP       = "mcp"
	KindSSE       = "sse"
	KindWebSocket = "websocket"
	KindStdio     = "stdio"
	KindHTTP      = "http"
	KindOpenAPI   = "openapi"
)

// Kinds lists every kind of upstream.
var Kinds = []string{KindMCP, KindSSE, KindWebSocket, KindStdio, KindHTTP, KindOpenAPI}

// The values of Upstream.Connection and Upstream.Lists.
const (
	Shared   = "shared"
	PerOwner = "per_owner"
)

// Upstream is one service behind the gateway.
type Upstream struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// URL is the service's address; for openapi, its base URL.
	URL         string               `json:"url,omitempty"`
	Headers     map[string]string    `json:"headers,omitempty"`
	Credentials []credentials.Config `json:"credentials,omitempty"`
	// ReverseProxy is a Caddy reverse_proxy handler that carries the requests.
	ReverseProxy json.RawMessage `json:"reverse_proxy,omitempty"`

	Command []string          `json:"command,omitempty"`
	Dir     string            `json:"dir,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	EnvFile string            `json:"env_file,omitempty"`

	// Spec is the OpenAPI file.
	Spec    string    `json:"spec,omitempty"`
	Include Selection `json:"include,omitzero"`
	Exclude Selection `json:"exclude,omitzero"`

	Prefix string `json:"prefix,omitempty"`
	// Allow and Deny hold the upstream's own names and URIs; * matches any text.
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny,omitempty"`

	Binds   []policy.Bind  `json:"bind,omitempty"`
	Set     []policy.Fixed `json:"set,omitempty"`
	Tenancy policy.Tenancy `json:"tenancy,omitempty"`
	// Scopes are needed for everything that the upstream offers.
	Scopes []string `json:"scopes,omitempty"`
	// Rule must hold of every call to it.
	Rule rule.Rule `json:"rule,omitempty"`
	// Registrable lets registered skills point at it.
	Registrable bool `json:"registrable,omitempty"`
	// SendContext is the default of an http upstream's skills.
	SendContext *bool `json:"send_context,omitempty"`

	Timeout   Duration `json:"timeout,omitempty"`
	MaxAnswer int64    `json:"max_answer,omitempty"`
	// Revision is the MCP revision to speak. By default it is detected.
	Revision string `json:"revision,omitempty"`
	// Connection says whether owners share a session, connection or process.
	Connection     string   `json:"connection,omitempty"`
	MaxConnections int      `json:"max_connections,omitempty"`
	IdleTimeout    Duration `json:"idle_timeout,omitempty"`
	// Lists is PerOwner for a service whose tools differ between callers.
	Lists string `json:"lists,omitempty"`
}

// Selection picks OpenAPI operations.
type Selection struct {
	Tags       []string `json:"tags,omitempty"`
	Operations []string `json:"operations,omitempty"`
}

func (s Selection) given() bool { return len(s.Tags)+len(s.Operations) > 0 }

// Part names the upstream in an Error.
func (u *Upstream) Part() string { return "upstream " + u.Name }

var plainName = regexp.MustCompile(`^[A-Za-z0-9_.-]{0,64}$`)

// validate begins a message with the option at fault, which locates its line.
func (u *Upstream) validate() error {
	sharing := []string{"", Shared, PerOwner}
	switch misplaced := u.checkOptionsFitKind(); {
	case u.Name == "" || !plainName.MatchString(u.Name):
		return errors.New("its name holds at most 64 letters, digits, _, - and dots")
	case !plainName.MatchString(u.Prefix):
		return errors.New("prefix holds at most 64 letters, digits, _, - and dots")
	case !slices.Contains(Kinds, u.Kind):
		return fmt.Errorf("the kind %q is not known; use %s", u.Kind, strings.Join(Kinds, ", "))
	case u.Kind == KindStdio && len(u.Command) == 0:
		return errors.New("name the command to run")
	case u.Kind == KindOpenAPI && u.Spec == "":
		return errors.New("name its spec file")
	case u.Kind != KindStdio && u.Kind != KindOpenAPI && u.URL == "":
		return errors.New("give its URL")
	case misplaced != nil:
		return misplaced
	case !slices.Contains([]policy.Tenancy{"", policy.TenancyContext, policy.TenancyShared}, u.Tenancy):
		return errors.New("tenancy is context or shared")
	case !slices.Contains(sharing, u.Connection):
		return errors.New("connection is shared or per_owner")
	case !slices.Contains(sharing, u.Lists):
		return errors.New("lists is shared or per_owner")
	case u.Revision != "" && !slices.Contains(mcp.Revisions, u.Revision):
		return fmt.Errorf("revision is one of %s", strings.Join(mcp.Revisions, ", "))
	case u.MaxAnswer < 0 || u.MaxConnections < 0:
		return errors.New("max_answer and max_connections are positive")
	}
	for name := range u.Headers {
		if err := checkHeaderName(name); err != nil {
			return fmt.Errorf("header %s: %w", name, err)
		}
	}
	for _, bind := range u.Binds {
		if err := u.checkBind(bind); err != nil {
			return fmt.Errorf("bind %s: %w", bind.Field, err)
		}
	}
	return u.checkCredentials()
}

func (u *Upstream) checkOptionsFitKind() error {
	for _, group := range []struct {
		fits  bool
		kinds string
		given map[string]bool
	}{
		{u.Kind == KindStdio, "stdio upstreams",
			map[string]bool{"command": u.Command != nil, "env": u.Env != nil, "env_file": u.EnvFile != "", "dir": u.Dir != ""}},
		{u.Kind != KindStdio, "upstreams on the network; a process takes env",
			map[string]bool{"url": u.URL != "", "header": u.Headers != nil, "reverse_proxy": u.ReverseProxy != nil}},
		{u.Kind == KindOpenAPI, "openapi upstreams",
			map[string]bool{"spec": u.Spec != "", "include": u.Include.given(), "exclude": u.Exclude.given()}},
		{u.Kind == KindHTTP, "http upstreams",
			map[string]bool{"send_context": u.SendContext != nil}},
		{u.SpeaksMCP(), "upstreams that speak MCP",
			map[string]bool{"revision": u.Revision != "", "connection": u.Connection != "", "lists": u.Lists != "", "max_connections": u.MaxConnections != 0, "idle_timeout": u.IdleTimeout != 0}},
	} {
		for _, option := range slices.Sorted(maps.Keys(group.given)) {
			if group.given[option] && !group.fits {
				return fmt.Errorf("%s is for %s", option, group.kinds)
			}
		}
	}
	return nil
}

// SpeaksMCP tells an MCP server from a plain HTTP service.
func (u *Upstream) SpeaksMCP() bool { return u.Kind != KindHTTP && u.Kind != KindOpenAPI }

func (u *Upstream) checkCredentials() error {
	switch {
	case u.Kind == KindStdio && len(u.Credentials) > 0:
		return errors.New("a process takes no credential; use env")
	case u.Kind == KindWebSocket && credentials.Has(u.Credentials, credentials.ContextToken):
		return errors.New("a context token is for one call, but a WebSocket has headers only when it opens")
	case credentials.Has(u.Credentials, credentials.ContextToken) && u.Connection == Shared:
		return errors.New("a context token names one caller, so its connection cannot be shared")
	case credentials.Personal(u.Credentials) && (u.Connection == Shared || u.Lists == Shared):
		return errors.New("its credential is each caller's own, so its connection and lists cannot be shared")
	}
	return credentials.Validate(u.Credentials, slices.Concat(slices.Collect(maps.Keys(u.Headers)), u.Bound(policy.InHeader), ownHeaders))
}

// applyCredentialDefaults draws what follows from a credential that is each caller's own.
func (u *Upstream) applyCredentialDefaults() {
	if credentials.Personal(u.Credentials) && u.SpeaksMCP() {
		u.Connection, u.Lists = cmp.Or(u.Connection, PerOwner), cmp.Or(u.Lists, PerOwner)
	}
	if credentials.Has(u.Credentials, credentials.ContextToken) && u.SpeaksMCP() {
		u.Connection = cmp.Or(u.Connection, PerOwner)
	}
	if credentials.Has(u.Credentials, credentials.PerTenant) {
		u.Tenancy = cmp.Or(u.Tenancy, policy.TenancyContext)
	}
}

func (u *Upstream) checkBind(bind policy.Bind) error {
	switch {
	case bind.Name == "" || !slices.Contains([]policy.Place{policy.InHeader, policy.InQuery, policy.InArgument}, bind.In):
		return errors.New("write it as `bind FIELD header|query|argument NAME`")
	case bind.In != policy.InArgument && u.Kind == KindStdio:
		return errors.New("a process has no headers or query; bind to an argument")
	case bind.In != policy.InArgument && u.Connection == Shared:
		return errors.New("a shared connection has one set of headers for all; remove `connection shared`")
	case bind.In == policy.InHeader:
		return errors.Join(checkHeaderName(bind.Name), policy.CheckFieldName(bind.Field))
	}
	return policy.CheckFieldName(bind.Field)
}

// ownHeaders are the gateway's to set, or the transport's.
var ownHeaders = []string{
	mcp.HeaderContextID, mcp.HeaderContextMode, mcp.HeaderSession, mcp.HeaderVersion, mcp.HeaderMethod, mcp.HeaderName,
	"Traceparent", "Tracestate", "Content-Length", "Transfer-Encoding", "Connection", "Accept-Encoding",
}

func checkHeaderName(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q is not a header name; write it without a colon or spaces", name)
	} else if slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)) {
		return fmt.Errorf("the gateway sets the header %s itself; choose another", name)
	}
	return nil
}

// Bound lists the names that fields are bound to in a place.
func (u *Upstream) Bound(in policy.Place) (names []string) {
	for _, bind := range u.Binds {
		if bind.In == in {
			names = append(names, bind.Name)
		}
	}
	return names
}

// UsesTenant reports whether the upstream's block mentions the tenant.
func (u *Upstream) UsesTenant() bool {
	return u.Tenancy == policy.TenancyContext || credentials.Has(u.Credentials, credentials.PerTenant) ||
		slices.ContainsFunc(u.Binds, func(bind policy.Bind) bool { return bind.Field == policy.TenantField })
}
