package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/parallel"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/policy"
)

// entryKey names something that an upstream lists, as a skills file does.
type entryKey struct {
	upstream string
	kind     skill.Kind
	name     string
}

// define sorts the operator's definitions into the gateway's own skills and
// entries for what upstreams list, and reports every mistake.
func (c *Catalog) define() error {
	taken := map[string]*Skill{}
	for i := range c.Builtins {
		builtin := &c.Builtins[i]
		s := &Skill{Kind: skill.Tool, Name: builtin.Definition.Name, Definition: &builtin.Definition, Builtin: builtin, catalog: c}
		c.own, taken[s.Name] = append(c.own, s), s
	}
	var mistakes []error
	for _, definition := range c.Definitions {
		if err := c.defineOne(definition, taken); err != nil {
			mistakes = append(mistakes, definition.Blame(err))
		}
	}
	return errors.Join(append(mistakes, c.checkOwn()...)...)
}

func (c *Catalog) defineOne(d *skill.Definition, taken map[string]*Skill) error {
	if earlier := taken[d.Name]; earlier != nil && earlier.Builtin != nil && d.Upstream == "" {
		return extendBuiltin(earlier, d)
	}
	service, err := c.serviceOf(d)
	if err != nil {
		return err
	}
	if service != nil && service.Kind != config.KindHTTP {
		return c.addEntry(service, d)
	}
	if d.Kind != skill.Tool {
		return skill.Errorf("/kind", "only an upstream that speaks MCP has a %s", d.Kind)
	}
	s, err := c.ownSkill(d.Name, d, service)
	switch {
	case err != nil:
		return err
	case service != nil && !service.exposes(d.Name):
		return nil
	case service != nil:
		s.Name = service.Prefix + strings.TrimPrefix(d.Name, service.Prefix)
	}
	if taken[s.Name] != nil {
		return skill.Errorf("/name", "another skill has this name; rename one")
	}
	c.own, taken[s.Name] = append(c.own, s), s
	return skill.CheckName("/name", s.Name)
}

// extendBuiltin lets an entry add requirements, modes and scopes to a built-in tool.
func extendBuiltin(s *Skill, d *skill.Definition) error {
	if s.Definition.InFile() || d.Schema != nil || d.Search != nil || d.Path != "" {
		return skill.Errorf("/name", "this is a built-in tool; one entry may add modes, scopes and context_requirements to it")
	}
	extended := *d
	extended.Schema, extended.Description = s.Definition.Schema, cmp.Or(d.Description, s.Definition.Description)
	s.Definition = &extended
	return nil
}

// serviceOf finds a definition's upstream, which goes without saying if there
// is only one. It is nil for a plain search.
func (c *Catalog) serviceOf(d *skill.Definition) (*Service, error) {
	if service := c.Service(d.Upstream); service != nil || d.Upstream == "" && d.Search != nil && d.Path == "" {
		return service, nil
	}
	if d.Upstream == "" && len(c.Services) == 1 {
		return c.Services[0], nil
	}
	names := make([]string, len(c.Services))
	for i, service := range c.Services {
		names[i] = service.Name
	}
	known := cmp.Or(strings.Join(names, ", "), "none")
	if d.Upstream == "" {
		return nil, fmt.Errorf("give it `search` or an `upstream` (configured: %s)", known)
	}
	return nil, skill.Errorf("/upstream", "no upstream is named %s (configured: %s); add an `upstream` line or correct the name", d.Upstream, known)
}

func (c *Catalog) addEntry(service *Service, d *skill.Definition) error {
	if d.Path != "" || d.Method != "" || d.Schema != nil || d.SendContext != nil {
		return fmt.Errorf("path, method, schema and send_context are for http upstreams; %s lists its own tools", service.Name)
	}
	key := entryKey{service.Name, d.Kind, d.Name}
	if c.entries[key] != nil || c.entries[entryKey{service.Name, d.Kind, service.Prefix + d.Name}] != nil ||
		c.entries[entryKey{service.Name, d.Kind, strings.TrimPrefix(d.Name, service.Prefix)}] != nil {
		return skill.Errorf("/name", "it has another entry already; merge the two")
	}
	c.entries[key] = d
	return nil
}

// entryFor finds the entry of something listed, under its own name or its public one.
func (c *Catalog) entryFor(service *Service, kind skill.Kind, remote string) *skill.Definition {
	return cmp.Or(c.entries[entryKey{service.Name, kind, remote}], c.entries[entryKey{service.Name, kind, service.Prefix + remote}], undeclared)
}

// ownSkill makes a tool that no upstream lists: an endpoint of an http
// service or, with no service, one that the gateway answers.
func (c *Catalog) ownSkill(name string, d *skill.Definition, service *Service) (*Skill, error) {
	s := &Skill{Kind: skill.Tool, Name: name, Remote: name, Definition: d, Service: service, catalog: c}
	if service == nil {
		if d.Search != nil && (d.Schema != nil || d.Method != "" || d.Search.Into != "") {
			return nil, errors.New("schema, method and search.into are for a search with an upstream")
		}
		return s, nil
	}
	if _, err := s.newEndpoint(); err != nil {
		return nil, &skill.Error{Pointer: "/path", Err: err}
	}
	s.Target = ownEndpoint{s}
	return s, nil
}

// checkOwn compiles the gateway's own skills. One that lacks a tenant is
// withheld like any other; every other failure is a mistake in its file.
func (c *Catalog) checkOwn() []error {
	mistakes := make([]error, len(c.own))
	parallel.Each(len(c.own), func(i int) {
		s := c.own[i]
		if err := s.check(); err != nil && !errors.Is(err, policy.ErrNoTenant) {
			mistakes[i] = s.Definition.Blame(&skill.Error{Pointer: "/schema", Err: err})
		}
	})
	return slices.DeleteFunc(mistakes, func(err error) bool { return err == nil })
}
