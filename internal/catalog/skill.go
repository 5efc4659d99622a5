package catalog

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/yosida95/uritemplate/v3"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/policy"
)

// Skill is a tool, a prompt, a resource template or a resource. It does not
// change once it is on a shelf.
type Skill struct {
	Kind skill.Kind
	// Name is what callers use, and Remote what the upstream does.
	Name, Remote string
	// Definition is what the operator or the tenant wrote of it, if anything.
	Definition *skill.Definition
	Service    *Service          // nil if the gateway answers it
	Target     upstream.Upstream // nil if the gateway answers it, or nothing does
	// Builtin is set for a tool that the gateway brings.
	Builtin *Builtin
	// Template is set for a resource template.
	Template *uritemplate.Template

	catalog *Catalog
	source  jsontext.Value // the upstream's own description of it
	// flaw is a reason to withhold it that shows without compiling.
	flaw      error
	compiling sync.Once
	compiled  *Compiled
	shown     atomic.Pointer[jsontext.Value] // as a list has it; set once it has compiled, even if the rest was let go
	withheld  atomic.Pointer[error]
}

// Compiled is what calling or listing a skill takes.
type Compiled struct {
	Rules *policy.Rules
	audit func() policy.Audit
	// Mirrored are the arguments in headers as the upstream expects them, and
	// MirroredListed as a client sends them.
	Mirrored, MirroredListed []mcp.MirroredParam
}

// undeclared is the definition of whatever has no entry: it allows any mode.
var undeclared = &skill.Definition{Modes: policy.AllModes}

// Callable reports whether anything answers the skill. If not, it can only be routed to.
func (s *Skill) Callable() bool {
	return s.Target != nil || s.Builtin != nil || s.Definition.Search != nil
}

// Scopes lists what a credential needs for the skill.
func (s *Skill) Scopes() []string {
	if s.Service == nil || len(s.Service.Scopes) == 0 {
		return s.Definition.Scopes
	}
	return slices.Concat(s.Service.Scopes, s.Definition.Scopes)
}

// Timeout is how long a call may take.
func (s *Skill) Timeout() time.Duration {
	var general config.Duration
	if s.Service != nil {
		general = s.Service.Timeout
	}
	return cmp.Or(skill.Milliseconds(s.Definition.TimeoutMS), time.Duration(cmp.Or(general, config.DefaultTimeout)))
}

// Description is the skill's description for one caller.
func (s *Skill) Description(credential *identity.Credential) string {
	if s.Builtin != nil && s.Builtin.Describe != nil && credential != nil {
		return s.Builtin.Describe(credential)
	}
	return cmp.Or(s.Definition.Description, rawjson.Raw(s.source).Get("description").Text())
}

// Listed is a visible skill as an MCP list shows it to the caller.
func (s *Skill) Listed(credential *identity.Credential) *rawjson.Node {
	listed := rawjson.Raw(*s.shown.Load())
	if s.Builtin != nil {
		listed.Set("description", rawjson.String(s.Description(credential)))
	}
	return listed
}

// Names lists the skill's name, and that of the tool that it stands for.
func (s *Skill) Names() []string {
	if s.Definition.StandsFor != "" {
		return []string{s.Name, s.Definition.StandsFor}
	}
	return []string{s.Name}
}

// offeredTo reports whether the caller may know that the skill exists.
func (s *Skill) offeredTo(caller Caller) bool {
	return s.withheld.Load() == nil && (s.Builtin == nil || s.Builtin.Describe == nil || s.Builtin.Describe(caller.Credential()) != "") &&
		caller.Offers(s)
}

// Compile returns the skill's rules, or why it is withheld. The work is done
// on first use, so that a large catalogue is ready at once.
func (s *Skill) Compile() (*Compiled, error) {
	s.compiling.Do(func() {
		compiled, err := s.compile()
		if s.compiled = compiled; err != nil {
			s.withheld.Store(&err)
		}
	})
	if err := s.withheld.Load(); err != nil {
		return nil, *err
	}
	return s.compiled, nil
}

// usable compiles the skill, and logs why if it is withheld.
func (s *Skill) usable() bool {
	_, err := s.Compile()
	if err != nil {
		s.catalog.warnOnce("withheld", s, err)
	}
	return err == nil
}

func (s *Skill) compile() (*Compiled, error) {
	if s.flaw != nil {
		return nil, s.flaw
	}
	schema := s.schema()
	rules, err := s.catalog.Policy.Compile(s.spec(schema))
	if err != nil {
		return nil, err
	}
	compiled := &Compiled{Rules: rules, audit: sync.OnceValue(rules.Audit)}
	if s.Kind == skill.Tool {
		parsed := rawjson.Raw(schema)
		if kind := parsed.Get("type"); kind != nil && kind.Text() != "object" {
			return nil, errors.New(`its input schema must have "type": "object"`)
		}
		if compiled.Mirrored, err = mcp.MirroredParams(parsed); err == nil {
			compiled.MirroredListed, err = mcp.MirroredParams(rawjson.Raw(rules.Schema()))
		}
	}
	if err == nil && s.shown.Load() == nil {
		s.shown.Store(new(s.listed(rules.Schema())))
	}
	return compiled, err
}

func (s *Skill) spec(schema jsontext.Value) policy.Spec {
	spec := policy.Spec{
		Modes: s.Definition.Modes, Requirements: s.Definition.Requirements, Schema: schema,
		Searches: s.Definition.Search != nil, Local: s.Target == nil, ReportOnly: s.Definition.ReportOnly,
	}
	if service := s.Service; service != nil {
		spec.Binds, spec.Fixed, spec.Tenancy = service.Binds, service.Set, service.Tenancy
		spec.OwnSchema = service.Kind == config.KindHTTP
		spec.Untrusted = spec.OwnSchema && !s.Definition.InFile()
	}
	return spec
}

// entry is the tool as routing indexes it.
func (s *Skill) entry() ftsindex.Entry {
	tool := ftsindex.Tool{ID: s.Name, Name: s.Name, Description: s.Description(nil), Tags: s.Definition.Tags, Schema: s.schema()}
	if title := cmp.Or(s.Definition.Name, rawjson.Raw(s.source).Get("title").Text()); title != s.Name && title != s.Remote {
		tool.Hints = append(tool.Hints, title)
	}
	for _, requirement := range s.Definition.Requirements {
		tool.Hints = append(tool.Hints, requirement.Hint)
	}
	entry := tool.Entry()
	entry.Needs = s.Scopes()
	return entry
}
