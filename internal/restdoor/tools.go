package restdoor

import (
	"cmp"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/provenance"
)

func (x *exchange) callSkill() (any, error) {
	body, err := x.body()
	if err != nil {
		return nil, err
	}
	return x.callTool(x.PathValue("skill"), body)
}

func (x *exchange) execute() (any, error) {
	body, err := x.body()
	if err != nil {
		return nil, err
	}
	tool := body.Take("tool").Text()
	if tool == "" {
		return nil, invalid("tool must be the name of a skill")
	}
	return x.callTool(tool, body)
}

// shorthands are the arguments that may stand at the top of a body.
var shorthands = []string{"query", "limit", "offset"}

func (x *exchange) callTool(name string, body *rawjson.Node) (*rawjson.Node, error) {
	arguments := body.Take("arguments")
	if !arguments.Given() {
		arguments = rawjson.Object()
	} else if !arguments.IsObject() {
		return nil, invalid("arguments must be a JSON object")
	}
	for _, key := range shorthands {
		if value := body.Take(key); value.Given() && arguments.Get(key) == nil {
			arguments.Set(key, value)
		} else if value.Given() && value.Plain() != arguments.Get(key).Plain() {
			return nil, invalid("%s and arguments.%s differ; send it once", key, key)
		}
	}
	x.call.Method = mcp.CallTool
	x.call.Params.Set("name", rawjson.String(name)).Set("arguments", arguments)
	x.call.Params.Child("_meta").Set(gateway.MetaPayload, body.Take(gateway.MetaPayload))
	if rest := body.Members(); len(rest) > 0 {
		return nil, invalid("the key %.100q is not known; a call takes query, limit, offset, arguments, context and context_payload, "+
			"and its mode and id go in the headers X-MCP-Context-Mode and X-MCP-Context-ID", rest[0].Name)
	}
	result, err := x.gateway.Do(x.Context(), &x.call, x)
	if err != nil {
		return nil, err
	}
	return x.toolAnswer(result), nil
}

// toolAnswer lifts the provenance, and a search's hits, out of a tool's result.
func (x *exchange) toolAnswer(result *rawjson.Node) *rawjson.Node {
	meta := result.Get("_meta")
	block, used := meta.Take(provenance.BlockKey), meta.Take(provenance.UsedKey)
	if len(meta.Members()) == 0 {
		result.Delete("_meta")
	}
	if result.Get("resultType").Text() == mcp.ResultComplete {
		result.Delete("resultType")
	}
	answer := result.Get("structuredContent")
	if !x.call.Searched {
		answer = rawjson.Object().Set("result", result)
	}
	return answer.Set("context_id", rawjson.String(x.call.ContextID)).Set(provenance.UsedKey, used).Set(provenance.BlockKey, block)
}

func (x *exchange) route() (any, error) {
	body, err := x.body()
	if err != nil {
		return nil, err
	}
	call := rawjson.Object().Set("arguments", body.Take("arguments")).Set(gateway.MetaPayload, body.Take(gateway.MetaPayload))
	var request gateway.RouteQuery
	if err := gateway.Decode(body, "the body", &request); err != nil {
		return nil, err
	}
	if !request.Invoke {
		return x.gateway.Route(x.Context(), &x.call, request)
	}
	params := x.call.Params.Clone()
	routes, err := x.gateway.Route(x.Context(), &x.call, request)
	if err != nil || len(routes) == 0 {
		return nil, cmp.Or[error](err, fault.New(fault.NotFound, "no skill fits the query well enough, so none was called"))
	}
	if best := routes[0]; best.TakesQuery && call.At("arguments", "query") == nil {
		call.Set("query", rawjson.String(request.Query))
	}
	x.call.Params = params
	answer, err := x.callTool(routes[0].SkillID, call)
	if err != nil {
		return nil, err
	}
	return answer.Set("route", rawjson.From(routes[0])), nil
}
