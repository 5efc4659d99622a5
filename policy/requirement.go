package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Requirement is what a skill declares of one context field.
type Requirement struct {
	Name     string
	Required bool
	Default  jsontext.Value
	// Bind is the argument that takes the value, as a name or a JSON pointer.
	// If it is empty, that is the argument of the field's name, unless Unbound.
	Bind    string
	Unbound bool
	// Unfiltered keeps the field out of a search's filters.
	Unfiltered bool
	// Sensitive keeps its value out of every account of a call.
	Sensitive bool
	// Hint says in words what the field means, for the model and for routing.
	Hint string

	timeRange bool
	types     []string
	listed    jsontext.Value     // the schema that the model sees
	schema    *jsonschema.Schema // nil if the types say everything
	plain     *plainSchema
}

// Requirements are a skill's declarations, in the order written.
type Requirements []Requirement

// Get finds a field's requirement, or returns nil.
func (requirements Requirements) Get(field string) *Requirement {
	for i := range requirements {
		if requirements[i].Name == field {
			return &requirements[i]
		}
	}
	return nil
}

// FieldError is a mistake in one field's declaration.
type FieldError struct {
	Field string
	Err   error
}

func (e *FieldError) Error() string { return fmt.Sprintf("the field %s: %v", e.Field, e.Err) }
func (e *FieldError) Unwrap() error { return e.Err }

// ParseRequirements reads the value of a skill's context_requirements.
func ParseRequirements(declared jsontext.Value) (Requirements, error) {
	if len(declared) == 0 {
		return nil, nil
	}
	object, err := rawjson.ParseDeep(declared)
	if err != nil {
		return nil, err
	}
	if object.Given() && !object.IsObject() {
		example := TenantField
		if names := object.Items(); len(names) > 0 && names[0].Text() != "" {
			example = names[0].Text()
		}
		return nil, fmt.Errorf("context_requirements maps each field to its requirement, as in {%s: {required: true, type: string}}", example)
	}
	if len(object.Members()) > MaxFields {
		return nil, fmt.Errorf("context_requirements is over the limit of %d fields", MaxFields)
	}
	var requirements Requirements
	for _, member := range object.Members() {
		requirement, err := parseRequirement(member.Name, member.Value)
		if err == nil {
			err = requirements.checkBeside(&requirement)
		}
		if err != nil {
			return nil, &FieldError{member.Name, err}
		}
		requirements = append(requirements, requirement)
	}
	return requirements, nil
}

func (requirements Requirements) checkBeside(added *Requirement) error {
	fills := func(r *Requirement) bool { return r.Name == startField || r.Name == endField }
	for i := range requirements {
		other := &requirements[i]
		if added.timeRange && (other.timeRange || fills(other)) || other.timeRange && fills(added) {
			return fmt.Errorf("a time_range fills %s and %s, so it cannot stand beside %s", startField, endField, other.Name)
		}
	}
	return nil
}

var fieldName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// CheckFieldName says why a context field cannot have the name.
func CheckFieldName(name string) error {
	switch {
	case !fieldName.MatchString(name) || utf8.RuneCountInString(name) > 64:
		return errors.New("a field's name is 1 to 64 letters, digits, _, - and dots")
	case name == "reason":
		return errors.New("the name reason belongs to context_used; choose another")
	case name != TenantField && SameName(name, TenantField):
		return fmt.Errorf("spell the field %s; it binds to an argument named %s by itself", TenantField, name)
	}
	return nil
}

func parseRequirement(name string, declared *rawjson.Node) (Requirement, error) {
	r := Requirement{Name: name}
	if err := CheckFieldName(name); err != nil {
		return r, err
	}
	if !declared.IsObject() {
		return r, errors.New("write its requirement as {required: true, type: string}")
	}
	if err := r.takeOwnKeywords(declared); err != nil {
		return r, err
	}
	if err := r.compile(declared); err != nil {
		return r, err
	}
	if r.Default != nil {
		if expected, actual := r.check(rawjson.Raw(r.Default)); expected != "" {
			return r, fmt.Errorf("its default must be %s, not %s", expected, actual)
		}
	}
	return r, nil
}

