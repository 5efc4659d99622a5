package gateway

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/policy"
)

// The two tools of `tool_search on`.
const searchTools, callTool = "search_tools", "call_tool"

const (
	defaultRoutes      = 3
	defaultToolMatches = 5
	maxRoutes          = 100
)

var toolSearchBuiltins = []catalog.Builtin{
	{Definition: skill.Definition{
		Name: searchTools, Modes: policy.AllModes,
		Description: "Find the tools for a task. Describe the task in plain words, in any language; then use call_tool with a result's name and arguments that fit its inputSchema.",
		Schema: jsontext.Value(`{"type":"object","properties":{"query":{"type":"string","description":"What you want to do"},` +
			`"limit":{"type":"integer","minimum":1,"maximum":100,"description":"How many tools to return; 5 by default"}},"required":["query"],"additionalProperties":false}`),
	}},
	{Definition: skill.Definition{
		Name: callTool, Modes: policy.AllModes,
		Description: "Call a tool that search_tools found.",
		Schema: jsontext.Value(`{"type":"object","properties":{"name":{"type":"string","description":"The tool's name"},` +
			`"arguments":{"type":"object","description":"Its arguments"}},"required":["name"],"additionalProperties":false}`),
	}},
}

func isToolSearch(s *catalog.Skill) bool {
	return s.Builtin != nil && (s.Name == searchTools || s.Name == callTool)
}

// unwrapCallTool turns a call of call_tool into the call that it stands for,
// which is then decided like any other.
func (f *flight) unwrapCallTool(ctx context.Context) error {
	params := f.call.Params
	if !f.Config.ToolSearch || params.Get("name").Text() != callTool {
		return nil
	}
	if _, err := f.find(ctx, skill.Tool); err != nil { // it may be switched off
		return err
	}
	var inner struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	}
	if err := Decode(params.Get("arguments"), callTool, &inner); err != nil {
		return err
	} else if inner.Name == "" || inner.Name == callTool {
		return invalid("call_tool needs the name of a tool that search_tools found")
	}
	params.Set("name", rawjson.String(inner.Name)).Set("arguments", rawjson.Raw(inner.Arguments))
	f.call.Mirrored = false // call_tool mirrors none of its arguments
	return nil
}

func (f *flight) route(ctx context.Context, query ftsindex.MemoryQuery, callable bool) ([]catalog.Match, error) {
	if err := f.mayList(); err != nil {
		return nil, err
	}
	query.Vocabulary = f.Library.Vocabulary()
	matches, err := f.Catalog.View(f).Route(ctx, query, func(s *catalog.Skill) bool {
		return !isToolSearch(s) && (!callable || s.Callable())
	})
	return matches, documents.Public(err)
}

func (f *flight) searchTools(ctx context.Context, call approved) (*rawjson.Node, error) {
	arguments := rawjson.Raw(call.Arguments)
	limit := cmp.Or(wholeNumber(arguments.Get("limit")), defaultToolMatches)
	matches, err := f.route(ctx, ftsindex.MemoryQuery{Text: arguments.Get("query").Text(), Limit: limit}, true)
	if err != nil {
		return nil, err
	}
	tools := rawjson.Array()
	for _, match := range matches {
		tools.Push(rawjson.Raw(match.Listed(f.call.Credential)).Set("score", documents.Score(match.Score)))
	}
	return f.structured(rawjson.Object().Set("tools", tools)), nil
}

// RouteQuery asks which skills fit a request.
type RouteQuery struct {
	Query     string             `json:"query"`
	TopK      *int               `json:"top_k"`
	K1        *float64           `json:"k1"`
	B         *float64           `json:"b"`
	Weights   map[string]float64 `json:"weights"`
	Threshold float64            `json:"threshold"`
	// Invoke says that the door will call the best skill.
	Invoke bool `json:"invoke"`
}

// Route is a skill that fits a request.
type Route struct {
	SkillID     string            `json:"skill_id"`
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Score       *rawjson.Node     `json:"score"`
	Capability  *skill.Capability `json:"capability"`
	// TakesQuery says that the skill has, or allows, an argument named query.
	TakesQuery bool `json:"-"`
}

// Route ranks the caller's skills, best first.
func (g *Gateway) Route(ctx context.Context, call *Call, query RouteQuery) (routes []Route, err error) {
	err = g.within(ctx, call, func(f *flight, ctx context.Context) error {
		limit := *cmp.Or(query.TopK, new(defaultRoutes))
		if query.Query == "" {
			return invalid("query must say what the skill should do")
		} else if limit < 1 || limit > maxRoutes {
			return invalid("top_k is from 1 to %d", maxRoutes)
		}
		tuning := ftsindex.Tuning{K1: query.K1, B: query.B, Weights: query.Weights, Threshold: query.Threshold}
		matches, err := f.route(ctx, ftsindex.MemoryQuery{Text: query.Query, Tuning: tuning, Limit: limit}, false)
		for _, match := range matches {
			routes = append(routes, f.describeRoute(match))
		}
		if query.Invoke && len(matches) > 0 {
			routes[0].TakesQuery = f.takesQuery(matches[0])
		}
		return err
	})
	return routes, err
}

func (f *flight) takesQuery(match catalog.Match) bool {
	takesAny := match.Service != nil && match.Service.Kind == config.KindHTTP && rawjson.Raw(match.Definition.Schema).Get("properties") == nil
	return takesAny || rawjson.Raw(match.Listed(f.call.Credential)).At("inputSchema", "properties", "query") != nil
}

func (f *flight) describeRoute(match catalog.Match) Route {
	route := Route{
		SkillID: match.Name, Name: match.Name, Description: match.Description(f.call.Credential),
		Score: documents.Score(match.Score), Capability: match.Definition.Capability,
	}
	if match.Definition.ID != "" {
		route.Name = match.Definition.Name
	}
	if route.Capability == nil && match.Callable() { // an upstream's address is not the caller's business
		route.Capability = &skill.Capability{
			Protocol: "http", Endpoint: f.Config.Path + "/tools/" + match.Name, TimeoutMS: int(match.Timeout().Milliseconds()),
		}
	}
	return route
}
