package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Audit is what a skill's rules enforce, for an operator to review. Arguments
// are named by JSON pointers, where * stands for every item or member.
type Audit struct {
	Modes []Mode `json:"modes"`
	// Bound lists where context fields are written.
	Bound []Bind `json:"bound"`
	// Filters lists the fields that a search is held to.
	Filters []string `json:"filters,omitempty"`
	// Fixed lists the arguments that have the operator's value.
	Fixed []string `json:"fixed,omitempty"`
	// Unbound lists the arguments that look like identity, yet are the model's to choose.
	Unbound []string `json:"unbound_identity,omitempty"`
}

// Audit describes the rules.
func (r *Rules) Audit() Audit {
	b, _, _ := r.outlineBinder() // Compile has seen this succeed; the one that calls use would stay in memory
	audit := Audit{Modes: r.spec.Modes, Filters: r.filters()}
	for _, s := range b.slots {
		if s.sent && s.field == "" {
			audit.Fixed = append(audit.Fixed, pointer(s.path))
		} else if s.sent {
			audit.Bound = append(audit.Bound, Bind{s.field, InArgument, pointer(s.path)})
		}
	}
	b.eachArgument(func(path []string, schema *jsonschema.Schema) {
		name := path[len(path)-1]
		if field := b.identityOf(name); field != "" {
			audit.Bound = append(audit.Bound, Bind{field, InArgument, pointer(path)})
		} else if r.policy.looksLikeIdentity(name) && b.holders[schema] == nil && !b.fills(path) && !isFlag(schema) {
			audit.Unbound = append(audit.Unbound, pointer(path))
		}
	})
	audit.Bound = append(audit.Bound, slices.DeleteFunc(slices.Clone(r.spec.Binds), func(b Bind) bool { return b.In == InArgument })...)
	slices.SortFunc(audit.Bound, func(a, b Bind) int {
		return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.In, b.In), cmp.Compare(a.Name, b.Name))
	})
	slices.Sort(audit.Unbound)
	audit.Bound, audit.Unbound = slices.Compact(audit.Bound), slices.Compact(audit.Unbound)
	return audit
}

func (r *Rules) filters() (fields []string) {
	if !r.spec.Searches {
		return nil
	}
	if r.policy.MultiTenant() {
		fields = append(fields, TenantField)
	}
	for _, field := range r.fields {
		if !field.Unfiltered && field.Name != TenantField {
			fields = append(fields, field.Name)
		}
	}
	return fields
}

// eachArgument visits the properties at any depth. A schema that is used in
// several places is visited at the first, and wherever a slot sets it apart.
func (b *binder) eachArgument(visit func(path []string, schema *jsonschema.Schema)) {
	type place struct {
		schema *jsonschema.Schema
		path   []string
	}
	type visited struct {
		schema *jsonschema.Schema
		slot   string
	}
	seen := map[visited]bool{}
	for pending := []place{{schema: b.schema}}; len(pending) > 0; pending = pending[1:] {
		at := pending[0]
		key := visited{schema: at.schema}
		if slices.ContainsFunc(b.slots, func(s slot) bool { return hasPrefix(s.path, at.path) }) {
			key.slot = "#" + pointer(at.path)
		}
		if seen[key] {
			continue
		}
		seen[key] = true
		same := branches(at.schema)
		for _, schema := range same {
			pending = append(pending, place{schema, at.path})
		}
		for _, name := range (shape{at.schema}).names() {
			property := place{at.schema.Properties[name], append(slices.Clip(at.path), name)}
			visit(property.path, property.schema)
			pending = append(pending, property)
		}
		for _, schema := range unnamedParts(at.schema) {
			pending = append(pending, place{schema, append(slices.Clip(at.path), "*")})
		}
	}
}

// unnamedParts lists the schemas of a value's items, and of members that s does not name.
func unnamedParts(s *jsonschema.Schema) []*jsonschema.Schema {
	found := slices.Concat(tuple(s), itemSchemas(s, len(tuple(s))))
	for _, schema := range s.PatternProperties {
		found = append(found, schema)
	}
	return appendSchemas(found, s.AdditionalProperties, s.UnevaluatedProperties)
}

// fills reports whether the gateway alone writes the argument, or a part of it.
func (b *binder) fills(path []string) bool {
	return slices.ContainsFunc(b.slots, func(s slot) bool {
		return s.hidden && (hasPrefix(path, s.path) || hasPrefix(s.path, path))
	})
}

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func pointer(path []string) string {
	var joined jsontext.Pointer
	for _, name := range path {
		joined = joined.AppendToken(name)
	}
	return string(joined)
}

func isFlag(schema *jsonschema.Schema) bool {
	return slices.Equal(typesOf(inPlace(schema)), []string{"boolean"})
}

var (
	wordBreak    = regexp.MustCompile(`(\p{Ll})(\p{Lu})|[^\pL\pN]+`)
	identityName = regexp.MustCompile(`(^|_)(tenant|org|organi[sz]ation|account|acct|workspace|company|companies|customer|client|merchant|team|realm|owner|user)s?` +
		`(_?(id|uuid|guid|slug|key|name|code|number|no)s?)?$`)
)

// looksLikeIdentity reports whether a name ends in a word for whose data is meant.
func (p *Policy) looksLikeIdentity(name string) bool {
	words := strings.Trim(strings.ToLower(wordBreak.ReplaceAllString(name, "${1}_${2}")), "_")
	return identityName.MatchString(words) || slices.ContainsFunc(p.Identity, func(field IdentityField) bool { return SameName(field.Name, name) })
}
