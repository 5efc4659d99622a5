package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// Caller is whom a View is for.
type Caller interface {
	Credential() *identity.Credential
	Owner() identity.Owner
	// Offers reports whether a switch or a rule leaves the caller any use of a skill.
	Offers(*Skill) bool
	// Lists reports whether listings show the caller a skill that it may know of.
	Lists(*Skill) bool
	// Request begins a request in the caller's name, for a service whose
	// lists differ between callers.
	Request(*Service) (*upstream.Request, error)
}

// View is the catalog as one caller may see it, for the length of one call.
type View struct {
	catalog *Catalog
	caller  Caller
}

// View returns the caller's view.
func (c *Catalog) View(caller Caller) View { return View{c, caller} }

// shelves lists the caller's shelves. Of two skills of one name, the one on
// the earlier shelf is the skill, so a registration shadows nothing.
func (v View) shelves(ctx context.Context) ([]*shelf, error) {
	registered, err := v.catalog.registry.shelves(ctx, v.caller.Owner().TenantKey())
	return slices.Concat([]*shelf{v.catalog.shared.Load()}, v.personalShelves(ctx), registered), err
}

func first(shelves []*shelf, kind skill.Kind, name string) *Skill {
	for _, shelf := range shelves {
		if s := shelf.get(kind, name); s != nil {
			return s
		}
	}
	return nil
}

// visible is the one test of whether the caller may see and use a skill.
func (v View) visible(s *Skill) bool { return v.mayKnow(s) && s.usable() }

// mayKnow is the part of visible that needs no compiling.
func (v View) mayKnow(s *Skill) bool {
	return !s.knownWithheld() && s.offeredTo(v.caller) && hasAll(v.caller.Credential(), s.Scopes())
}

// admit turns a skill that is not visible into the caller's error.
func (v View) admit(s *Skill, kind skill.Kind, name string) (*Skill, error) {
	if s == nil || !s.usable() || !s.offeredTo(v.caller) {
		return nil, fault.New(fault.NotFound, "there is no %s named %.200q", kind, name)
	}
	if !v.visible(s) {
		refusal := fault.New(fault.InsufficientScope, "this %s needs a token with the scopes: %s", kind, strings.Join(s.Scopes(), " "))
		refusal.Scopes = s.Scopes()
		return nil, refusal
	}
	return s, nil
}

// Find looks a tool or prompt up by name.
func (v View) Find(ctx context.Context, kind skill.Kind, name string) (*Skill, error) {
	if s := v.catalog.shared.Load().get(kind, name); s != nil {
		return v.admit(s, kind, name)
	}
	shelves, err := v.shelves(ctx)
	if s := first(shelves, kind, name); err == nil && s != nil && s.Definition.ID != "" && v.catalog.settle(ctx) {
		shelves, err = v.shelves(ctx) // an upstream may have claimed the registration's name
	}
	if err != nil {
		return nil, err
	}
	s := first(shelves, kind, name)
	if s == nil {
		v.catalog.await(ctx, startWait, func() bool { return v.catalog.shared.Load().get(kind, name) != nil })
		if shelves, err = v.shelves(ctx); err != nil {
			return nil, err
		} else if s = first(shelves, kind, name); s == nil {
			return nil, v.missing(ctx, kind, name)
		}
	}
	return v.admit(s, kind, name)
}

// missing blames an upstream that cannot be reached, if the name is surely its.
func (v View) missing(ctx context.Context, kind skill.Kind, name string) error {
	for _, feed := range v.catalog.feeds {
		service := feed.service
		remote, prefixed := strings.CutPrefix(name, service.Prefix)
		entry := v.catalog.entryFor(service, kind, remote)
		its := entry != undeclared || prefixed && (service.Prefix != "" || len(v.catalog.feeds) == 1)
		if !its || !hasAll(v.caller.Credential(), slices.Concat(service.Scopes, entry.Scopes)) {
			continue
		}
		if feed.personal.Load() {
			if _, err := v.personalListing(ctx, feed); err != nil {
				return err
			}
		} else if !feed.reached() {
			return fault.New(fault.UpstreamFailed, "upstream %s has not answered yet; try again", service.Name)
		}
	}
	_, err := v.admit(nil, kind, name)
	return err
}

// List returns the visible skills of a kind, by name.
func (v View) List(ctx context.Context, kind skill.Kind) ([]*Skill, error) {
	v.catalog.settle(ctx)
	shelves, err := v.shelves(ctx)
	if err != nil {
		return nil, err
	}
	var skills []*Skill
	for i, shelf := range shelves {
		before, all := len(skills), shelf.all(kind)
		skills = slices.Grow(skills, len(all))
		for _, s := range all {
			if s.Callable() && first(shelves[:i], kind, s.Name) == nil && v.caller.Lists(s) && v.visible(s) {
				skills = append(skills, s)
			}
		}
		if before > 0 && len(skills) > before {
			slices.SortFunc(skills, compareNames)
		}
	}
	return skills, nil
}

// Match is a tool that routing found.
type Match struct {
	*Skill
	Score float64
}

// Route ranks the visible tools that keep accepts, best first.
func (v View) Route(ctx context.Context, query ftsindex.MemoryQuery, keep func(*Skill) bool) ([]Match, error) {
	v.catalog.settle(ctx)
	shelves, err := v.shelves(ctx)
	if err != nil {
		return nil, err
	}
	indexes := make([]*ftsindex.Memory, len(shelves))
	for i, shelf := range shelves {
		indexes[i] = shelf.searchIndex()
	}
	query.Holds = v.caller.Credential().Has
	shown := func(i int, name string) *Skill {
		s := shelves[i].get(skill.Tool, name)
		if s != nil && keep(s) && v.caller.Lists(s) && v.mayKnow(s) && first(shelves[:i], skill.Tool, name) == nil {
			return s
		}
		return nil
	}
	// The best hits can usually all be shown, so the engine is made to ask only
	// if one cannot. A hit that turns out to be withheld is refused from then on.
	for {
		result, err := ftsindex.SearchMemory(query, indexes...)
		matches := make([]Match, 0, len(result.Hits))
		for _, hit := range result.Hits {
			if s := shown(hit.Index, hit.ID); s != nil && s.usable() {
				matches = append(matches, Match{s, hit.Score})
			}
		}
		if len(matches) == len(result.Hits) || ctx.Err() != nil {
			return matches, cmp.Or(err, ctx.Err())
		}
		query.Visible = func(i int, name string) bool { return shown(i, name) != nil }
	}
}

// About is what the caller's upstreams say of themselves.
type About struct {
	Instructions []string
	Tasks        bool
}

// About gathers the instructions and abilities of the caller's upstreams.
func (v View) About(ctx context.Context) (about About) {
	v.catalog.settle(ctx)
	for _, feed := range v.catalog.feeds {
		if listing := feed.current(); hasAll(v.caller.Credential(), feed.service.Scopes) {
			if listing.instructions != "" {
				about.Instructions = append(about.Instructions, listing.instructions)
			}
			about.Tasks = about.Tasks || feed.personal.Load() || listing.has("extensions", mcp.TasksExtension)
		}
	}
	return about
}
