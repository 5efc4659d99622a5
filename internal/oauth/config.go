package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/rule"
	"github.com/ctxgate/ctxgate/internal/web"
)

// DefaultPath is where the login endpoints are, unless Config.Path moves them.
const DefaultPath = "/auth"

const (
	defaultTokenLifetime = 10 * time.Minute
	defaultLoginLifetime = 30 * 24 * time.Hour
	maxTokenLifetime     = 24 * time.Hour

	// noUserinfo is the UserinfoURL that leaves the ID token as the only source of claims.
	noUserinfo = "none"
)

// Config is an `auth oauth` block.
type Config struct {
	// PublicURL is the gateway's origin, as browsers and clients reach it.
	PublicURL string `json:"public_url,omitempty"`
	// Path is where the login endpoints are.
	Path string `json:"path,omitempty"`

	// Issuer is an OpenID Connect provider, whose endpoints are discovered.
	// A plain OAuth 2 provider has the three URLs instead.
	Issuer       string `json:"issuer,omitempty"`
	AuthorizeURL string `json:"authorize_url,omitempty"`
	TokenURL     string `json:"token_url,omitempty"`
	UserinfoURL  string `json:"userinfo_url,omitempty"`
	// ClientID and ClientSecret are the gateway's own, at the provider.
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	// Scopes are asked of the provider.
	Scopes []string `json:"scopes,omitempty"`
	// Params are added to the provider's authorization URL.
	Params map[string]string `json:"params,omitempty"`
	// SubjectClaim names the user for good. The default is sub, or else id.
	SubjectClaim string `json:"subject_claim,omitempty"`
	// Realm keeps this provider's tenants apart from other issuers'.
	Realm string `json:"realm,omitempty"`
	// RolesClaim holds the user's roles. The default is "roles".
	RolesClaim string `json:"roles_claim,omitempty"`

	// TrustRoles are the provider's roles that count outside the default realm.
	TrustRoles []string `json:"trust_roles,omitempty"`

	// Allow is a CEL rule over the provider's claims: who may log in.
	Allow rule.Rule `json:"allow"`
	// Grants holds, for each scope of the gateway, the rule of who may have it.
	Grants map[string]rule.Rule `json:"grants,omitempty"`
	// RedirectSchemes are the schemes of desktop applications that may take a
	// redirect, besides https and loopback http.
	RedirectSchemes []string `json:"redirect_schemes,omitempty"`

	// TokenSeconds is the life of an access token, and LoginSeconds that of a
	// login, however often it is refreshed.
	TokenSeconds int `json:"token_seconds,omitempty"`
	LoginSeconds int `json:"login_seconds,omitempty"`
}

// Placeholders lists the settings that may hold {env.X}, for the caller to
// expand in a copy of the configuration before New.
func (c *Config) Placeholders() []*string {
	return []*string{&c.PublicURL, &c.Issuer, &c.AuthorizeURL, &c.TokenURL, &c.UserinfoURL, &c.ClientID, &c.ClientSecret}
}

var (
	plainPath  = regexp.MustCompile(`^(/[\w~-][\w.~-]*)+$`)
	scopeName  = regexp.MustCompile(`^[!#-\[\]-~]+$`)
	schemeName = regexp.MustCompile(`^[a-z][a-z0-9+.-]*$`)

	ownParams      = []string{"client_id", "redirect_uri", "response_type", "response_mode", "scope", "state", "nonce", "code_challenge", "code_challenge_method"}
	browserSchemes = []string{"http", "https", "javascript", "vbscript", "data", "blob", "file", "about"}
)

