package policy

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// holder is what one schema says of the identity fields in and below it.
type holder struct {
	takes []slot   // its own properties that take one
	leads []string // its other properties with one somewhere below
}

// findHolders notes every schema with an identity argument in or below it.
func (b *binder) findHolders() {
	parents := map[*jsonschema.Schema][]*jsonschema.Schema{}
	var direct shape
	for _, schema := range b.all {
		for _, child := range subschemas(schema) {
			parents[child] = append(parents[child], schema)
		}
		if slices.ContainsFunc(shape{schema}.names(), b.takesIdentity) {
			direct = append(direct, schema)
		}
	}
	b.holders = map[*jsonschema.Schema]*holder{}
	for _, schema := range reachable(direct, func(s *jsonschema.Schema) []*jsonschema.Schema { return parents[s] }) {
		b.holders[schema] = &holder{}
	}
	for schema, h := range b.holders {
		for _, name := range (shape{schema}).names() {
			if field := b.identityOf(name); field != "" {
				h.takes = append(h.takes, slot{path: []string{name}, field: field, types: typesOf(inPlace(schema.Properties[name]))})
			} else if b.holders[schema.Properties[name]] != nil {
				h.leads = append(h.leads, name)
			}
		}
	}
}

// identityOf is the identity field that every argument of the name takes, or "".
func (b *binder) identityOf(argument string) string {
	var room [nameRoom]byte
	return b.everywhere[string(appendLetters(room[:0], argument))]
}

func (b *binder) takesIdentity(argument string) bool { return b.identityOf(argument) != "" }

// fillEverywhere writes identity fields into every argument named for them.
// Covered says that an enclosing object has taken the tenant.
func (d *decider) fillEverywhere(node *rawjson.Node, s shape, covered bool) {
	if node.IsObject() {
		covered = d.fillObject(node, s, covered, nil)
	}
	for i, member := range node.Members() {
		if kind := member.Value.Kind(); kind != '{' && kind != '[' {
			continue
		}
		var child shape
		for _, schema := range s {
			if d.binder.holders[schema] != nil {
				child = append(child, childSchemas(schema, node, i)...)
			}
		}
		if child != nil {
			d.fillEverywhere(member.Value, inPlace(child...), covered)
		}
	}
}

// fillObject writes an object's own identity arguments, and reports whether
// it is covered now. If not, it adds the omitted objects that could take the
// tenant, so that leaving out a filter is no way around it. Tried holds the
// schemas of those, which ends recursion.
func (d *decider) fillObject(object *rawjson.Node, s shape, covered bool, tried map[*jsonschema.Schema]bool) bool {
	var leads []string
	for _, schema := range s {
		h := d.binder.holders[schema]
		if h == nil {
			continue
		}
		for _, argument := range h.takes {
			if field := d.Fields.Get(argument.field); field != nil {
				object.Set(argument.path[0], rawjson.Raw(fit(field.Value, argument.types)))
				d.applied(field.Name)
				covered = covered || field.Name == TenantField
			}
		}
		leads = append(leads, h.leads...)
	}
	for _, name := range leads {
		for _, member := range object.Members() { // a lenient service would let it replace the bound one
			if member.Name != name && SameName(member.Name, name) && !s.has(member.Name) {
				d.misspelt = refuse(InvalidRequest, "the argument %q must be spelled %q", clip(member.Name), name)
			}
		}
		if covered || object.Get(name).Given() {
			continue
		}
		if tried == nil {
			tried = map[*jsonschema.Schema]bool{}
		}
		if made := d.makeObject(s.property(name), tried); made != nil {
			object.Set(name, made)
		}
	}
	return covered
}

// makeObject builds an omitted object, if identity fields alone make it valid.
func (d *decider) makeObject(s shape, tried map[*jsonschema.Schema]bool) *rawjson.Node {
	if tried[s[0]] {
		return nil
	}
	tried[s[0]] = true
	made, applied := rawjson.Object(), len(d.Applied)
	d.fillObject(made, s, false, tried)
	if len(made.Members()) > 0 && validate(s[0], nil, made, d.binder.costly) == nil {
		return made
	}
	d.Applied = d.Applied[:applied]
	return nil
}
