package policy

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

func (s *slot) name() string { return strings.Join(s.path, ".") }

// checkSentIdentity refuses arguments that say anything of their own where
// the gateway writes, whether or not the schema has them.
func (d *decider) checkSentIdentity() error {
	for i := range d.binder.slots {
		if err := d.checkSlot(&d.binder.slots[i]); err != nil {
			return err
		}
	}
	return d.checkEverywhere(d.arguments)
}

func (d *decider) checkEverywhere(node *rawjson.Node) error {
	for _, member := range node.Members() {
		var err error
		if field := d.binder.identityOf(member.Name); field != "" {
			err = d.checkSent(member.Name, member.Value, field)
		} else {
			err = d.checkEverywhere(member.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decider) checkSlot(s *slot) error {
	node := d.arguments
	for depth, name := range s.path {
		if node.Given() && !node.IsObject() {
			return refuse(InvalidRequest, "the argument %s must be an object", strings.Join(s.path[:depth], "."))
		}
		for _, member := range node.Members() {
			if member.Name == name || !SameName(member.Name, name) {
				continue
			}
			if s.hidden && s.field != "" && depth == len(s.path)-1 {
				if err := d.checkSent(member.Name, member.Value, s.field); err != nil {
					return err
				}
			} else if !d.binder.root.at(s.path[:depth]).has(member.Name) {
				return refuse(InvalidRequest, "the argument %q must be spelled %q", clip(member.Name), name)
			}
		}
		node = node.Get(name)
	}
	switch {
	case !s.hidden || node == nil:
		return nil
	case s.field == "":
		// Even the right value is refused, or refusals would reveal it.
		return refuse(InvalidRequest, "the gateway sets the argument %s; leave it out", s.name())
	}
	return d.checkSent(s.name(), node, s.field)
}

// checkSent lets an argument repeat an identity field, and nothing else.
func (d *decider) checkSent(argument string, sent *rawjson.Node, name string) error {
	if items := sent.Items(); len(items) == 1 {
		sent = items[0]
	}
	switch field := d.Fields.Get(name); {
	case field == nil && (d.policy.Open || d.problems.mentions(name)):
		d.problems.missing(name)
	case field != nil && sent.Given() && sent.Plain() == field.Text():
	case field != nil && d.policy.Open && field.Source == FromRequest:
		return refuse(Conflict, "the argument %s differs from the context's %s; leave the argument out", clip(argument), name)
	default:
		return refuse(Forbidden, "the argument %s is not your %s; leave it out, and the gateway fills it in", clip(argument), name)
	}
	return nil
}

// bind writes the context into the call, and validates what the schema knows of it.
func (d *decider) bind() (err error) {
	d.fillSlots(true)
	d.fillEverywhere(d.arguments, d.binder.root, false)
	d.dropRepeatedIdentity()
	if err := cmp.Or(d.misspelt, d.validateArguments()); err != nil {
		return err
	}
	d.fillSlots(false)
	for _, s := range d.binder.slots {
		if last := len(s.path) - 1; d.MaskFixed && s.field == "" && s.sent {
			d.arguments.At(s.path[:last]...).Set(s.path[last], rawjson.String(Masked))
		}
	}
	if d.tenantInArguments && !slices.Contains(d.Applied, TenantField) {
		return refuse(InvalidRequest, "these arguments leave no place for the tenant; include the object or list that the tool scopes by")
	}
	d.Decision.Arguments = d.arguments.Bytes()
	d.Bound, err = d.policy.BindOutside(d.spec.Binds, d.Fields)
	return err
}

// fillSlots writes the slots that the schema knows and clears the others, or,
// once the arguments are validated, writes those others.
func (d *decider) fillSlots(known bool) {
	for _, s := range d.binder.slots {
		parents, name := s.path[:len(s.path)-1], s.path[len(s.path)-1]
		if known && !s.known {
			d.arguments.At(parents...).Delete(name)
		}
		field := d.Fields.Get(s.field)
		if !s.sent || s.known != known || field == nil && s.field != "" {
			continue
		}
		value := s.fixed
		if field != nil {
			value = field.Value
		}
		parent := d.arguments
		for _, step := range parents {
			parent = parent.Child(step)
		}
		parent.Set(name, rawjson.Raw(fit(value, s.types)))
		d.applied(s.field)
	}
}

func (d *decider) applied(field string) {
	if field != "" && !slices.Contains(d.Applied, field) {
		d.Applied = append(slices.Grow(d.Applied, len(d.Fields)-len(d.Applied)), field)
	}
}

// dropRepeatedIdentity removes top-level arguments that only repeat an
// identity field and that the tool does not take.
func (d *decider) dropRepeatedIdentity() {
	d.arguments.DeleteFunc(func(m rawjson.Member) bool {
		return d.binder.takesIdentity(m.Name) && !d.binder.root.has(m.Name)
	})
}

func (d *decider) validateArguments() error {
	if d.Partial {
		return nil
	}
	broken := validate(d.binder.schema, d.binder.plain, d.arguments, d.binder.costly)
	for i := range broken {
		if slices.ContainsFunc(broken[i].missing, d.binder.takesIdentity) && d.Fields.Get(TenantField) == nil {
			return Problems{MissingFields: []string{TenantField}}.refusal(d.policy)
		}
		for _, s := range d.binder.slots {
			if s.field == "" && hasPrefix(broken[i].path, s.path) {
				broken[i].reason = "the operator's fixed value does not fit the schema"
			}
		}
	}
	if broken != nil {
		return refuse(InvalidRequest, "the arguments do not fit the tool's schema: %s", describe(broken))
	}
	return nil
}

// BindOutside gives the values that binds put into headers and query
// parameters. It refuses if an identity field among them has none.
func (p *Policy) BindOutside(binds []Bind, fields Fields) (bound []Bound, err error) {
	var problems Problems
	for _, bind := range binds {
		field := fields.Get(bind.Field)
		if field == nil && bind.In != InArgument && p.IsIdentity(bind.Field) {
			problems.missing(bind.Field)
		}
		if field == nil || bind.In == InArgument {
			continue
		}
		text := field.Text()
		// A server trims a header, which would merge "acme " with "acme".
		if bind.In == InHeader && (strings.TrimSpace(text) != text || strings.ContainsFunc(text, unicode.IsControl)) {
			return nil, refuse(InvalidRequest, "%s travels in a header, so it cannot hold control characters or begin or end with a space", field.Name)
		}
		bound = append(bound, Bound{bind, text})
	}
	return bound, problems.refusal(p)
}
