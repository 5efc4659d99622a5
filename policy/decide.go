package policy

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// The members of context_enhanced that a time range becomes.
const startField, endField = "start_time", "end_time"

// Input is one call, as far as the policy cares.
type Input struct {
	Mode     Mode
	Identity Identity
	Stored   Fields // pinned under the call's context id
	Request  Fields
	// Arguments is a JSON object, or nil for none.
	Arguments jsontext.Value
	// Today is any instant of the day that relative time ranges count from.
	Today time.Time
	// Partial says that no tool will run: the call lists, completes or watches.
	// It is held to its identity, but not to modes, missing fields or the schema.
	Partial bool
	// MaskFixed keeps Fixed values out of a decision that will only be shown.
	MaskFixed bool
}

// Decision is an approved call.
type Decision struct {
	// Fields is the identity fields and the skill's declared ones.
	Fields Fields
	// Arguments is what the tool receives. It may hold fixed secrets.
	Arguments jsontext.Value
	// Applied names the fields that were written into Arguments.
	Applied []string
	// Bound is what goes into headers and query parameters.
	Bound []Bound
	// Filters is what a search must match, beside the tenant and the range.
	Filters Fields
	// Range is what the field RangeField stands for. RangeFilter names that
	// field too if it filters a search.
	Range                   *TimeRange
	RangeField, RangeFilter string
	// Pins is the request's values that the stored context does not hold yet.
	Pins Fields
	// Reported is the refusal that ReportOnly waived, if any.
	Reported *Refusal
}

// Bound is a Bind with its value.
type Bound struct {
	Bind
	Value string
}

// decider is the state of one decision.
type decider struct {
	*Rules
	Input
	*Decision
	binder    *binder
	arguments *rawjson.Node
	problems  Problems
	// misspelt is the refusal of a variant of an argument that holds an identity field.
	misspelt error
}

// Decide approves a call or returns a *Refusal.
func (r *Rules) Decide(in Input) (*Decision, error) {
	if err := r.allow(in.Mode); err != nil && !in.Partial {
		return nil, err
	}
	d := decider{Rules: r, Input: in, binder: r.binder(), problems: in.Identity.unsettled.clone()}
	d.Decision = &Decision{Fields: append(make(Fields, 0, len(in.Identity.Fields)+len(r.fields)), in.Identity.Fields...)}
	if err := d.run(); err != nil {
		return nil, err
	}
	return d.Decision, nil
}

func (d *decider) run() error {
	if err := d.readArguments(); err != nil {
		return err
	}
	if err := d.findPins(); err != nil {
		return err
	}
	if err := d.resolveFields(); err != nil {
		return err
	}
	if err := d.checkSentIdentity(); err != nil {
		return err
	}
	if err := d.reportProblems(); err != nil {
		return err
	}
	return d.bind()
}

func (d *decider) readArguments() (err error) {
	if d.Input.Arguments == nil || d.Input.Arguments.Kind() == 'n' {
		d.arguments = rawjson.Object()
	} else if d.arguments, err = rawjson.ParseDeep(d.Input.Arguments); err != nil {
		return refuse(InvalidRequest, "the arguments cannot be read: %v", err)
	} else if !d.arguments.IsObject() {
		return refuse(InvalidRequest, "the arguments must be a JSON object")
	}
	return nil
}

func (d *decider) findPins() error {
	for _, field := range d.Request {
		if d.policy.IsIdentity(field.Name) {
			continue
		}
		if declared := d.fields.Get(field.Name); declared != nil {
			field = d.coerce(field, declared)
		} else if err := d.checkUndeclared(field.Name); err != nil {
			return err
		}
		if pinned := d.Stored.Get(field.Name); pinned == nil {
			d.Pins = append(d.Pins, field)
		} else if !d.agree(pinned.Value, field.Value) {
			return PinnedConflict(field.Name)
		}
	}
	return nil
}

// PinnedConflict is the refusal of a call that would change a pinned field.
func PinnedConflict(field string) error {
	return refuse(Conflict, "%s is pinned to another value under this context id; leave it out, or use a new id", clip(field))
}

func (d *decider) checkUndeclared(name string) error {
	if d.policy.Declares(name) {
		return nil
	}
	for _, declared := range d.fields {
		if SameName(name, declared.Name) {
			return refuse(InvalidRequest, "the context field %q must be spelled %q", clip(name), declared.Name)
		}
	}
	if d.Mode == Strict {
		d.problems.UnknownFields = append(d.problems.UnknownFields, name)
	}
	return nil
}

// coerce reads a string as the number or boolean that the field must be.
func (d *decider) coerce(field Field, declared *Requirement) Field {
	if value := rawjson.Raw(field.Value); d.Mode == Adaptive && value.Kind() == '"' && !hasType(value, declared.types) {
		if other := respell(value, declared.types); other != nil {
			field.CoercedFrom, field.Value = field.Value, other.Bytes()
		}
	}
	return field
}

func (d *decider) agree(a, b jsontext.Value) bool {
	x, y := rawjson.Raw(a), rawjson.Raw(b)
	return rawjson.Equal(x, y) || d.Mode == Adaptive && x.Plain() == y.Plain()
}

