package gateway

import (
	"cmp"
	"context"
	"errors"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
)

// complete asks for an argument's possible values, with the others bound as
// they would be in the call itself.
func (f *flight) complete(ctx context.Context) (*rawjson.Node, error) {
	params := f.call.Params
	ref, argument, given := params.Get("ref"), params.Get("argument"), params.Get("context")
	if !ref.IsObject() || argument.Get("name").Kind() != '"' {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "a completion needs params.ref and params.argument.name")
	}
	if err := cmp.Or(checkSpelling(ref, "type", "name", "uri"), checkSpelling(argument, "name"), checkSpelling(given, "arguments")); err != nil {
		return nil, err
	}
	s, err := f.referenced(ctx, ref)
	if err != nil {
		return nil, err
	}
	f.block.Skill = s.Name
	if err := f.mayInvoke(s); err != nil {
		return nil, err
	}
	if err := f.countSkill(ctx, s); err != nil {
		return nil, err
	}
	call, err := f.approvePartly(ctx, s, given.Get("arguments"))
	if err != nil {
		return nil, err
	}
	if f.terms, err = f.termsOf(s, call.Decision); err != nil {
		return nil, err
	}
	if call.Rules.Hides(argument.Get("name").Text()) { // its values would be other tenants' ids
		return noCompletions(), nil
	}
	if bound := asStrings(call.Arguments); len(bound.Members()) > 0 {
		params.Child("context").Set("arguments", bound)
	}
	result, err := f.forward(ctx, call, rawjson.Raw(call.Enhanced()))
	if rpc, ok := errors.AsType[*mcp.Error](err); ok && rpc.Code == mcp.CodeMethodNotFound {
		return noCompletions(), nil // the gateway declared the capability, not the upstream
	} else if err != nil {
		return nil, err
	}
	if err := f.withhold(ctx, s, s.Definition.Guard.CheckAside(result, f.terms.Guarded)); err != nil {
		return nil, err
	}
	return result, nil
}

func noCompletions() *rawjson.Node { return rawjson.Raw([]byte(`{"completion":{"values":[]}}`)) }

// referenced finds a completion's prompt or template, and rewrites the
// reference as its upstream knows it.
func (f *flight) referenced(ctx context.Context, ref *rawjson.Node) (*catalog.Skill, error) {
	view := f.Catalog.View(f)
	if ref.Get("type").Text() == "ref/prompt" {
		s, err := view.Find(ctx, skill.Prompt, ref.Get("name").Text())
		if err == nil {
			ref.Set("name", rawjson.String(s.Remote)).Delete("uri")
		}
		return s, err
	}
	templates, err := view.List(ctx, skill.Resource)
	for _, s := range templates {
		if listed, ok := f.templateOf(ctx, s); ok && listed == ref.Get("uri").Text() && ref.Get("type").Text() == "ref/resource" {
			ref.Set("uri", rawjson.String(s.Remote)).Delete("name")
			return s, nil
		}
	}
	return nil, cmp.Or[error](err, fault.New(fault.NotFound, "params.ref names no listed prompt or resource template"))
}
