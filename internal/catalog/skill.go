package catalog

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/yosida95/uritemplate/v3"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/identity"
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
	flaw error

	// What follows is made on first use: most skills of a large catalogue are never called.
	verdict   atomic.Pointer[error]          // why it is withheld, or a nil error
	shown     atomic.Pointer[jsontext.Value] // as a list has it
	compiling sync.Once
	compiled  *Compiled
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

// Names lists the skill's name, and that of the tool that it stands for.
func (s *Skill) Names() []string {
	if s.Definition.StandsFor != "" {
		return []string{s.Name, s.Definition.StandsFor}
	}
	return []string{s.Name}
}

// offeredTo reports whether the caller may know that the skill exists.
func (s *Skill) offeredTo(caller Caller) bool {
	return (s.Builtin == nil || s.Builtin.Describe == nil || s.Builtin.Describe(caller.Credential()) != "") && caller.Offers(s)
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
