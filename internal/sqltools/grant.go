package sqltools

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// grant is a checked Grant.
type grant struct {
	Grant
	directory string // absolute
	path      string // absolute
	name      string // path within directory, with slashes
	rules     []*rule
	limits    limits
	file      *file
}

// rule is a checked Table, with the grant's defaults filled in.
type rule struct {
	id      int // unique within its file
	grant   *grant
	table   string
	uri     string
	columns []string
	ops     operations
	tenant  string // empty if the table has no tenant column
}

type limits struct {
	rows, bytes int
	timeout     time.Duration
}

func (l limits) widest(other limits) limits {
	return limits{max(l.rows, other.rows), max(l.bytes, other.bytes), max(l.timeout, other.timeout)}
}

func (l limits) narrowest(other limits) limits {
	return limits{min(l.rows, other.rows), min(l.bytes, other.bytes), min(l.timeout, other.timeout)}
}

func (g *grant) heldBy(caller Caller) bool {
	return g.Everyone ||
		len(g.Scopes) > 0 && !slices.ContainsFunc(g.Scopes, func(s string) bool { return !slices.Contains(caller.Scopes, s) }) ||
		slices.ContainsFunc(g.Roles, func(r string) bool { return slices.Contains(caller.Roles, r) })
}

func (g *grant) rule(table string) *rule {
	for _, r := range g.rules {
		if sameName(r.table, table) {
			return r
		}
	}
	return nil
}

func newGrant(cfg Grant) (*grant, error) {
	named := len(cfg.Scopes)+len(cfg.Roles) > 0
	switch {
	case cfg.Database == "":
		return nil, errors.New("no database: name the SQLite file")
	case !named && !cfg.Everyone:
		return nil, errors.New("nobody has this grant: add `scopes` or `roles`, or say `everyone`")
	case named && cfg.Everyone:
		return nil, errors.New("`everyone` makes `scopes` and `roles` meaningless: keep one or the other")
	case len(cfg.Tables) == 0:
		return nil, errors.New("no table is granted: add a `table` for each one that callers may use")
	case cfg.MaxRows < 0 || cfg.MaxBytes < 0 || cfg.TimeoutMS < 0:
		return nil, errors.New("a ceiling is negative: give a positive one, or leave it out for the default")
	}
	g := &grant{Grant: cfg, limits: limits{
		rows:    cmp.Or(cfg.MaxRows, DefaultMaxRows),
		bytes:   cmp.Or(cfg.MaxBytes, DefaultMaxBytes),
		timeout: time.Duration(cmp.Or(cfg.TimeoutMS, DefaultTimeoutMS)) * time.Millisecond,
	}}
	if err := g.locate(); err != nil {
		return nil, err
	}
	for _, table := range cfg.Tables {
		if err := g.addRule(table); err != nil {
			return nil, fmt.Errorf("table %q: %w", table.Name, err)
		}
	}
	return g, nil
}

func (g *grant) locate() (err error) {
	path := g.Database
	if !filepath.IsAbs(path) {
		path = filepath.Join(g.Directory, path)
	}
	if g.path, err = filepath.Abs(path); err != nil {
		return err
	}
	if g.directory, err = filepath.Abs(cmp.Or(g.Directory, filepath.Dir(g.path))); err != nil {
		return err
	}
	name, err := within(g.directory, g.path)
	g.name = filepath.ToSlash(name)
	return err
}

func within(directory, path string) (string, error) {
	name, err := filepath.Rel(directory, path)
	if err != nil || !filepath.IsLocal(name) {
		return "", fmt.Errorf("%s is outside the directory %s: move the file, or set `directory` to one that holds it", path, directory)
	}
	return name, nil
}

func (g *grant) addRule(table Table) error {
	if table.TenantColumn == "" && !table.NoTenant {
		table.TenantColumn, table.NoTenant = g.TenantColumn, g.NoTenant
	}
	switch {
	case g.rule(table.Name) != nil:
		return errors.New("it is listed twice: keep one")
	case strings.HasPrefix(foldName(table.Name), "sqlite_"):
		return errors.New("SQLite's own tables cannot be granted: remove it")
	case table.TenantColumn == "" && !table.NoTenant:
		return errors.New("name its `tenant_column`, or say `no_tenant` if every holder of the grant may have all its rows")
	case table.TenantColumn != "" && table.NoTenant:
		return errors.New("it has both `tenant_column` and `no_tenant`: keep one")
	}
	words := table.Operations
	if len(words) == 0 {
		words = g.Operations
	}
	ops, err := parseOperations(words)
	if err != nil {
		return err
	}
	g.rules = append(g.rules, &rule{
		grant: g, table: table.Name, uri: formatURI(g.name, table.Name),
		columns: table.Columns, ops: cmp.Or(ops, opRead), tenant: table.TenantColumn,
	})
	return nil
}
