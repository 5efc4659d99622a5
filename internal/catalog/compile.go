package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/upstream/httptool"
	"github.com/ctxgate/ctxgate/policy"
)

// Compiled is what calling a skill takes.
type Compiled struct {
	Rules *policy.Rules
	// Mirrored are the arguments in headers as the upstream expects them, and
	// MirroredListed as a client sends them.
	Mirrored, MirroredListed []mcp.MirroredParam

	endpoint upstream.Upstream // of an http service's skill
	audit    func() policy.Audit
}

// Compile returns the skill's rules, or why it is withheld.
func (s *Skill) Compile() (*Compiled, error) {
	s.compiling.Do(func() {
		if !s.knownWithheld() {
			s.compiled = s.judge()
		}
	})
	return s.compiled, *s.verdict.Load()
}

// check says why the skill is withheld. Unlike Compile it keeps no rules, which are large.
func (s *Skill) check() error {
	if s.verdict.Load() == nil {
		s.judge()
	}
	return *s.verdict.Load()
}

// usable checks the skill, and logs why if it is withheld.
func (s *Skill) usable() bool {
	err := s.check()
	if err != nil {
		s.catalog.warnOnce("withheld", s, err)
	}
	return err == nil
}

func (s *Skill) knownWithheld() bool {
	verdict := s.verdict.Load()
	return verdict != nil && *verdict != nil
}

// sound is the verdict on every skill that compiles.
var sound = new(error)

// judge compiles the skill and records the verdict, which is the same each time.
func (s *Skill) judge() *Compiled {
	compiled, err := s.compile()
	if err != nil {
		s.verdict.Store(new(err))
		return nil
	}
	s.verdict.Store(sound)
	return compiled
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
	if s.Kind != skill.Tool {
		return compiled, nil
	}
	if kind := rawjson.Raw(schema).Get("type"); kind != nil && kind.Text() != "object" {
		return nil, errors.New(`its input schema must have "type": "object"`)
	}
	if compiled.Mirrored, err = mirroredParams(schema); err != nil {
		return nil, err
	}
	if compiled.MirroredListed, err = mirroredParams(rules.Schema()); err != nil {
		return nil, err
	}
	if _, own := s.Target.(ownEndpoint); own {
		compiled.endpoint, err = s.newEndpoint()
	}
	return compiled, err
}

// mirroredParams parses only a schema that could spell the keyword.
func mirroredParams(schema jsontext.Value) ([]mcp.MirroredParam, error) {
	if !bytes.Contains(schema, []byte("x-mcp-header")) && !bytes.Contains(schema, []byte(`\u00`)) {
		return nil, nil
	}
	return mcp.MirroredParams(rawjson.Raw(schema))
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

// ownEndpoint is the Target of an http service's skill. It takes no memory until the skill is compiled.
type ownEndpoint struct{ skill *Skill }

func (e ownEndpoint) Do(ctx context.Context, request *upstream.Request, sink upstream.Sink) (*rawjson.Node, error) {
	compiled, err := e.skill.Compile()
	if err != nil {
		return nil, err
	}
	return compiled.endpoint.Do(ctx, request, sink)
}

func (s *Skill) newEndpoint() (upstream.Upstream, error) {
	d := s.Definition
	sendContext := cmp.Or(d.SendContext, s.Service.SendContext)
	return httptool.New(s.Service.Options, httptool.Endpoint{Method: d.Method, Path: d.Path, SendContext: sendContext == nil || *sendContext})
}
