package config

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/internal/limits"
	"github.com/ctxgate/ctxgate/internal/replica"
	"github.com/ctxgate/ctxgate/internal/sqltools"
	"github.com/ctxgate/ctxgate/policy"
)

// NoTenantSource is the remedy for a gateway that authenticates, and uses the
// tenant without saying where it comes from.
const NoTenantSource = "it uses tenant_id, but nothing says where that comes from; add a line such as `context tenant_id claim org_id`"

// WithDefaults fills in what was left out, apart from DataDir.
func (c Config) WithDefaults() *Config {
	c.Path = cmp.Or(c.Path, DefaultPath)
	c.Mode = cmp.Or(c.Mode, policy.Strict)
	c.MaxBody = cmp.Or(c.MaxBody, DefaultMaxBody)
	c.MaxUpload = cmp.Or(c.MaxUpload, DefaultMaxUpload)
	c.Contexts.Lifetime = cmp.Or(c.Contexts.Lifetime, DefaultLifetime)
	c.Upstreams = slices.Clone(c.Upstreams)
	for i := range c.Upstreams {
		c.Upstreams[i].applyCredentialDefaults()
	}
	return &c
}

// Validate reports the first mistake that shows without reading any file.
func (c *Config) Validate() error {
	if c.Path != "" && (c.Path == "/" || c.Path != path.Clean("/"+c.Path) || strings.ContainsAny(c.Path, "*{}?#% ")) {
		return Errorf("path", "write a plain path such as /mcp, with no wildcard and no slash at the end")
	}
	if c.Postgres == "" && c.Replica != (replica.Address{}) {
		return Errorf("replica_address", "replicas need `store postgres`")
	}
	if _, err := time.LoadLocation(c.TimeZone); err != nil {
		return Errorf("time_zone", "%q is not known; use an IANA name such as Asia/Shanghai", c.TimeZone)
	}
	if min(c.MaxBody, c.MaxUpload, c.Search.CacheBytes, int64(c.Contexts.MaxPerOwner)) < 0 {
		return Errorf("ctxgate", "sizes and counts are positive")
	}
	if slices.Contains(c.Sensitive, policy.TenantField) {
		return Errorf("sensitive", "the ledger is filed by tenant, so tenant_id cannot be sensitive")
	}
	if err := limits.Validate(c.Limits); err != nil {
		return &Error{"limit", err}
	}
	if err := c.Ledger.Validate(); err != nil {
		return &Error{"ledger", err}
	}
	return cmp.Or(c.validateAuth(), c.validateContext(), c.validateOrigins(), c.validateUpstreams())
}

func (c *Config) validateContext() error {
	for i, field := range c.Context {
		err := policy.CheckFieldName(field.Field)
		switch {
		case slices.ContainsFunc(c.Context[:i], func(other ContextField) bool { return policy.SameName(other.Field, field.Field) }):
			err = errors.New("a field has one source; remove one of its lines")
		case (field.Claim == "") == (field.Value == ""), field.Map != "" && field.Claim == "":
			err = errors.New("write it as `context FIELD claim NAME`, `context FIELD value X` or `context FIELD map CLAIM FILE`")
		case field.Field == policy.TenantField && field.Value != "" && !policy.ValidTenant(field.Value):
			err = errors.New("a tenant is UTF-8 text of at most 256 bytes")
		}
		if err != nil {
			return &Error{"context " + field.Field, err}
		}
	}
	return nil
}

// UsesTenant reports whether an upstream's block or a grant mentions the tenant.
func (c *Config) UsesTenant() bool {
	return slices.ContainsFunc(c.Upstreams, func(u Upstream) bool { return u.UsesTenant() }) ||
		slices.ContainsFunc(c.SQLite, func(grant sqltools.Grant) bool {
			return grant.TenantColumn != "" || slices.ContainsFunc(grant.Tables, func(t sqltools.Table) bool { return t.TenantColumn != "" })
		})
}

// SettlesTenant reports whether calls can have a tenant.
func (c *Config) SettlesTenant() bool {
	return c.Open() || slices.ContainsFunc(c.Context, func(field ContextField) bool { return field.Field == policy.TenantField })
}

func (c *Config) validateOrigins() error {
	for _, origin := range c.CORS {
		if (origin == "null" || origin == "*") && c.Open() {
			return Errorf("cors", "with `auth none`, the origin %s would let any web page call the tools; name the origins", origin)
		} else if origin != "null" && origin != "*" && !isOrigin(origin) {
			return Errorf("cors", "%q is not an origin; write it as https://app.example.com, with no path", origin)
		}
	}
	for _, origin := range c.Registrable {
		if !isOrigin(origin) || strings.Contains(origin, "*") {
			return Errorf("registrable", "%q is not an origin; write it as https://tools.example.com, with no path", origin)
		}
	}
	return nil
}

func isOrigin(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && strings.EqualFold(text, parsed.Scheme+"://"+parsed.Host)
}

func (c *Config) validateUpstreams() error {
	for i := range c.Upstreams {
		u := &c.Upstreams[i]
		err := u.validate()
		if slices.ContainsFunc(c.Upstreams[:i], func(other Upstream) bool { return other.Name == u.Name }) {
			err = errors.New("two upstreams have this name; rename one")
		} else if u.UsesTenant() && !c.SettlesTenant() {
			err = errors.New(NoTenantSource)
		}
		if err != nil {
			return &Error{u.Part(), err}
		}
	}
	if c.UsesTenant() && !c.SettlesTenant() {
		return Errorf("sqlite", NoTenantSource)
	}
	return nil
}
