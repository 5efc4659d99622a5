package mcpclient

import (
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

var (
	gatewayInfo = []byte(`{"name":"ctxgate","version":"1"}`)
	// gatewayCapabilities are declared where no one client is spoken for.
	// Servers hide tools that need a capability which the client lacks.
	gatewayCapabilities = []byte(`{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}}}`)
	modernVersion       = rawjson.AppendString(nil, mcp.Modern)
)

// abilities is a set of things that a client can do for a server.
type abilities uint8

const (
	fillForms abilities = 1 << iota
	openURLs
	sample
	sampleWithTools
	listRoots
	followTasks

	anyInput = fillForms | openURLs | sample | listRoots
)

func (a abilities) has(needed abilities) bool { return a&needed == needed }

func when(condition bool, a abilities) abilities {
	if condition {
		return a
	}
	return 0
}

// declaration is a client's capabilities, and the abilities that they give.
type declaration struct {
	capabilities string
	abilities    abilities
}

// abilitiesOf is what a legacy server may ask of the request's client.
func (s *session) abilitiesOf(request *upstream.Request) abilities {
	if request.Method != mcp.CallTool && request.Method != mcp.GetPrompt && request.Method != mcp.ReadResource {
		return 0
	}
	last := s.lastDeclared.Load()
	if sent := request.Client.Capabilities; last == nil || last.capabilities != string(sent) {
		last = &declaration{string(sent), s.client.abilitiesIn(rawjson.Raw(sent))}
		s.lastDeclared.Store(last)
	}
	return last.abilities
}

// abilitiesIn reads a client's capabilities. Roots are the server's state for
// the whole session, so a shared one gets none.
func (c *Client) abilitiesIn(declared *rawjson.Node) abilities {
	elicitation, sampling := declared.Get("elicitation"), declared.Get("sampling")
	urls := elicitation.Get("url").Given()
	return when(elicitation.Get("form").Given() || elicitation.Given() && !urls, fillForms) |
		when(urls, openURLs) |
		when(sampling.Given(), sample) |
		when(sampling.Get("tools").Given(), sampleWithTools) |
		when(declared.Get("roots").Given() && !c.kind.local && !c.settings.Shared, listRoots) |
		when(declared.At("extensions", mcp.TasksExtension).Given(), followTasks)
}

// needs is what it takes to answer a server's request, or 0 if no client can.
func needs(request *mcp.Message) abilities {
	switch request.Method {
	case mcp.Elicit:
		if request.Params.Get("mode").Text() == "url" {
			return openURLs
		}
		return fillForms
	case mcp.Sample:
		return sample | when(request.Params.Get("tools").Given(), sampleWithTools)
	case mcp.ListRoots:
		return listRoots
	}
	return 0
}

// legacyCapabilities is what initialize declares. A process serves all of its
// owner's clients, whatever each of them can do.
func (s *session) legacyCapabilities() *rawjson.Node {
	if s.key.owner == "" || s.client.kind.local {
		return rawjson.Raw(gatewayCapabilities)
	}
	declared := objectOrEmpty(s.opener.Client.Capabilities)
	declared.Delete("tasks") // no task runs on the client's side
	takeNested(declared, "extensions", mcp.TasksExtension)
	return declared
}

// modernCapabilities is what a modern request declares.
func (c *Client) modernCapabilities(request *upstream.Request) *rawjson.Node {
	if request.Owner == "" && request.Client.Capabilities == nil {
		return rawjson.Raw(gatewayCapabilities)
	}
	declared := objectOrEmpty(request.Client.Capabilities)
	if c.kind.local {
		declared.DeleteFunc(isRoots)
	}
	return declared
}

// dropRoots removes the input responses that list roots, which a server might
// use although it never asked for them.
func dropRoots(responses *rawjson.Node) {
	responses.DeleteFunc(func(response rawjson.Member) bool { return slices.ContainsFunc(response.Value.Members(), isRoots) })
}

func isRoots(member rawjson.Member) bool { return strings.EqualFold(member.Name, "roots") }

func clientInfo(client mcp.Client) *rawjson.Node {
	if info := rawjson.Raw(client.Info); info.IsObject() {
		return info
	}
	return rawjson.Raw(gatewayInfo)
}

func objectOrEmpty(valid []byte) *rawjson.Node {
	if value := rawjson.Raw(valid); value.IsObject() {
		return value
	}
	return rawjson.Object()
}

// takeNested removes a member of an inner object, and that object if it is
// left empty.
func takeNested(outer *rawjson.Node, inner, name string) *rawjson.Node {
	value := outer.Get(inner).Take(name)
	if value != nil && len(outer.Get(inner).Members()) == 0 {
		outer.Delete(inner)
	}
	return value
}

func takeMeta(params *rawjson.Node, key string) *rawjson.Node {
	return takeNested(params, "_meta", key)
}
