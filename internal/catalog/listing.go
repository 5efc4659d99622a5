package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/yosida95/uritemplate/v3"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/policy"
)

// List describes one of MCP's list methods.
type List struct {
	Kind       skill.Kind
	Method     string
	Member     string // of the result, which holds the items
	Key        string // of an item, which names it
	capability string
}

// The lists.
var (
	Tools     = List{skill.Tool, mcp.ListTools, "tools", "name", "tools"}
	Prompts   = List{skill.Prompt, mcp.ListPrompts, "prompts", "name", "prompts"}
	Templates = List{skill.Resource, mcp.ListTemplates, "resourceTemplates", "uriTemplate", "resources"}
	Resources = List{skill.Resource, mcp.ListResources, "resources", "uri", "resources"}
)

// The limits of one list of one upstream.
const (
	maxListItems = 100_000
	maxListBytes = 256 << 20
)

// listing is what one upstream offers. It does not change.
type listing struct {
	capabilities jsontext.Value
	instructions string
	skills       []*Skill // by kind
	// blind says that its templates could not be read, so no URI can be judged.
	blind bool
	// uris holds the resources that it lists, if there are other upstreams to tell it from.
	uris map[string]bool
}

func (l *listing) has(capability ...string) bool {
	return rawjson.Raw(l.capabilities).At(capability...).Given()
}

// lister fetches a listing, as the gateway or as one owner.
type lister struct {
	*Catalog
	service *Service
	request upstream.Request
}

func (l *lister) ask(ctx context.Context, method string, params *rawjson.Node) (*rawjson.Node, error) {
	return l.do(ctx, method, params, upstream.Discard)
}

// listen subscribes to the lists' changes, until ctx or the connection ends.
func (l *lister) listen(ctx context.Context, filter mcp.Filter, sink upstream.Sink) {
	_, _ = l.do(ctx, mcp.Listen, rawjson.Object().Set("notifications", rawjson.From(filter)), sink) // the fetches report an upstream that is down
}

func (l *lister) do(ctx context.Context, method string, params *rawjson.Node, sink upstream.Sink) (*rawjson.Node, error) {
	request := l.request
	request.Method, request.Params = method, params
	return l.service.Client.Do(ctx, &request, sink)
}

// fetch reads the upstream's lists. A skill that is as it was in previous is
// kept, with its compiled rules.
func (l *lister) fetch(ctx context.Context, previous *listing) (*listing, error) {
	about, err := l.ask(ctx, mcp.Discover, rawjson.Object())
	if err != nil {
		return nil, err
	}
	fresh := &listing{capabilities: about.Get("capabilities").Bytes(), instructions: about.Get("instructions").Text()}
	known := make(map[skillKey]*Skill, len(previous.skills))
	for _, s := range previous.skills {
		known[skillKey{s.Kind, s.Remote}] = s
	}
	for _, list := range []List{Tools, Prompts, Templates} {
		if list != Tools && !fresh.has(list.capability) {
			continue
		}
		before := len(fresh.skills)
		err := l.walk(ctx, list, func(remote string, item jsontext.Value) {
			if s := known[skillKey{list.Kind, remote}]; s != nil && bytes.Equal(s.source, item) {
				fresh.skills = append(fresh.skills, s)
			} else if l.service.exposes(remote) || list == Templates { // an excluded template still claims its URIs
				fresh.skills = append(fresh.skills, l.listedSkill(list.Kind, remote, bytes.Clone(item)))
			}
		})
		// An upstream's tools should not go for the sake of its prompts, but
		// without its templates a tenant's URI would not be recognised as one.
		if rpc, answered := errors.AsType[*mcp.Error](err); err != nil && (!answered || list == Tools && fresh.has(list.capability)) {
			return nil, err
		} else if err != nil {
			fresh.skills = append(fresh.skills[:before], previous.ofKind(list.Kind)...)
			fresh.blind = list == Templates && rpc.Code != mcp.CodeMethodNotFound && (previous.blind || previous.capabilities == nil)
		}
	}
	l.withholdNearMisses(fresh, known)
	l.addEntryTemplates(fresh, known)
	slices.SortStableFunc(fresh.skills, func(a, b *Skill) int { return compareKinds(a, b.Kind) })
	if fresh.has(Resources.capability) && len(l.feeds) > 1 {
		fresh.uris = map[string]bool{}
		_ = l.walk(ctx, Resources, func(uri string, _ jsontext.Value) { fresh.uris[uri] = true }) // only a hint
	}
	return fresh, nil
}

