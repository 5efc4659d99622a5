package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// binder knows where in a skill's arguments each field goes.
type binder struct {
	rules  *Rules
	schema *jsonschema.Schema
	plain  *plainSchema
	root   shape
	all    shape // every schema that root can reach
	// costly says that validation may take more than linear time.
	costly bool
	// everywhere maps a name's letters to the identity field that every
	// argument of such a name takes, at any depth.
	everywhere map[string]string
	holders    map[*jsonschema.Schema]*holder
	slots      []slot
}

// onlyTenant is what most binders have for everywhere.
var onlyTenant = map[string]string{Letters(TenantField): TenantField}

// slot is one place in the arguments that the gateway fills.
type slot struct {
	path  []string
	field string // "" for a fixed value
	fixed jsontext.Value
	types []string
	// known says that the schema has the argument, and sent that the upstream gets it.
	known, sent bool
	// hidden says that the model may not supply it.
	hidden bool
}

// outlineBinder makes a binder that cannot validate. It returns the schema's document too.
func (r *Rules) outlineBinder() (*binder, *rawjson.Node, error) {
	document, err := parseSchema(r.spec.Schema)
	if err != nil {
		return nil, nil, err
	}
	schema, err := outlineOrCompile(document)
	if err != nil {
		return nil, nil, err
	}
	return r.newBinder(schema), document, nil
}

// callBinder makes the binder that calls use. Compile has found its schema sound.
func (r *Rules) callBinder() *binder {
	document, _ := parseSchema(r.spec.Schema)
	schema, _ := compileSchema(document, false)
	plain := plainOf(schema)
	shareLeaves(document, schema, plain)
	b := r.newBinder(schema)
	b.plain, b.costly = plain, mayBeCostly(b.all)
	return b
}

func (r *Rules) newBinder(schema *jsonschema.Schema) *binder {
	b := &binder{rules: r, schema: schema, root: inPlace(schema), all: reachable(shape{schema}, subschemas), everywhere: onlyTenant}
	b.placeFields()
	b.findHolders()
	return b
}

func (b *binder) placeFields() {
	spec, policy := &b.rules.spec, b.rules.policy
	takesAny := b.root.freeForm()
	for _, fixed := range spec.Fixed {
		b.place(slot{path: argumentPath(fixed.Argument), fixed: rawjson.String(fixed.Value).Bytes(), hidden: true, sent: takesAny || spec.OwnSchema})
	}
	for _, bind := range spec.Binds {
		if bind.In != InArgument {
			continue
		}
		identity := policy.IsIdentity(bind.Field)
		if identity && !strings.HasPrefix(bind.Name, "/") {
			b.everywhere = maps.Clone(b.everywhere)
			b.everywhere[Letters(bind.Name)] = bind.Field
		}
		b.place(slot{path: argumentPath(bind.Name), field: bind.Field, hidden: identity, sent: takesAny || spec.OwnSchema})
	}
	for _, field := range spec.Requirements {
		identity := policy.IsIdentity(field.Name)
		switch {
		case field.Unbound:
		case field.Bind != "":
			b.place(slot{path: argumentPath(field.Bind), field: field.Name, hidden: identity, sent: true})
		case identity:
			b.placeIdentity(field.Name)
		case b.root.has(field.Name) || !b.writes(field.Name):
			b.slots = append(b.slots, b.describe(slot{path: []string{field.Name}, field: field.Name, sent: takesAny}))
		}
	}
}

// placeIdentity binds a declared identity field to the arguments of its name.
// If there is none, a slot still guards the name against other values.
func (b *binder) placeIdentity(field string) {
	names := slices.DeleteFunc(b.root.names(), func(name string) bool { return !SameName(name, field) })
	if len(names) == 0 {
		names = []string{field}
	}
	for _, name := range names {
		b.place(slot{path: []string{name}, field: field, hidden: true})
	}
}

// place adds a slot, unless it is there already or would have no effect.
func (b *binder) place(s slot) {
	s = b.describe(s)
	same := func(other slot) bool { return other.field == s.field && slices.Equal(other.path, s.path) }
	if at := slices.IndexFunc(b.slots, same); at >= 0 {
		b.slots[at].sent = b.slots[at].sent || s.sent
	} else if s.sent || s.hidden {
		b.slots = append(b.slots, s)
	}
}

func (b *binder) describe(s slot) slot {
	argument := b.root.at(s.path)
	s.types, s.known = typesOf(argument), argument != nil
	s.sent = s.sent || s.known
	return s
}

// checkSlots refuses two claims on one argument, so that what a model may
// supply can never land where the gateway writes an identity or a secret.
func (b *binder) checkSlots() error {
	for i, s := range b.slots {
		name := s.name()
		if s.field == "" && s.known && b.rules.spec.Untrusted {
			return fmt.Errorf("the gateway sets the argument %s; leave it out of the schema", name)
		}
		if field := b.identityOf(s.path[len(s.path)-1]); field != "" && field != s.field {
			return fmt.Errorf("the argument %s takes %s, and can take nothing else", name, field)
		}
		for _, other := range b.slots[:i] {
			shared := min(len(s.path), len(other.path))
			again := s.field == other.field && s.field != "" && len(s.path) == len(other.path)
			if !again && slices.EqualFunc(s.path[:shared], other.path[:shared], SameName) {
				return fmt.Errorf("the argument %s is bound twice; give one of the two another argument, or `bind: false`", name)
			}
		}
	}
	return nil
}

// writes reports whether the field has a place in the arguments.
func (b *binder) writes(field string) bool {
	for _, h := range b.holders {
		if slices.ContainsFunc(h.takes, func(s slot) bool { return s.field == field }) {
			return true
		}
	}
	return slices.ContainsFunc(b.slots, func(s slot) bool { return s.field == field && s.sent })
}

func (b *binder) hides(argument string) bool {
	return b.takesIdentity(argument) || slices.ContainsFunc(b.slots, func(s slot) bool {
		return s.hidden && len(s.path) == 1 && SameName(s.path[0], argument)
	})
}
