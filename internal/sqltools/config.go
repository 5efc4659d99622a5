package sqltools

// The ceilings of a grant that sets none.
const (
	DefaultMaxRows   = 1000
	DefaultMaxBytes  = 1 << 20
	DefaultTimeoutMS = 5000
)

// Config is what the operator grants.
type Config struct {
	Grants []Grant `json:"grants,omitempty"`
}

// Grant opens some tables of one file to some callers.
type Grant struct {
	// Database is the SQLite file, relative to Directory if that is set.
	Database string `json:"database"`
	// Directory is where resource URIs start, and what the file may not leave,
	// by symbolic link either. The default is the file's own directory.
	Directory string `json:"directory,omitempty"`

	// A caller has the grant with all of Scopes, or with any of Roles.
	// Everyone gives it to every caller that the gateway admits.
	Scopes   []string `json:"scopes,omitempty"`
	Roles    []string `json:"roles,omitempty"`
	Everyone bool     `json:"everyone,omitzero"`

	Tables []Table `json:"tables"`

	// These three are the defaults for Tables. Operations defaults to select.
	Operations   []string `json:"operations,omitempty"`
	TenantColumn string   `json:"tenant_column,omitempty"`
	NoTenant     bool     `json:"no_tenant,omitzero"`

	MaxRows   int `json:"max_rows,omitzero"`
	MaxBytes  int `json:"max_bytes,omitzero"`
	TimeoutMS int `json:"timeout_ms,omitzero"`
}

// Table grants one table, view or FTS5 table.
type Table struct {
	Name string `json:"name"`
	// Columns defaults to all of them.
	Columns    []string `json:"columns,omitempty"`
	Operations []string `json:"operations,omitempty"`
	// TenantColumn holds each row's tenant. NoTenant states that every holder
	// of the grant may have every row. Here or on the Grant, one must be set.
	TenantColumn string `json:"tenant_column,omitempty"`
	NoTenant     bool   `json:"no_tenant,omitzero"`
}

// Caller is who the gateway has verified the caller to be.
type Caller struct {
	Tenant string
	Scopes []string
	Roles  []string
}
