package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Spec is everything that the operator and the upstream say of one skill.
type Spec struct {
	Modes        []Mode // nil allows strict and adaptive
	Requirements Requirements
	Schema       jsontext.Value // of the arguments; nil allows any
	Binds        []Bind
	Fixed        []Fixed
	Tenancy      Tenancy
	// Searches says that the declared fields filter a search of the caller's
	// own documents.
	Searches bool
	// Local says that no upstream is called, so nothing can be withheld.
	Local bool
	// OwnSchema says that the operator wrote Schema for the model, so Binds
	// and Fixed apply whether or not it has their arguments.
	OwnSchema bool
	// ReportOnly lets a call run whose context is not valid, unless the fault
	// is in an identity field or a search's filter.
	ReportOnly bool
	// Untrusted says that a tenant wrote Schema, which therefore must not
	// describe a Fixed argument: validation would reveal its value.
	Untrusted bool
}

// Place is a part of an upstream request.
type Place string

// The places that a field can be bound into.
const (
	InHeader   Place = "header"
	InQuery    Place = "query"
	InArgument Place = "argument"
)

// Bind sends a field to a header, a query parameter or an argument, the last
// by name or JSON pointer.
type Bind struct {
	Field string `json:"field"`
	In    Place  `json:"in"`
	Name  string `json:"name"`
}

// Fixed gives an argument, by name or JSON pointer, a value that may be secret.
type Fixed struct {
	Argument string `json:"argument"`
	Value    string `json:"value"`
}

// Tenancy is the operator's word on a service that is sent no tenant argument.
type Tenancy string

// The kinds of tenancy.
const (
	TenancyContext Tenancy = "context" // it reads the tenant from the context sent
	TenancyShared  Tenancy = "shared"  // it holds no tenant's data
)

// The reasons for which Compile withholds a skill whose definition is sound.
var (
	ErrNoTenant = errors.New("it would receive no tenant; give its upstream a `bind tenant_id` line, `tenancy context` or `tenancy shared`")
	errNoSource = errors.New("it takes a tenant, but nothing says where that comes from; add `context tenant_id claim NAME`")
)

// Rules are a compiled Spec. They are safe for concurrent use.
type Rules struct {
	policy *Policy
	spec   Spec
	// fields is what the skill declares, with a bare entry for each field
	// that only a Bind names.
	fields Requirements
	listed jsontext.Value
	// needsTenant says that no call runs without a tenant, in any mode.
	needsTenant bool
	// tenantInArguments says that the arguments are the tenant's only way upstream.
	tenantInArguments bool
	// binder is made on the first call: it holds the compiled schema,
	// which is large, and most skills of a large catalogue are never called.
	binder func() *binder
}

// Compile prepares a skill's rules. An error means that it must be withheld.
func (p *Policy) Compile(spec Spec) (*Rules, error) {
	if spec.Modes == nil {
		spec.Modes = []Mode{Strict, Adaptive}
	}
	r := &Rules{policy: p, spec: spec, fields: slices.Clip(spec.Requirements)}
	for _, bind := range spec.Binds {
		if r.fields.Get(bind.Field) == nil {
			r.fields = append(r.fields, Requirement{Name: bind.Field, Unbound: true, Unfiltered: true})
		}
	}
	binder, document, err := r.outlineBinder()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(binder.checkSlots(), r.settleTenancy(binder)); err != nil {
		return nil, err
	}
	r.listed, r.binder = binder.listedSchema(document), sync.OnceValue(r.callBinder)
	return r, nil
}

func (r *Rules) settleTenancy(binder *binder) error {
	declared := r.spec.Requirements.Get(TenantField)
	outside := r.spec.Tenancy == TenancyContext ||
		slices.ContainsFunc(r.spec.Binds, func(b Bind) bool { return b.Field == TenantField && b.In != InArgument })
	beside := outside || declared != nil && declared.Required // it is in context_enhanced
	inArguments := binder.writes(TenantField)
	source := r.policy.source(TenantField)
	switch {
	case (beside || inArguments) && source == nil && !r.policy.Open:
		return errNoSource
	case source != nil && source.Claim != "" && !beside && !inArguments && !r.spec.Local && r.spec.Tenancy != TenancyShared:
		return ErrNoTenant
	}
	r.needsTenant = beside || r.policy.MultiTenant() && (inArguments || r.spec.Searches)
	r.tenantInArguments = r.needsTenant && inArguments && !outside && !r.spec.Local && r.spec.Tenancy != TenancyShared
	return nil
}

// Schema is the arguments' schema as the model may see it.
func (r *Rules) Schema() jsontext.Value { return r.listed }

// Declares reports whether the skill, or a binding of its upstream, knows the field.
func (r *Rules) Declares(field string) bool { return r.fields.Get(field) != nil }

// Sensitive reports whether the skill marks the field as sensitive.
func (r *Rules) Sensitive(field string) bool {
	declared := r.fields.Get(field)
	return declared != nil && declared.Sensitive
}

// SensitiveArgument reports whether an argument of the name takes a sensitive field.
func (r *Rules) SensitiveArgument(name string) bool {
	return slices.ContainsFunc(r.binder().slots, func(s slot) bool {
		return SameName(s.path[len(s.path)-1], name) && (r.policy.Sensitive[s.field] || r.Sensitive(s.field))
	})
}

// Hides reports whether the gateway alone fills a top-level argument.
func (r *Rules) Hides(argument string) bool { return r.binder().hides(argument) }

func (r *Rules) allow(mode Mode) error {
	if slices.Contains(r.spec.Modes, mode) {
		return nil
	}
	allowed := strings.Trim(fmt.Sprint(r.spec.Modes), "[]")
	return refuse(ModeNotAllowed, "this skill does not run in the mode %s; set X-MCP-Context-Mode to one of: %s", mode, allowed)
}

// WithDefaults fills identity fields from the skill's defaults, which only an
// adaptive call to an open gateway may use.
func (r *Rules) WithDefaults(id Identity, mode Mode) Identity {
	if !r.policy.Open || mode != Adaptive {
		return id
	}
	for _, field := range r.fields {
		absent := id.Fields.Get(field.Name) == nil && !id.unsettled.mentions(field.Name)
		if absent && field.Default != nil && r.policy.IsIdentity(field.Name) {
			value := rawjson.Raw(fit(field.Default, []string{"string"}))
			if identityExpects(field.Name, value) == "" {
				id.Fields = append(slices.Clip(id.Fields), Field{Name: field.Name, Value: value.Bytes(), Source: FromDefault})
			}
		}
	}
	return id
}

// argumentPath reads an argument's name or JSON pointer.
func argumentPath(name string) []string {
	if strings.HasPrefix(name, "/") {
		return slices.Collect(jsontext.Pointer(name).Tokens())
	}
	return []string{name}
}

func parseSchema(schema jsontext.Value) (*rawjson.Node, error) {
	if schema == nil {
		return rawjson.Object().Set("type", rawjson.String("object")), nil
	}
	document, err := rawjson.ParseDeep(schema)
	if err == nil && !document.IsObject() {
		err = errors.New("it must be an object")
	}
	if err != nil {
		return nil, fmt.Errorf("not a valid JSON Schema: %w", err)
	}
	return document, nil
}
