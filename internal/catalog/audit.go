package catalog

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/policy"
)

// Audit describes skills and the upstreams behind them.
type Audit struct {
	Skills    []SkillAudit `json:"skills"`
	Upstreams []Health     `json:"upstreams"`
}

// SkillAudit says what is enforced on a skill, or why it is withheld.
type SkillAudit struct {
	Name         string         `json:"name"`
	Kind         skill.Kind     `json:"kind"`
	Upstream     string         `json:"upstream,omitempty"`
	Description  string         `json:"description,omitempty"`
	Tenancy      policy.Tenancy `json:"tenancy,omitempty"`
	Collection   string         `json:"collection,omitempty"`
	Scopes       []string       `json:"scopes,omitempty"`
	Requirements jsontext.Value `json:"context_requirements,omitzero"`
	ReportOnly   bool           `json:"report_only,omitzero"`
	// Schema is the arguments as the model sees them.
	Schema jsontext.Value `json:"schema,omitzero"`
	policy.Audit
	// Withheld is the reason, with its remedy.
	Withheld string `json:"withheld,omitempty"`
}

var allKinds = []skill.Kind{skill.Tool, skill.Prompt, skill.Resource}

// Audit describes every upstream and every skill, withheld or not, with those
// that one tenant has registered.
func (c *Catalog) Audit(ctx context.Context, tenantKey string) (audit Audit, err error) {
	registered, err := c.registry.shelves(ctx, tenantKey)
	if err != nil {
		return audit, err
	}
	shelves := append([]*shelf{c.shared.Load()}, registered...)
	for _, kind := range allKinds {
		for _, shelf := range shelves {
			for _, s := range shelf.all(kind) {
				if s.Callable() && first(shelves, kind, s.Name) == s {
					audit.Skills = append(audit.Skills, s.audit(nil))
				}
			}
		}
	}
	audit.Upstreams = c.Health()
	return audit, nil
}

// Audit describes the skills that the caller may see and their upstreams,
// without what is the administrator's business alone.
func (v View) Audit(ctx context.Context) (audit Audit, err error) {
	used := map[string]bool{}
	for _, kind := range allKinds {
		skills, err := v.List(ctx, kind)
		if err != nil {
			return audit, err
		}
		for _, s := range skills {
			one := s.audit(v.caller.Credential())
			one.Fixed, one.Unbound, used[one.Upstream] = nil, nil, true
			audit.Skills = append(audit.Skills, one)
		}
	}
	for _, health := range v.catalog.Health() {
		if health.Error = ""; used[health.Name] {
			audit.Upstreams = append(audit.Upstreams, health)
		}
	}
	return audit, nil
}

func (s *Skill) audit(credential *identity.Credential) SkillAudit {
	audit := SkillAudit{
		Name: s.Name, Kind: s.Kind, Upstream: s.Service.name(), Description: s.Description(credential),
		Scopes: s.Scopes(), Requirements: s.Definition.Declared, ReportOnly: s.Definition.ReportOnly,
	}
	if s.Service != nil {
		audit.Tenancy = s.Service.Tenancy
	}
	if s.Definition.Search != nil {
		audit.Collection = s.Definition.Search.Collection
	}
	if compiled, err := s.Compile(); err != nil {
		audit.Withheld = err.Error()
	} else {
		audit.Audit, audit.Schema = compiled.audit(), compiled.Rules.Schema()
	}
	return audit
}
