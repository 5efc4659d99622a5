package main

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

const block = `upstream tools mcp URL/mcp {
	revision 2025-11-25
	tenancy context
}
upstream plain http URL {
	registrable
	tenancy context
}
`

const skills = `
- {name: notes, search: {collection: notes, highlight: true}, context_requirements: {team: {type: array}}}
- {name: fetch, upstream: plain, path: /plain, method: GET}
- {name: ruled, upstream: tools, allow: 'arguments.items.all(i, i >= 0)'}
- {name: guarded, upstream: tools, result_guard: {tenant_id: rows.*.tenant_id}, result_guard_allows: [text]}
- {name: signed, upstream: tools, receipt: true}
- {name: listed, upstream: tools, context_requirements: {ids: {type: array, items: {type: integer}}}}
`

const tools = `{"tools":[
{"name":"open","inputSchema":{"type":"object","properties":{"tenant_id":{"type":"string"}}}},
{"name":"closed","inputSchema":{"type":"object","additionalProperties":false}},
{"name":"rows","inputSchema":{"type":"object","properties":{"rows":{"type":"array","items":{"type":"object","properties":{"tenant_id":{"type":"string"},"n":{"type":"integer"}}}}}}},
{"name":"unique","inputSchema":{"type":"object","properties":{"items":{"type":"array","uniqueItems":true}}}},
{"name":"number","inputSchema":{"type":"object","properties":{"n":{"type":"number","minimum":0}}}},
{"name":"guarded","inputSchema":{"type":"object","properties":{"tenant_id":{"type":"string"}}}},
{"name":"ruled","inputSchema":{"type":"object"}},
{"name":"signed","inputSchema":{"type":"object"}},
{"name":"listed","inputSchema":{"type":"object"}}]}`

// serveUpstream is an MCP server at /mcp and a plain service elsewhere.
func serveUpstream(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	message, _ := rawjson.ParseLenient(body, 3)
	w.Header().Set("Content-Type", "application/json")
	answer := func(result string) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, message.Get("id").Bytes(), result)
	}
	switch method, arguments := message.Get("method").Text(), message.At("params", "arguments"); {
	case r.URL.Path != "/mcp":
		fmt.Fprint(w, `{"said":"`+served+`"}`)
	case method == "initialize":
		answer(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`)
	case method == "tools/list":
		answer(tools)
	case method != "tools/call":
		w.WriteHeader(http.StatusAccepted)
	case arguments.Get("answer_events") != nil:
		w.Header().Set("Content-Type", "text/event-stream")
		const event = `data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"x"}}` + "\n\n"
		fmt.Fprint(w, strings.Repeat(event, count(arguments, "answer_events")), "data: ")
		answer(result(arguments))
		fmt.Fprint(w, "\n\n")
	default:
		answer(result(arguments))
	}
}

// served is in every answer of the upstream.
const served = "served"

// result is as large as the arguments ask.
func result(arguments *rawjson.Node) string {
	row := `{"n":#,"tenant_id":"` + arguments.Get("tenant_id").Text() + `"}`
	return fmt.Sprintf(`{"content":[%s],"structuredContent":{"rows":[%s],"wide":{%s}}}`,
		many(1+count(arguments, "answer_blocks"), `{"type":"text","text":"`+served+`"}`),
		many(count(arguments, "answer_rows"), row), many(count(arguments, "answer_keys"), `"key#":#`))
}

func count(arguments *rawjson.Node, name string) int {
	n, _ := strconv.Atoi(arguments.Get(name).Plain()) // absent is none
	return n
}