// takeOwnKeywords leaves plain JSON Schema in declared.
func (r *Requirement) takeOwnKeywords(declared *rawjson.Node) error {
	if declared.Get("required").Kind() != '[' && declared.Take("required").Decode(&r.Required) != nil {
		return errors.New("required is true or false")
	}
	if declared.Take("sensitive").Decode(&r.Sensitive) != nil {
		return errors.New("sensitive is true or false")
	} else if r.Sensitive && r.Name == TenantField {
		return errors.New("the ledger is filed by tenant, so tenant_id cannot be sensitive")
	}
	filter := true
	if declared.Take("filter").Decode(&filter) != nil {
		return errors.New("filter is true or false")
	}
	bind := declared.Take("bind")
	r.Bind, r.Unbound, r.Unfiltered = bind.Text(), bind.Kind() == 'f', !filter
	if bind != nil && r.Bind == "" && !r.Unbound && bind.Kind() != 't' {
		return errors.New("bind is an argument's name, a JSON pointer, or false")
	}
	if fallback := declared.Take("default"); fallback.Given() {
		r.Default = fallback.Bytes()
	}
	if example := declared.Take("example_value"); example != nil {
		declared.Set("examples", rawjson.Array(example))
	}
	r.Hint = strings.TrimSpace(declared.Get("description").Text() + " " + declared.Take("semantic_hint").Text())
	if r.Hint != "" {
		declared.Set("description", rawjson.String(r.Hint))
	}
	return nil
}

var (
	jsonTypes   = []string{"string", "integer", "number", "boolean", "array", "object"}
	annotations = strings.Fields("title description examples deprecated readOnly writeOnly $comment")
	assertions  = strings.Fields(`type enum const format pattern minLength maxLength minimum maximum exclusiveMinimum
		exclusiveMaximum multipleOf items prefixItems contains minContains maxContains minItems maxItems uniqueItems
		unevaluatedItems properties patternProperties additionalProperties unevaluatedProperties propertyNames required
		minProperties maxProperties dependentRequired dependentSchemas allOf anyOf oneOf not if then else
		contentEncoding contentMediaType contentSchema`)
)

func (r *Requirement) compile(schema *rawjson.Node) error {
	if r.timeRange = schema.Get("type").Text() == TimeRangeType; r.timeRange {
		schema.Set("type", rawjson.From([]string{"string", "object"}))
		schema.Set("description", rawjson.String(strings.TrimSpace(r.Hint+" One of: "+timeRangeForms+".")))
	} else if name := schema.Get("type").Text(); name != "" && !slices.Contains(jsonTypes, name) {
		return fmt.Errorf("the type %q is not known; use %s or %s", name, strings.Join(jsonTypes, ", "), TimeRangeType)
	}
	r.listed = schema.Bytes()
	simple := schema.Get("type").Kind() != '['
	for _, keyword := range schema.Members() {
		if slices.Contains(assertions, keyword.Name) {
			simple = simple && keyword.Name == "type" && keyword.Value.Kind() == '"'
		} else if !slices.Contains(annotations, keyword.Name) && !strings.HasPrefix(keyword.Name, "x-") {
			return fmt.Errorf("the keyword %q is not known; use JSON Schema's, or required, default, bind, filter, sensitive, example_value or semantic_hint", keyword.Name)
		}
	}
	if simple {
		r.types = strings.Fields(schema.Get("type").Text())
		return nil
	}
	compiled, err := compileSchema(schema, true)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(reachable(shape{compiled}, subschemas), func(s *jsonschema.Schema) bool { return s.Ref != nil }) {
		return errors.New("a requirement is listed inside a tool's schema, so it cannot hold a $ref; write it out")
	}
	r.schema, r.plain, r.types = compiled, plainOf(compiled), typesOf(inPlace(compiled))
	return nil
}

const meetsRequirement = "a value that meets the requirement"

// check says how a value fails the requirement. Both texts are "" if it meets it.
func (r *Requirement) check(value *rawjson.Node) (expected, actual string) {
	if r.timeRange {
		if _, ok := parseTimeRange(value, time.Time{}); !ok {
			return TimeRangeType + " (" + timeRangeForms + ")", clip(string(value.Bytes()))
		}
	}
	if !hasType(value, r.types) {
		return strings.Join(r.types, " or "), typeOf(value)
	}
	if r.schema != nil {
		if broken := validate(r.schema, r.plain, rawjson.Raw(value.Bytes()), true); broken != nil {
			return meetsRequirement + " (" + broken[0].reason + ")", clip(string(value.Bytes()))
		}
	}
	return "", ""
}
