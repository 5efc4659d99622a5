package catalog

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/skill"
)

// MaxRegistrationBytes bounds one registration.
const MaxRegistrationBytes = 128 << 10

func (v View) registrant(forEveryone bool) string {
	if forEveryone {
		return Everyone
	}
	return v.caller.Owner().TenantKey()
}

// Register adds or replaces a skill of the caller's tenant, or of everyone.
func (v View) Register(ctx context.Context, definition jsontext.Value, forEveryone bool) error {
	if len(definition) > MaxRegistrationBytes {
		return fault.New(fault.TooLarge, "a registration is at most %d bytes", MaxRegistrationBytes)
	}
	d, err := parseRegistration(definition)
	if err != nil {
		return invalid(err)
	}
	v.catalog.settle(ctx)
	general, err := v.catalog.registry.shelf(ctx, Everyone)
	if err != nil {
		return err
	}
	shared := v.catalog.shared.Load()
	listed := first(append(v.personalShelves(ctx), shared), skill.Tool, d.ID) != nil
	if listed || v.catalog.reserves(d.ID) || !forEveryone && general.get(skill.Tool, d.ID) != nil {
		return errTaken(d.ID)
	}
	s, err := v.catalog.registry.skill(v.registrant(forEveryone), d, shared)
	if err == nil {
		err = v.checkRegistrant(s.Definition)
	}
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return invalid(err)
	}
	return v.catalog.registry.put(ctx, v.registrant(forEveryone), d.ID, definition, s, shared)
}

func errTaken(id string) error {
	return fault.New(fault.ContextConflict, "the id %s belongs to another tool; choose another", id)
}

// Unregister deletes what Register added.
func (v View) Unregister(ctx context.Context, id string, forEveryone bool) error {
	return v.catalog.registry.put(ctx, v.registrant(forEveryone), id, nil, nil, nil)
}

// checkRegistrant refuses what would let a registration widen its maker's access.
func (v View) checkRegistrant(d *skill.Definition) error {
	credential := v.caller.Credential()
	if d.Search != nil && !credential.Has(identity.ScopeAdmin) {
		return forbidden("only an administrator may register a search, which could leave out the operator's filters")
	}
	if d.StandsFor != "" && !credential.MayInvoke(d.StandsFor) {
		return forbidden("your key may not invoke this tool, so it cannot register it under another name")
	}
	return nil
}

// invalid makes a registration's mistake the caller's error.
func invalid(err error) error {
	if _, public := errors.AsType[*fault.Error](err); public {
		return err
	}
	return fault.New(fault.InvalidRequest, "%v", err)
}