// withholdNearMisses keeps a slip in an entry's name from leaving its tool
// without the entry's requirements.
func (l *lister) withholdNearMisses(fresh *listing, known map[skillKey]*Skill) {
	matched, unmatched := map[*skill.Definition]bool{}, map[skillKey]string{}
	for _, s := range fresh.skills {
		matched[s.Definition] = true
	}
	for key, entry := range l.entries {
		if key.upstream == l.service.Name && key.kind != skill.Resource && !matched[entry] {
			unmatched[skillKey{key.kind, policy.Letters(key.name)}] = key.name
		}
	}
	for _, s := range fresh.skills {
		if len(unmatched) == 0 || s.Definition != undeclared || known[skillKey{s.Kind, s.Remote}] == s {
			continue
		}
		if name := cmp.Or(unmatched[skillKey{s.Kind, policy.Letters(s.Remote)}], unmatched[skillKey{s.Kind, policy.Letters(s.Name)}]); name != "" {
			s.flaw = cmp.Or(s.flaw, fmt.Errorf("the entry %q seems to be meant for it; spell that name %q", name, s.Remote))
		}
	}
}

// addEntryTemplates has an entry guard its URIs also if the upstream lists no such template.
func (l *lister) addEntryTemplates(fresh *listing, known map[skillKey]*Skill) {
	if !fresh.has(Templates.capability) {
		return
	}
	var names []string
	for key := range l.entries {
		listed := func(s *Skill) bool { return s.Kind == key.kind && s.Remote == key.name }
		if key.upstream == l.service.Name && key.kind == skill.Resource && strings.Contains(key.name, "{") && !slices.ContainsFunc(fresh.skills, listed) {
			names = append(names, key.name)
		}
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		source := rawjson.Object().Set(Templates.Key, rawjson.String(name)).Set("name", rawjson.String(name))
		fresh.skills = append(fresh.skills, cmp.Or(known[skillKey{skill.Resource, name}], l.listedSkill(skill.Resource, name, source.Bytes())))
	}
}

func (l *listing) ofKind(kind skill.Kind) []*Skill {
	from, _ := slices.BinarySearchFunc(l.skills, kind, compareKinds)
	length := sort.Search(len(l.skills)-from, func(i int) bool { return l.skills[from+i].Kind != kind })
	return l.skills[from : from+length : from+length]
}

func compareKinds(s *Skill, kind skill.Kind) int {
	return cmp.Compare(s.Kind, kind)
}

// walk reads every page of a list, and yields each name once.
func (l *lister) walk(ctx context.Context, list List, yield func(name string, item jsontext.Value)) error {
	names, cursors, size := map[string]bool{}, map[string]bool{}, 0
	for params := rawjson.Object(); ; {
		page, err := l.ask(ctx, list.Method, params)
		if err != nil {
			return err
		}
		size += page.Size()
		for _, item := range page.Get(list.Member).Items() {
			source := item.Bytes()
			if name := item.Get(list.Key).Text(); name != "" && !names[name] {
				names[name] = true
				yield(name, source)
			}
		}
		cursor := page.Get("nextCursor")
		switch {
		case len(names)+len(cursors) > maxListItems || size > maxListBytes:
			return fault.New(fault.UpstreamFailed, "upstream %s lists over %d %s or %d bytes", l.service.Name, maxListItems, list.Member, maxListBytes)
		case cursor.Kind() != '"':
			return nil
		case cursors[cursor.Text()]:
			l.Log.WarnContext(ctx, "the upstream repeated a cursor, so its list ends there", "upstream", l.service.Name, "method", list.Method)
			return nil
		}
		cursors[cursor.Text()] = true
		params = rawjson.Object().Set("cursor", cursor)
	}
}

func (l *lister) listedSkill(kind skill.Kind, remote string, source jsontext.Value) *Skill {
	s := &Skill{
		Kind: kind, Name: l.service.Prefix + remote, Remote: remote, Definition: l.entryFor(l.service, kind, remote),
		Service: l.service, Target: l.service.Client, catalog: l.Catalog, source: source,
	}
	var err error
	switch {
	case !l.service.exposes(remote):
		s.flaw = errors.New("its upstream's `allow` or `deny` leaves it out")
	case !source.IsValid(jsontext.AllowInvalidUTF8(true)):
		s.flaw = errors.New("its definition has a key twice")
	case kind == skill.Tool && l.Lock != nil:
		s.flaw = l.Lock.check(l.service.Name, remote, source)
	}
	if kind == skill.Resource {
		s.Name = remote
		if s.Template, err = uritemplate.New(remote); err != nil {
			s.flaw = fmt.Errorf("not a URI template: %w", err)
		}
	}
	return s
}