// Validate checks what can be checked before placeholders are expanded.
func (c *Config) Validate() error {
	plain := c.AuthorizeURL != "" || c.TokenURL != ""
	switch {
	case c.Issuer != "" && plain:
		return errors.New("auth oauth takes an issuer, or authorize_url and token_url, but not both")
	case c.Issuer == "" && (c.AuthorizeURL == "" || c.TokenURL == "" || c.UserinfoURL == "" || c.UserinfoURL == noUserinfo):
		return errors.New("auth oauth needs the provider's issuer, such as https://accounts.google.com, or for plain OAuth 2 its authorize_url, token_url and userinfo_url")
	case c.ClientID == "" || c.ClientSecret == "":
		return errors.New("auth oauth needs the client_id and client_secret that the provider gave you for this gateway")
	case c.Allow == "":
		return errors.New("auth oauth needs `allow`, the rule of who may log in, such as `claims.hd == \"example.com\"`; `allow true` lets in everyone who has an account with the provider")
	case c.Path != "" && !plainPath.MatchString(c.Path):
		return errors.New("write the path of auth oauth like /auth, with no slash at the end")
	case c.TokenSeconds < 0 || c.LoginSeconds < 0 || c.tokenLifetime() > maxTokenLifetime:
		return errors.New("lifetimes must be positive, and token_lifetime at most 24h")
	}
	return cmp.Or(checkRule("allow", c.Allow), c.validateNames())
}

func checkRule(name string, r rule.Rule) error {
	if parsed, err := rule.Parse(string(r)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	} else if !parsed.ClaimsOnly() {
		return fmt.Errorf("%s needs a rule that reads only claims: a login has no context or arguments", name)
	}
	return nil
}

func (c *Config) validateNames() error {
	for name := range c.Params {
		if slices.Contains(ownParams, name) {
			return fmt.Errorf("the gateway sets the parameter %s itself; remove that param line", name)
		}
	}
	for scope, who := range c.Grants {
		if !scopeName.MatchString(scope) {
			return fmt.Errorf("%q cannot be granted: a scope is printable ASCII without spaces or quotes", scope)
		} else if err := checkRule("grant "+scope, who); err != nil {
			return err
		}
	}
	for _, scheme := range c.RedirectSchemes {
		if !schemeName.MatchString(scheme) || slices.Contains(browserSchemes, scheme) {
			return fmt.Errorf("%q is not an application's own scheme; write redirect_schemes in lower case, as in `cursor`", scheme)
		}
	}
	return nil
}

// origin checks the expanded URLs and returns the gateway's own origin.
func (c *Config) origin() (string, error) {
	for name, address := range map[string]string{"issuer": c.Issuer, "authorize_url": c.AuthorizeURL, "token_url": c.TokenURL, "userinfo_url": c.UserinfoURL} {
		if _, ok := secureURL(address); !ok && address != "" && address != noUserinfo {
			return "", fmt.Errorf("%s must be an https URL, or an http one on localhost", name)
		}
	}
	public, ok := secureURL(c.PublicURL)
	if !ok || strings.Trim(public.Path, "/") != "" || public.RawQuery != "" {
		return "", errors.New("auth oauth needs public_url, the gateway's address with no path, such as https://mcp.example.com; http is for localhost only")
	}
	return originOf(public), nil
}

func (c *Config) tokenLifetime() time.Duration {
	return cmp.Or(time.Duration(c.TokenSeconds)*time.Second, defaultTokenLifetime)
}

func (c *Config) loginLifetime() time.Duration {
	return cmp.Or(time.Duration(c.LoginSeconds)*time.Second, defaultLoginLifetime)
}

// secureURL parses an address whose traffic nobody else can read.
func secureURL(text string) (*url.URL, bool) {
	address, err := url.Parse(text)
	return address, err == nil && address.Hostname() != "" && address.User == nil && !strings.Contains(text, "#") &&
		(address.Scheme == "https" || address.Scheme == "http" && web.IsLoopback(address))
}

// originOf spells an origin as browsers do.
func originOf(address *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
}

// Reader makes the credentials of its tokens. Their scopes are the operator's own grants.
func (c *Config) Reader(claims []string) identity.ClaimReader {
	trust := &identity.Trust{TrustScopes: slices.Collect(maps.Keys(c.Grants)), TrustRoles: c.TrustRoles}
	return identity.ClaimReader{Realm: c.Realm, Names: claims, RolesClaim: c.RolesClaim, Trust: trust}
}