func (d *decider) resolveFields() error {
	for i := range d.fields {
		declared := &d.fields[i]
		if d.policy.IsIdentity(declared.Name) {
			d.checkIdentity(declared)
		} else if err := d.resolve(declared); err != nil {
			return err
		}
	}
	if d.needsTenant && d.Fields.Get(TenantField) == nil {
		d.problems.missing(TenantField)
	}
	return nil
}

// checkIdentity holds an identity field to its requirement, in every mode.
func (d *decider) checkIdentity(declared *Requirement) {
	field := d.Fields.Get(declared.Name)
	if field == nil {
		bound := slices.ContainsFunc(d.spec.Binds, func(b Bind) bool { return b.Field == declared.Name })
		if declared.Required || bound || declared.Name != TenantField && d.binder.writes(declared.Name) {
			d.problems.missing(declared.Name)
		}
		return
	}
	typed := *field
	if field.Source == FromRequest && field.Name != TenantField {
		typed = d.coerce(typed, declared)
	} else { // a caller cannot respell a claim, and a tenant is always text
		typed.Value = fit(field.Value, declared.types)
	}
	if d.accept(typed, declared) && field.Name != TenantField {
		*field = typed
	}
}

func (d *decider) resolve(declared *Requirement) error {
	field, err := d.given(declared)
	if err != nil {
		return err
	}
	if field.Value == nil && d.Mode == Adaptive {
		field = Field{Name: declared.Name, Value: declared.Default, Source: FromDefault}
	}
	if field.Value == nil {
		if declared.Required && !d.Partial && (d.Mode != None || d.spec.Searches && !declared.Unfiltered) {
			d.problems.missing(declared.Name)
		}
	} else if d.accept(field, declared) {
		d.Fields = append(d.Fields, field)
	}
	return nil
}

// given finds the one value that the field's sources agree on, if any.
func (d *decider) given(declared *Requirement) (field Field, err error) {
	if sent := cmp.Or(d.Stored.Get(declared.Name), d.Request.Get(declared.Name)); sent != nil {
		field = d.coerce(*sent, declared)
	}
	for _, s := range d.binder.slots {
		if s.field != declared.Name {
			continue
		}
		value := d.arguments.At(s.path...)
		if !value.Given() {
			continue
		}
		if s.known && !hasType(value, declared.types) && hasType(value, s.types) {
			value = rawjson.Raw(fit(value.Bytes(), declared.types)) // the model followed the tool's own schema
		}
		argument := d.coerce(Field{Name: declared.Name, Value: value.Bytes(), Source: FromArgument}, declared)
		if field.Value == nil {
			field = argument
		} else if !d.agree(field.Value, argument.Value) {
			return field, refuse(Conflict, "the argument %s differs from the call's %s %s; leave the argument out",
				s.name(), field.Source, declared.Name)
		}
	}
	return field, nil
}

// accept checks a value, and notes what it means for a search.
func (d *decider) accept(field Field, declared *Requirement) bool {
	value := rawjson.Raw(field.Value)
	if expected, actual := declared.check(value); expected != "" {
		if declared.Sensitive || d.policy.Sensitive[field.Name] {
			if actual = typeOf(value); strings.HasPrefix(expected, meetsRequirement) {
				expected = meetsRequirement // the validator's reason quotes the value
			}
		}
		d.problems.invalid(field.Name, expected, actual)
		return false
	}
	filters := d.spec.Searches && !declared.Unfiltered && field.Name != TenantField
	if declared.timeRange {
		span, _ := parseTimeRange(value, d.Today.In(cmp.Or(d.policy.Zone, time.UTC)))
		if d.Range, d.RangeField = &span, field.Name; filters {
			d.RangeFilter = field.Name
		}
	} else if filters {
		d.Filters = append(d.Filters, field)
	}
	return true
}

func (d *decider) reportProblems() error {
	err := d.problems.refusal(d.policy)
	refusal, _ := errors.AsType[*Refusal](err)
	if err == nil || !d.spec.ReportOnly || slices.ContainsFunc(d.problems.declared(), d.scopesData) {
		return err
	}
	d.Reported = refusal
	d.Pins = slices.DeleteFunc(d.Pins, func(pin Field) bool {
		return d.problems.mentions(pin.Name) || slices.Contains(d.problems.UnknownFields, pin.Name)
	})
	return nil
}

// scopesData reports whether a call without the field could reach more data.
func (d *decider) scopesData(field string) bool {
	return d.policy.IsIdentity(field) || d.spec.Searches && !d.fields.Get(field).Unfiltered
}

// Enhanced is the context_enhanced object that an upstream receives.
func (d *Decision) Enhanced() jsontext.Value {
	enhanced := append(make([]byte, 0, d.Fields.size()), '{')
	for i := range d.Fields {
		if field := &d.Fields[i]; d.Range == nil || field.Name != startField && field.Name != endField {
			enhanced = append(rawjson.AppendName(enhanced, field.Name), field.Value...)
		}
	}
	if d.Range != nil {
		enhanced = rawjson.AppendString(rawjson.AppendName(enhanced, startField), d.Range.Start.Format(time.RFC3339Nano))
		enhanced = rawjson.AppendString(rawjson.AppendName(enhanced, endField), d.Range.End.Format(time.RFC3339Nano))
	}
	return append(enhanced, '}')
}
