// Package mock is an upstream with canned answers.
package mock

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Served is in the answer to every call.
const Served = "served"

// Server speaks MCP over Streamable HTTP. It answers a body that is no MCP
// message as a plain service would.
type Server struct {
	Tools []*rawjson.Node
	// Legacy makes it refuse 2026-07-28.
	Legacy bool
	// Changing makes it say that its list of tools may change.
	Changing bool
	// Streams counts those that are open.
	Streams atomic.Int64
}

// Tools makes definitions that take a tenant and a text.
func Tools(count int) (tools []*rawjson.Node) {
	for i := range count {
		tools = append(tools, rawjson.Raw(fmt.Appendf(nil, `{"name":"tool_%d","description":"Finds records of kind %[1]d","inputSchema":`+
			`{"type":"object","properties":{"tenant_id":{"type":"string"},"text_%[1]d":{"type":"string"}}}}`, i)))
	}
	return tools
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the gateway reports a bad answer
	message, _ := rawjson.Parse(body, 1)
	w.Header().Set("Content-Type", "application/json")
	answer := func(member, value string) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%q:%s}`, message.Get("id").Bytes(), member, value)
	}
	capabilities := fmt.Sprintf(`"capabilities":{"tools":{"listChanged":%t}}`, s.Changing)
	switch method := message.Get("method").Text(); {
	case r.Method == http.MethodGet:
		s.hold(w, r, ": open")
	case method == "":
		fmt.Fprintf(w, `{"said":%q}`, Served)
	case message.Get("id") == nil:
		w.WriteHeader(http.StatusAccepted)
	case method == mcp.Initialize:
		w.Header().Set(mcp.HeaderSession, "one")
		answer("result", `{"protocolVersion":"`+mcp.Rev20251125+`",`+capabilities+`}`)
	case method == mcp.Discover && !s.Legacy:
		answer("result", `{"supportedVersions":["`+mcp.Modern+`"],`+capabilities+`}`)
	case method == mcp.ListTools:
		answer("result", string(rawjson.Object().Set("tools", rawjson.Array(s.Tools...)).Bytes()))
	case method == mcp.CallTool:
		answer("result", `{"content":[{"type":"text","text":"`+Served+`"}]}`)
	case method == mcp.Listen:
		s.hold(w, r, fmt.Sprintf(`data: {"jsonrpc":"2.0","method":%q,"params":{"notifications":{"toolsListChanged":%t},"_meta":{%q:%s}}}`,
			mcp.Acknowledged, s.Changing, mcp.MetaSubscription, message.Get("id").Bytes()))
	default:
		answer("error", `{"code":-32601,"message":"unknown method"}`)
	}
}

// hold sends one event, and then nothing until the caller leaves.
func (s *Server) hold(w http.ResponseWriter, r *http.Request, event string) {
	s.Streams.Add(1)
	defer s.Streams.Add(-1)
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, event, "\n\n")
	_ = http.NewResponseController(w).Flush() // it fails only if the caller has left
	<-r.Context().Done()
}
