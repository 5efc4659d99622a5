package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/rule"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/switches"
	"github.com/ctxgate/ctxgate/policy"
)

// identify settles the identity fields. Outside the default realm, the tenant
// and every field that a claim gives are known after this as REALM:VALUE.
func (f *flight) identify() (err error) {
	credential := f.call.Credential
	caller := policy.Caller{Claims: credential.Claims, Fields: credential.Fields, Asserts: credential.Has(identity.ScopeAssert)}
	if f.identity, err = f.Policy.Identify(caller, f.unqualifiedRequest()); err != nil {
		return err
	}
	if credential.Realm != "" || len(f.Realms) > 1 {
		if err := f.qualify(); err != nil {
			f.identity = policy.Identity{}
			return err
		}
	}
	f.owner.Tenant = f.identity.Tenant()
	return nil
}

// isPerRealm reports whether two realms could mean different things by one value of a field.
func (f *flight) isPerRealm(field string) bool {
	return field == policy.TenantField || slices.ContainsFunc(f.Policy.Identity, func(line policy.IdentityField) bool { return line.Name == field && line.Claim != "" })
}

// unqualifiedRequest lets a caller name its identity with its realm or without.
func (f *flight) unqualifiedRequest() policy.Fields {
	realm := f.call.Credential.Realm
	if realm == "" {
		return f.request
	}
	request := slices.Clone(f.request)
	for i, asked := range request {
		if bare, qualified := strings.CutPrefix(asked.Text(), realm+":"); qualified && f.isPerRealm(asked.Name) {
			request[i].Value = rawjson.String(bare).Bytes()
		}
	}
	return request
}

func (f *flight) qualify() error {
	for i, field := range f.identity.Fields {
		if !f.isPerRealm(field.Name) {
			continue
		}
		qualified, err := f.Realms.Qualify(f.call.Credential.Realm, field.Name, field.Text())
		if err != nil {
			return err
		} else if qualified != field.Text() {
			f.identity.Fields[i].Value = rawjson.String(qualified).Bytes()
		}
	}
	return nil
}

func (f *flight) identifyByCredential() {
	bare := flight{Gateway: f.Gateway, call: f.call}
	if bare.identify() == nil {
		f.owner.Tenant = bare.owner.Tenant
	}
}

// checkSwitches refuses a caller whose key or tenant is switched off.
func (f *flight) checkSwitches() error {
	if err := f.Switches.Check(switches.Key, f.call.Credential.KeyID); err != nil {
		return err
	}
	return f.Switches.Check(switches.Tenant, f.owner.Tenant)
}

// admitToLimits counts the call, also one that is about to be refused.
func (f *flight) admitToLimits(ctx context.Context) (err error) {
	if f.rehearsal == nil {
		f.pass, err = f.Limiter.Admit(ctx, f.owner)
	}
	return err
}

func needScope(scope string) error {
	refusal := fault.New(fault.InsufficientScope, "this needs a credential with the scope %s", scope)
	refusal.Scopes = []string{scope}
	return refusal
}

func (f *flight) mayList() error {
	if !f.call.Credential.MayList() {
		return needScope(identity.ScopeReadSkills)
	}
	return nil
}

// rulesOf lists the rules that a call to the skill must pass.
func rulesOf(s *catalog.Skill) [2]rule.Rule {
	if s.Service == nil {
		return [2]rule.Rule{s.Definition.Allow}
	}
	return [2]rule.Rule{s.Definition.Allow, s.Service.Rule}
}

// Offers reports whether the switches and rules leave the caller any use of a skill.
func (f *flight) Offers(s *catalog.Skill) bool {
	if slices.ContainsFunc(s.Names(), func(name string) bool { return f.Switches.Off(switches.Skill, name) }) {
		return false
	}
	for _, r := range rulesOf(s) {
		if r != "" && !r.Possible(f.call.Credential.AllClaims, f.identity.Enhanced()) {
			return false
		}
	}
	return true
}

// Lists reports whether listings show the caller a skill.
func (f *flight) Lists(s *catalog.Skill) bool {
	return isToolSearch(s) || f.call.Credential.MaySee(s.Name) && f.checkKind(s) == nil
}

func (f *flight) checkKind(s *catalog.Skill) error {
	if kind := f.call.Credential.Kind; s.Definition.Auth == skill.TokenOnly && kind != identity.KindToken {
		return fault.New(fault.ContextForbidden, "%s takes only a token from a login, not an API key", s.Name)
	}
	return nil
}

// mayInvoke checks what the credential alone can tell of a use of a skill.
func (f *flight) mayInvoke(s *catalog.Skill) error {
	for _, name := range s.Names() {
		if !isToolSearch(s) && !f.call.Credential.MayInvoke(name) {
			return needScope(identity.ScopeInvoke + name)
		}
	}
	return f.checkKind(s)
}

// checkRules holds a decision to the rules of the call's skill.
func (f *flight) checkRules(decision *policy.Decision) error {
	if f.skill == nil {
		return nil
	}
	for _, r := range rulesOf(f.skill) {
		if r == "" {
			continue
		}
		if err := r.Check(rule.Input{Claims: f.call.Credential.AllClaims, Context: decision.Enhanced(), Arguments: decision.Arguments}); err != nil {
			return fault.New(fault.ContextForbidden, "the operator's rule for %s does not allow this call", f.skill.Name).Because(err)
		}
	}
	return nil
}

func (f *flight) countSkill(ctx context.Context, s *catalog.Skill) error {
	if f.rehearsal != nil {
		return nil
	}
	return f.pass.Skill(ctx, cmp.Or(s.Definition.StandsFor, s.Name))
}
