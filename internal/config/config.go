// Package config is the gateway's configuration, in its JSON form. The
// Caddyfile is another spelling of it.
package config

import (
	"fmt"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/duration"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/limits"
	"github.com/ctxgate/ctxgate/internal/replica"
	"github.com/ctxgate/ctxgate/internal/sqltools"
	"github.com/ctxgate/ctxgate/policy"
)

// Config is one gateway.
type Config struct {
	// Path is where the gateway serves.
	Path string `json:"path,omitempty"`
	// DataDir holds the database and the tenants' indexes.
	DataDir string `json:"data_dir,omitempty"`
	// Postgres is the URL of the database that replicas share, in place of SQLite.
	Postgres string `json:"postgres,omitempty"`
	// Replica is where this one takes the other replicas' requests.
	Replica replica.Address `json:"replica_address,omitzero"`
	// Mode is for calls that name none.
	Mode policy.Mode `json:"mode,omitempty"`
	// TimeZone is where a time range's days begin, as an IANA name.
	TimeZone string `json:"time_zone,omitempty"`

	Auth    []Auth         `json:"auth"`
	Context []ContextField `json:"context,omitempty"`
	Limits  []limits.Limit `json:"limits,omitempty"`
	// CORS lists the origins whose pages may call the gateway.
	CORS []string `json:"cors,omitempty"`

	Upstreams []Upstream `json:"upstreams,omitempty"`
	// Skills lists skills files, as paths or globs.
	Skills []string `json:"skills,omitempty"`
	// Lock is the file of accepted tool definitions that `ctxgate pin` writes.
	Lock string `json:"lock,omitempty"`
	// ToolSearch lists search_tools and call_tool in place of all other tools.
	ToolSearch bool `json:"tool_search,omitempty"`
	// Registrable lists the origins that registered skills may point at.
	Registrable []string `json:"registrable,omitempty"`

	// Sensitive lists fields that are masked in every account of a call.
	Sensitive []string      `json:"sensitive,omitempty"`
	Ledger    ledger.Config `json:"ledger,omitzero"`

	Contexts Contexts         `json:"contexts,omitzero"`
	Search   Search           `json:"search,omitzero"`
	SQLite   []sqltools.Grant `json:"sqlite,omitempty"`

	// MaxBody bounds a request's body, and MaxUpload one of documents.
	MaxBody   int64 `json:"max_body,omitempty"`
	MaxUpload int64 `json:"max_upload,omitempty"`
}

// Location is where the gateway keeps its data.
func (c *Config) Location() db.Location {
	return db.Location{DataDir: c.DataDir, Postgres: c.Postgres}
}

// ContextField makes a field an identity field. It has a Value, or a Claim
// and perhaps a Map.
type ContextField struct {
	Field string `json:"field"`
	Claim string `json:"claim,omitempty"`
	// Map is a YAML or JSON file from the claim's values to the field's.
	Map   string `json:"map,omitempty"`
	Value string `json:"value,omitempty"`
}

// Contexts bounds stored contexts.
type Contexts struct {
	// Lifetime is for a context that asks for none.
	Lifetime Duration `json:"lifetime,omitempty"`
	// MaxLifetime, if set, bounds every context, persistent ones too.
	MaxLifetime Duration `json:"max_lifetime,omitempty"`
	MaxPerOwner int      `json:"max_per_owner,omitempty"`
}

// Search adjusts the search engine.
type Search struct {
	StopWords  []string   `json:"stop_words,omitempty"`
	Synonyms   [][]string `json:"synonyms,omitempty"`
	CacheBytes int64      `json:"cache,omitempty"`
}

// The defaults.
const (
	DefaultPath      = "/mcp"
	DefaultMaxBody   = 8 << 20
	DefaultMaxUpload = 64 << 20
	DefaultMaxAnswer = 32 << 20
	DefaultLifetime  = Duration(24 * time.Hour)
	DefaultTimeout   = Duration(5 * time.Minute)
)

// Duration is written as in Go: "90s", "24h".
type Duration = duration.Duration

// Error is a mistake in one part of a configuration.
type Error struct {
	// Part is the directive as the Caddyfile begins it: "cors", "upstream orders".
	Part string
	Err  error
}

func (e *Error) Error() string { return e.Part + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf makes an Error.
func Errorf(part, format string, args ...any) error {
	return &Error{part, fmt.Errorf(format, args...)}
}
