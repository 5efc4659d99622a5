package e2e

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

const apidocSkills = `
- name: finance_query
  upstream: design
  path: /finance
  context_requirements:
    fiscal_year: {required: true, type: integer}
    currency: {type: string, default: CNY}
- name: order_search
  description: Search orders
  search: {collection: orders, highlight: true}
  context_requirements: {time_range: {type: time_range}}
- {name: failing, upstream: design, path: /fail}
- {name: broken, upstream: design, path: /drop}
- {name: slow, upstream: design, path: /stall, timeout_ms: 20}
- {name: leaking, upstream: design, path: /leak, result_guard: {tenant_id: tenant_id}}
- {name: rare, upstream: design, path: /rare}
`

func apidocService(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/fail":
		http.Error(w, "out of stock", http.StatusConflict)
	case "/drop":
		panic(http.ErrAbortHandler)
	case "/stall":
		<-r.Context().Done()
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"tenant_id":"globex"}`)
	}
}

func TestRealTrafficFitsTheOpenAPIDescription(t *testing.T) {
	t.Parallel()
	service := harness.NewService(t, apidocService)
	a := apidocNewAudit(t, service.URL)
	block := harness.Tenants + "max_body 4KiB\nlimit skill rare {\nrate 1/h\n}\nupstream design http " + service.URL + " {\nregistrable\ntenancy context\n}"
	g := harness.Start(t, block, harness.Skills(apidocSkills))
	ann := g.As("acme", "ann", "write:documents", "write:skills")
	a.callSkills(ann)
	a.manage(ann)
	for _, path := range []string{"/jwks.json", "/healthz", "/readyz"} {
		a.valid(g.Caller, "GET "+path, "", 200)
	}
	schemaWantSame(t, "operations that succeeded", a.succeeded, apidocOperations(a.schemaFile))

	a.provokeErrors(g, ann)
	keyless := harness.Start(t, strings.Replace(harness.JWT, "jwks.json", service.URL+"/fail", 1))
	a.valid(keyless.As("acme", "ann"), "GET /contexts", "", 503)
	var described []string
	for _, entry := range a.Get("components.schemas.ErrorCode.oneOf").Items() {
		described = append(described, entry.Get("const").Text()+" "+entry.Get("x-status").Text())
	}
	schemaWantSame(t, "errors that were met", a.codes, described)
}

func (a *apidocAudit) callSkills(ann harness.Caller) {
	a.example(ann, "/collections/{name}/documents", "/collections/orders/documents?shared=false")
	a.valid(ann, "POST /collections/orders/documents", "{\"id\":2,\"text\":\"valve\",\"status\":\"open\"}\n{\"id\":\"a/3\"}", 200, "Content-Type", "application/x-ndjson")
	a.example(ann, "/tools/{skill}", "/tools/finance_query")
	a.example(ann, "/tools/execute", "/tools/execute")
	a.example(ann, "/route", "/route")
	a.valid(ann, "POST /tools/finance_query", `{}`, 200, "X-MCP-Context", "%7B%22fiscal_year%22%3A%222024%22%7D",
		"X-MCP-Context-Mode", "adaptive", "X-MCP-Receipt", "true", "X-MCP-Context-ID", "task").Want(200, `{"context_used":{"currency":"CNY"}}`)
	a.valid(ann, "POST /tools/order_search", `{"query":"valve","limit":5,"offset":0}`, 200).Want(200, `{"results":[{},{}]}`)
	a.valid(ann, "POST /tools/order_search", `{"query":"zebra","context":{"time_range":"today"}}`, 200).Want(200, `{"results":[]}`)
	a.valid(ann, "POST /tools/failing", `{}`, 200).Want(200, `{"result":{"isError":true}}`)
	a.valid(ann, "POST /route", `{"query":"zebra"}`, 200).Want(200, `[]`)
	a.valid(ann, "POST /route", `{"query":"search orders valve","invoke":true,"threshold":0.01,"k1":1.2,"b":0.5}`, 200).Want(200, `{"route":{}}`)
}

func (a *apidocAudit) manage(ann harness.Caller) {
	a.example(ann, "/register", "/register")
	a.valid(ann, "POST /register", `{"name":"round","description":"Round a corner"}`, 200)
	a.valid(ann, "POST /route", `{"query":"corner"}`, 200).Want(200, `[{},{}]`)
	a.valid(ann, "DELETE /register/restyle?shared=false", "", 200)
	a.valid(ann, "DELETE /collections/orders/documents/a%2F3", "", 200)

	a.example(ann, "/contexts", "/contexts")
	a.valid(ann, "POST /contexts", `{"scope":"session","id":"chat","context":{"fiscal_year":1}}`, 200)
	a.valid(ann, "POST /contexts", `{"shared":true,"context_payload":{"constraints":{"max_rows":5},
		"resources":[{"uri":"sqlite://./prod.db#users","schema":{"columns":["id"]}}]}}`, 200)
	cursor := a.valid(ann, "GET /contexts?limit=2", "", 200).Get("next_cursor").Text()
	a.valid(ann, "GET /contexts?cursor="+url.QueryEscape(cursor), "", 200)
	a.valid(ann, "GET /contexts?query=audit", "", 200).Want(200, `{"contexts":[{"context_id":"audit-2024"}]}`)
	minted := a.valid(ann, "POST /tools/finance_query", `{"context":{"fiscal_year":"x","colour":1}}`, 400).Get("context_id").Text()
	for _, id := range []string{"task", minted} {
		harness.Eventually(a.t, "the call's record", func() bool { return ann.Get("/mcp/contexts/"+id).Get("calls.0") != "" })
		a.valid(ann, "GET /contexts/"+id, "", 200)
	}
	a.valid(ann, "DELETE /contexts/audit-2024", "", 200)
}

func (a *apidocAudit) provokeErrors(g *harness.Gateway, ann harness.Caller) {
	const finance = "POST /tools/finance_query"
	a.valid(ann, finance, `{}`, 400)
	a.valid(g.Caller, finance, `{}`, 401)
	a.valid(g.As("acme", "bob"), "DELETE /register/round", "", 403)
	a.valid(ann, finance, `{"context":{"tenant_id":"globex"}}`, 403)
	a.valid(ann, finance, `{}`, 403, "X-MCP-Context-Mode", "none")
	a.valid(ann, finance, `{}`, 403, "Origin", "https://other.test")
	a.valid(ann, "GET /contexts/absent", "", 404)
	a.valid(ann, finance, `{"context":{"fiscal_year":1}}`, 409, "X-MCP-Context-ID", "task")
	a.valid(ann, finance, `{}`, 410, "X-MCP-Context-ID", "audit-2024")
	a.valid(ann, finance, `{"query":"`+strings.Repeat("x", 5000)+`"}`, 413)
	a.valid(ann, "POST /tools/rare", `{}`, 200)
	a.valid(ann, "POST /tools/rare", `{}`, 429)
	a.valid(ann, "POST /tools/broken", `{}`, 502)
	a.valid(ann, "POST /tools/leaking", `{}`, 502)
	a.valid(ann, "POST /tools/slow", `{}`, 504)

	a.invalid(ann, finance, `{}`, 415, "Content-Type", "text/plain")
	a.invalid(ann, finance, `{}`, 400, "X-MCP-Context-Mode", "loose")
	a.invalid(ann, finance, `{}`, 400, "X-MCP-Context-ID", "two words")
	for _, request := range [][2]string{
		{finance, `{"context_mode":"none"}`}, {finance, `{"arguments":[]}`}, {finance, `{"context_payload":{"context_ttl":0}}`},
		{"POST /tools/execute", `{}`}, {"POST /route", `{}`}, {"POST /route", `{"query":"a","top_k":101}`},
		{"POST /register", `{}`}, {"POST /register", `{"id":"a b"}`}, {"POST /register", `{"id":"a","receipt":true}`},
		{"POST /collections/orders/documents", `[]`}, {"POST /collections/orders/documents", `[{"text":"a"}]`},
		{"POST /contexts", `{"scope":"request"}`}, {"POST /contexts", `{"fields":{}}`},
		{"GET /contexts?limit=0", ""}, {"DELETE /register/round?shared=maybe", ""},
	} {
		a.invalid(ann, request[0], request[1], 400)
	}

	wrongMethod := ann.Get("/mcp/route").Want(405, `{"error":"method_not_allowed"}`)
	harness.Check(a.t, a.checkReply("/paths/~1route/post", wrongMethod))
	a.codes = append(a.codes, "method_not_allowed 405")
}
