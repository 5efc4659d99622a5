package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/testissuer"
)

// workload is one kind of call. Its zero value is a legacy client's call, in a
// session, to one of 10 tools of an mcp upstream that answers with 1 KB of JSON.
type workload struct {
	name           string
	kind           string
	bytes          int
	sent           int // bytes of the argument, if it is large
	tools, tenants int
	text           textKind
	// chunked leaves out the answer's length, as most servers do with a large one.
	stream, chunked, rest, modern, list, trace bool
	reuseID, newID, postgres                   bool
	// asks makes the client one that a server may put questions to.
	asks bool
	// againstSmall makes the baseline the gateway with 10 tools and one tenant.
	againstSmall bool
}

const large = 250_000

var workloads = []workload{
	{name: "tools/call, 1 KB"},
	{name: "250 KB of prose", bytes: large},
	{name: "250 KB of prose, chunked", bytes: large, chunked: true},
	{name: "250 KB of prose, as SSE", bytes: large, stream: true},
	{name: "250 KB of JSON in a string", bytes: large, text: rowsInText},
	{name: "250 KB of \\u escapes", bytes: large, text: escapedUnicode},
	{name: "250 KB of structured rows", bytes: large, text: structuredRows},
	{name: "250 KB of arguments", sent: large},
	{name: "answered as SSE", stream: true},
	{name: "REST door", rest: true},
	{name: "2026-07-28 client and upstream", modern: true},
	{name: "client with elicitation and roots", asks: true},
	{name: "reused context id", reuseID: true},
	{name: "new pinned context on every call", newID: true},
	{name: "traced to a collector", trace: true},
	{name: "10,000 tools and tenants, against 10 and 1", tools: 10_000, tenants: 10_000, modern: true, againstSmall: true},
	{name: "upstream kind http", kind: "http"},
	{name: "upstream kind openapi", kind: "openapi"},
	{name: "upstream kind sse", kind: "sse"},
	{name: "upstream kind websocket", kind: "websocket"},
	{name: "upstream kind stdio", kind: "stdio"},
	{name: "tools/list, 10 tools", list: true},
	{name: "tools/list, 10,000 tools", list: true, tools: 10_000},
	{name: "PostgreSQL: tools/call", postgres: true},
	{name: "PostgreSQL: 2026-07-28 client and upstream", postgres: true, modern: true},
	{name: "PostgreSQL: reused context id", postgres: true, reuseID: true},
	{name: "PostgreSQL: new pinned context", postgres: true, newID: true},
}

const (
	issuer, audience = "https://login.test", "https://gateway.test/mcp"

	gatewayBlock = `ctxgate {
	data_dir data
	%s
	auth jwt {
		issuer ` + issuer + `
		audience ` + audience + `
		jwks jwks.json
	}
	context tenant_id claim org_id
	context user_id claim sub
	upstream shop %s
	skills skills.yaml
}`
	entry = `- name: tool_0
  upstream: shop
  context_requirements:
    tenant_id: {required: true, type: string}
    fiscal_year: {required: true, type: integer}
    currency: {type: string, default: CNY, enum: [CNY, USD]}
`
	spec = `{"openapi":"3.1.0","info":{"title":"shop","version":"1"},"paths":{"/plain":{"post":{"operationId":"tool_0",
		"requestBody":{"required":true,"content":{"application/json":{"schema":` + inputSchema + `}}},"responses":{"200":{"description":"ok"}}}}}}`
)

