package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/skill"
)

func parseRegistration(definition jsontext.Value) (*skill.Definition, error) {
	d, err := skill.Parse(definition)
	if err != nil {
		return d, err
	}
	d.ID, d.Name = cmp.Or(d.ID, d.Name), cmp.Or(d.Name, d.ID)
	if d.Capability != nil {
		d.TimeoutMS = cmp.Or(d.TimeoutMS, d.Capability.TimeoutMS)
	}
	switch {
	case d.Kind != skill.Tool:
		return d, errors.New("only tools can be registered")
	case d.IsSet():
		return d, errors.New("allow, auth, report_only, receipt and the other controls are the operator's to set, in a skills file")
	case d.Search != nil && d.Search.Rerank != nil:
		return d, errors.New("rerank names a host, so only a skills file can have it")
	case d.Capability != nil && (d.Upstream != "" || d.Path != ""):
		return d, errors.New("give either capability, or upstream and path")
	}
	return d, skill.CheckName("/id", d.ID)
}

func forbidden(format string, args ...any) error {
	return fault.New(fault.ContextForbidden, format, args...)
}

// skill makes the skill of a tenant's registration.
func (r *registry) skill(tenantKey string, written *skill.Definition, shared *shelf) (*Skill, error) {
	d := *written
	for _, requirement := range d.Requirements {
		if requirement.Default != nil && r.catalog.Policy.IsIdentity(requirement.Name) {
			return nil, forbidden("%s is an identity field, and a registration cannot give it a default", requirement.Name)
		}
	}
	service, err := r.destination(tenantKey, &d)
	if err != nil {
		return nil, err
	} else if service == nil {
		return r.catalog.ownSkill(d.ID, &d, nil)
	}
	d.TimeoutMS = min(d.TimeoutMS, int(time.Duration(cmp.Or(service.Timeout, config.DefaultTimeout)).Milliseconds()))
	switch {
	case service.Kind == config.KindHTTP:
		return r.endpointSkill(&d, service)
	case r.catalog.Service(service.Name) != service: // a registrable host, whose list nobody has read
		return &Skill{Kind: skill.Tool, Name: d.ID, Remote: d.Name, Definition: &d, Service: service, Target: service.Client, catalog: r.catalog}, nil
	}
	at := slices.IndexFunc(shared.all(skill.Tool), func(s *Skill) bool { return s.Service == service && (s.Remote == d.Name || s.Name == d.Name) })
	if at < 0 || !shared.all(skill.Tool)[at].usable() {
		return nil, fmt.Errorf("name must be a tool that upstream %s offers", service.Name)
	}
	listed := shared.all(skill.Tool)[at]
	return listed.copyAs(d.ID, &d), r.inherit(&d, listed.Definition, listed.Name)
}

// inherit holds a registration to the operator's entry for the tool that it stands for.
func (r *registry) inherit(d, operator *skill.Definition, name string) error {
	if operator.Search != nil {
		return forbidden("this endpoint is given search results by the operator's skill, and cannot be registered")
	}
	requirements := slices.Clone(operator.Requirements)
	for _, own := range d.Requirements {
		switch {
		case requirements.Get(own.Name) != nil:
		case own.Bind != "": // it would be written whatever the tool's schema says
			return forbidden("the field %s cannot have `bind`, since the operator decides this tool's arguments", own.Name)
		case operator != undeclared && !r.catalog.Policy.IsIdentity(own.Name):
			return forbidden("the operator's skill for this tool has no field %s, and a registration cannot add one", own.Name)
		default:
			requirements = append(requirements, own)
		}
	}
	d.StandsFor, d.Requirements, d.Controls = name, requirements, operator.Controls
	d.Scopes = slices.Concat(operator.Scopes, d.Scopes)
	if operator.TimeoutMS > 0 {
		d.TimeoutMS = min(cmp.Or(d.TimeoutMS, operator.TimeoutMS), operator.TimeoutMS)
	}
	if operator != undeclared {
		d.Modes = operator.Modes
	}
	return nil
}

// reserves reports whether the operator has claimed a name for an upstream,
// which may not have listed it yet.
func (c *Catalog) reserves(name string) bool {
	return slices.ContainsFunc(c.feeds, func(f *feed) bool {
		remote, prefixed := strings.CutPrefix(name, f.service.Prefix)
		return prefixed && c.entryFor(f.service, skill.Tool, remote) != undeclared
	})
}
