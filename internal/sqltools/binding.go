package sqltools

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// binding is a rule applied to the table as it is now in the file.
type binding struct {
	object
	rule *rule
	fts  *ftsTable // nil for other tables

	columns    columns // all, with those of an FTS5 table's external content
	granted    columns
	filterable columns
	reads      []string // the tables that reading it reads, itself among them

	tenant        column
	collation     string   // the tenant column's in an index, if not BINARY
	sharedIndexes []string // the indexes without the tenant column
}

// binding inspects the rule's table, once per session.
func (s *session) binding(r *rule) (*binding, error) {
	if b := s.bindings[r]; b != nil {
		return b, nil
	}
	b, err := s.bind(r)
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", r.table, err)
	}
	s.bindings[r] = b
	return b, nil
}

func (s *session) bind(r *rule) (b *binding, err error) {
	o, ok := s.objects[foldName(r.table)]
	if !ok {
		return nil, errors.New("the file has no such table: correct the name, or remove it from the grant")
	}
	b = &binding{object: o, rule: r}
	if b.columns, err = s.readColumns(o.name, tableAlias); err != nil {
		return nil, err
	}
	b.granted = b.columns
	if o.virtual() {
		err = s.bindFTS(b)
	} else {
		b.reads, err = s.tablesRead(o.name)
	}
	if err != nil {
		return nil, err
	}
	if err := b.grantColumns(); err != nil {
		return nil, err
	}
	if r.tenant == "" {
		return b, b.checkSharedView()
	}
	return b, s.bindTenant(b)
}

func (b *binding) grantColumns() error {
	for _, name := range b.rule.columns {
		if !b.columns.has(name) {
			return fmt.Errorf("it has no column %q: grant some of %s", name, b.columns)
		}
	}
	if len(b.rule.columns) > 0 {
		b.granted = b.columns.where(b.rule.lists)
	}
	b.filterable = b.granted
	if b.fts != nil && b.fts.content != "" {
		if content := b.rule.grant.rule(b.fts.content); content != nil && content.ops&opSelect != 0 {
			b.filterable = b.columns.where(func(c column) bool { return b.granted.has(c.name) || content.lists(c) })
		}
	}
	return nil
}

func (r *rule) lists(c column) bool {
	return len(r.columns) == 0 || slices.ContainsFunc(r.columns, func(name string) bool { return sameName(name, c.name) })
}

// checkSharedView refuses a table without a tenant that shows tenants' rows.
func (b *binding) checkSharedView() error {
	for _, table := range b.reads {
		if other := b.rule.grant.rule(table); other != nil && other.tenant != "" {
			return fmt.Errorf("it is `no_tenant` but shows rows of %q, which has tenants: give it a `tenant_column`, or remove it", other.table)
		}
	}
	return nil
}

func (s *session) bindTenant(b *binding) error {
	var ok bool
	if b.tenant, ok = b.columns.find(b.rule.tenant); !ok {
		return fmt.Errorf("it has no tenant column %q: name one of %s, or say `no_tenant`", b.rule.tenant, b.columns)
	}
	if b.fts != nil && b.fts.contentless {
		return errors.New("a contentless FTS5 table cannot give back its tenant column: rebuild it with content, or external content")
	}
	for _, table := range b.reads {
		if err := s.readIndexes(b, table); err != nil {
			return err
		}
	}
	return nil
}

// use is a binding as one call may see it.
type use struct {
	*binding
	visible columns
	filter  string // in SQL, or empty
}

// use narrows the offer's table by the payload.
func (s *session) use(a *access, o offer) (u use, err error) {
	if u.binding, err = s.binding(o.rule); err != nil {
		return u, err
	}
	u.visible = u.granted
	if declared := o.declared.Schema.Columns; declared != nil {
		u.visible = u.granted.where(func(c column) bool { return declared.has(c.name) })
	}
	if a.filter != nil {
		u.filter, err = a.filter.sql(u)
	}
	return u, err
}

func (b *binding) resourceType() string {
	if b.fts != nil {
		return TypeFTS5
	}
	return TypeTable
}

// checkDeclared compares what the payload says of each table with the file.
// One of the caller's grants on the table must agree.
func (s *session) checkDeclared(a *access) error {
	for _, table := range a.tables() {
		var err error
		for _, o := range a.offers {
			if !o.named || o.table != table {
				continue
			}
			var b *binding
			if b, err = s.binding(o.rule); err != nil {
				return err
			}
			if err = b.agreesWith(o.declared); err == nil {
				break
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *binding) agreesWith(declared Resource) error {
	if declared.Type != "" && declared.Type != b.resourceType() {
		return invalid("%s is declared as %s but is %s", declared.URI, declared.Type, b.resourceType())
	}
	if tokenize := declared.Schema.Tokenize; tokenize != "" {
		if b.fts == nil {
			return invalid("%s declares tokenize %q but is not an FTS5 table", declared.URI, tokenize)
		}
		if !slices.EqualFunc(tokenizerWords(tokenize), tokenizerWords(b.fts.tokenize), sameName) {
			return invalid("%s declares tokenize %q but the table has %q", declared.URI, tokenize, b.fts.tokenize)
		}
	}
	for _, want := range declared.Schema.Columns {
		have, ok := b.granted.find(want.Name)
		switch {
		case !ok && b.columns.has(want.Name):
			return forbidden("%s declares the column %q, which is not granted; the table has %s", declared.URI, want.Name, b.granted)
		case !ok, want.Type != "" && have.declared != "" && affinity(want.Type) != affinity(have.declared):
			return invalid("%s declares the column %q but the table has %s", declared.URI, strings.TrimSpace(want.Name+" "+want.Type), b.granted)
		}
	}
	return nil
}