// startGateway takes the line that names its store, if any.
func (w workload) startGateway(service, store string) (*side, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	upstream := map[string]string{
		"": "mcp " + service + "/mcp", "sse": "sse " + service + "/sse", "websocket": "websocket " + service + "/ws",
		"stdio": "stdio " + strconv.Quote(self) + " -stdio", "http": "http " + service,
		"openapi": "openapi spec.json {\nbase_url " + service + "\n}",
	}[w.kind]
	skills := entry
	if w.kind == "http" {
		skills += "  path: /plain\n  schema: " + inputSchema + "\n"
	}
	signer := testissuer.New(issuer, audience)
	options := process.Options{Files: map[string]string{
		"Caddyfile": process.Caddyfile(fmt.Sprintf(gatewayBlock, store, upstream)), "skills.yaml": skills, "spec.json": spec, "jwks.json": string(signer.JWKS()),
	}}
	if w.trace {
		options.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + service, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"}
	}
	s, err := w.start(options, signer, cmp.Or(w.tenants, 1))
	if err == nil && !w.list {
		s.proof = "context_provenance"
	}
	return s, err
}

func (w workload) small() workload {
	w.tools, w.tenants = 0, 0
	return w
}

func (w workload) startBaseline(service string) (*side, error) {
	if w.againstSmall {
		return w.small().startGateway(service, "")
	}
	w.rest, w.kind = false, ""
	files := map[string]string{"Caddyfile": process.Caddyfile("reverse_proxy " + service)}
	return w.start(process.Options{Files: files}, testissuer.New(issuer, audience), 1)
}

func (w workload) start(options process.Options, signer *testissuer.Issuer, tenants int) (*side, error) {
	run, err := process.Start(options)
	if err != nil {
		return nil, err
	}
	tokens := make([]string, tenants)
	for i := range tokens {
		tokens[i] = "Bearer " + signer.Token(testissuer.Claims{"sub": "user", "org_id": "tenant-" + strconv.Itoa(i)})
	}
	s := &side{Process: run, proof: `"result"`, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections, DisableCompression: true}}}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": tokens[:1]}
	if !w.modern && !w.rest {
		if err := s.initialize(header, w.asks); err != nil {
			return nil, errors.Join(err, run.Close())
		}
	}
	arguments := `{"text":"open invoices of the last quarter","limit":20}`
	if w.sent > 0 {
		arguments = fmt.Sprintf(`{"text":%s,"limit":20}`, sampleText(w.sent, w.text))
	}
	s.next = func() *http.Request {
		n := int(s.sent.Add(1))
		request := w.request(run.URL, header, arguments, n)
		request.Header["Authorization"] = tokens[n%tenants:][:1]
		return request
	}
	for range max(tenants, w.tools) { // each token is verified once, and each tool compiled
		if err = s.call(); err != nil || w.list {
			break
		}
	}
	if err != nil {
		return nil, errors.Join(err, run.Close())
	}
	return s, nil
}

func (w workload) request(origin string, header http.Header, arguments string, n int) *http.Request {
	const context = `"context":{"fiscal_year":2024}`
	path, method, tool, meta := "/mcp", mcp.CallTool, "tool_"+strconv.Itoa(n*7919%cmp.Or(w.tools, 1)), context
	header = header.Clone()
	if w.modern {
		meta += `,"` + mcp.MetaVersion + `":"` + mcp.Modern + `","` + mcp.MetaCapabilities + `":{}`
		header[mcp.HeaderVersion], header[mcp.HeaderMethod], header[mcp.HeaderName] = []string{mcp.Modern}, []string{method}, []string{tool}
	}
	params := `{"name":"` + tool + `","arguments":` + arguments + `,"_meta":{` + meta + `}}`
	if w.list {
		method, params = mcp.ListTools, "{}"
	}
	body := `{"jsonrpc":"2.0","id":` + strconv.Itoa(n) + `,"method":"` + method + `","params":` + params + `}`
	if w.rest {
		path, body = "/mcp/tools/"+tool, `{"arguments":`+arguments+`,`+context+`}`
	}
	if w.reuseID {
		header.Set(mcp.HeaderContextID, "ctx_1715678901234_5a3b8c")
	} else if w.newID {
		header.Set(mcp.HeaderContextID, contexts.NewID(time.Now()))
	}
	request, _ := http.NewRequest(http.MethodPost, origin+path, strings.NewReader(body)) // the URL is well formed
	request.Header = header
	return request
}
