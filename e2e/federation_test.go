package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// federationScript is a modern server for what the SDK will not do. Answer gives
// a request's result, or "" for a plain one: a call then returns the tool's name.
func federationScript(t *testing.T, answer func(method string, params harness.JSON, header http.Header) string) *harness.Service {
	return harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request := harness.JSON(body)
		method := request.Get("method").Text()
		result := answer(method, request.Get("params"), r.Header)
		if result == "" && method == "server/discover" {
			result = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
		} else if result == "" {
			result = `{"content":[{"type":"text","text":` + string(harness.Marshal(request.Get("params.name").Text())) + `}]}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.Get("id"), result)
	})
}

// federationPages lists tools from the results given for each cursor.
func federationPages(t *testing.T, pages map[string]string) *harness.Service {
	return federationScript(t, func(method string, params harness.JSON, _ http.Header) string {
		if method == "tools/list" {
			return pages[params.Get("cursor").Text()]
		}
		return ""
	})
}

func federationTools(names ...string) string {
	tools := make([]string, len(names))
	for i, name := range names {
		tools[i] = `{"name":"` + name + `","inputSchema":{"type":"object"}}`
	}
	return `"tools":[` + strings.Join(tools, ",") + `]`
}

func federationOffering(t *testing.T, names ...string) *harness.Service {
	return federationPages(t, map[string]string{"": "{" + federationTools(names...) + "}"})
}

func TestEveryPageOfAnUpstreamsListIsRead(t *testing.T) {
	t.Parallel()
	paged := federationPages(t, map[string]string{
		"": `{` + federationTools("anvil", "bellows") + `,"nextCursor":"k2"}`, "k2": `{` + federationTools("chisel") + `}`,
	})
	looping := federationPages(t, map[string]string{
		"": `{` + federationTools("drill") + `,"nextCursor":"k"}`, "k": `{` + federationTools("drill", "easel") + `,"nextCursor":"k"}`,
	})
	g := harness.Start(t, harness.Open+"upstream paged mcp "+paged.URL+"\nupstream looping mcp "+looping.URL)
	s := g.MCP(harness.Modern)
	s.Tool("easel", `{}`).Want(200, upstreamText("easel"))
	s.Tool("chisel", `{}`).Want(200, upstreamText("chisel"))
	harness.Marshal(s.Call("tools/list", `{}`).Get("result.tools").Each("name")).Equal(t, `["anvil","bellows","chisel","drill","easel"]`)
	g.Post("/mcp/route", `{"query":"chisel"}`).Want(200, `[{"name":"chisel"}]`)
	g.AwaitLog("repeated a cursor", "looping")
}

func TestALongListComesInPages(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Modern)
	var want []string
	for i := range 8 {
		want = append(want, fmt.Sprint("tool", i))
		up.Echo(want[i], `{"type":"object","description":"`+strings.Repeat("x", 500_000)+`"}`)
	}
	s := harness.Start(t, harness.Open+"upstream big mcp "+up.URL).MCP(harness.Legacy)
	first := s.Call("tools/list", `{}`).Get("result").Members()
	second := s.Call("tools/list", `{"cursor":`+string(first["nextCursor"])+`}`).Want(200, `{"result":{"nextCursor":null}}`)
	if got := append(first["tools"].Each("name"), second.Get("result.tools").Each("name")...); !slices.Equal(got, want) {
		t.Errorf("the pages hold %q", got)
	}
	s.Call("tools/list", `{"cursor":"made up"}`).Want(200, `{"error":{"code":-32602}}`)
}

func TestNamesThatClashAreToldApart(t *testing.T) {
	t.Parallel()
	crm, eu := federationOffering(t, "eu_list"), federationOffering(t, "list", "find_by_mail")
	g := harness.Start(t, harness.Open+upstreamBlock("crm mcp "+crm.URL, "prefix crm_")+upstreamBlock("crm_eu mcp "+eu.URL, "prefix crm_eu_"))
	g.AwaitLog("name clash", "crm_eu_list", "crm__eu_list")
	s := g.MCP(harness.Legacy)
	upstreamLists(t, s, "crm__eu_list", "crm_eu__list", "crm_eu_find_by_mail")
	for public, own := range map[string]string{"crm__eu_list": "eu_list", "crm_eu__list": "list", "crm_eu_find_by_mail": "find_by_mail"} {
		s.Tool(public, `{}`).Want(200, upstreamText(own))
	}
	s.Tool("crm_eu_list", `{}`).Want(200, `{"error":{"code":-32602}}`)
}

func TestAllowAndDenyHoldOnEveryRoute(t *testing.T) {
	t.Parallel()
	up := federationOffering(t, "get_order", "get_secret", "drop_order")
	g := harness.Start(t, harness.Open+upstreamBlock("shop mcp "+up.URL, "allow get_*", "deny *_secret", "prefix shop_"))
	s := g.MCP(harness.Modern)
	upstreamLists(t, s, "shop_get_order")
	for _, name := range []string{"shop_get_secret", "shop_drop_order", "get_order"} {
		s.Tool(name, `{}`).Want(400, `{"error":{"code":-32602}}`)
		g.Post("/mcp/tools/"+name, `{}`).Want(404, "")
	}
	g.Post("/mcp/route", `{"query":"drop secret order"}`).Want(200, `[{"name":"shop_get_order"}]`)
	if calls := upstreamSent(up, "tools/call"); len(calls) > 0 {
		t.Errorf("a refused call was sent: %s", calls[0].Body)
	}
}

func TestAFaultyUpstreamCostsOnlyItself(t *testing.T) {
	t.Parallel()
	scales := federationPages(t, map[string]string{"": `{"tools":[{"name":"weigh","inputSchema":{"type":"object"}},
		{"name":"label","inputSchema":{"type":"object","properties":{"n":{"type":"whole"}}}}]}`})
	down := harness.NewService(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	silent := harness.NewService(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	g := harness.Start(t, harness.Open+"upstream scales mcp "+scales.URL+"\nupstream silent mcp "+silent.URL+"\nupstream absent stdio ./no-such-program\n"+
		upstreamBlock("silent_own mcp "+silent.URL, "lists per_owner")+"upstream down mcp "+down.URL)
	s := g.MCP(harness.Modern)
	s.Tool("weigh", `{}`).Want(200, upstreamText("weigh"))
	upstreamLists(t, s, "weigh")
	g.AwaitLog("withheld", "label", "properties.n.type")
}

func TestAnUpstreamThatIsDownAtTheStartJoinsWhenItIsBack(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	late := harness.NewUpstream(t, harness.Modern)
	late.Echo("wake", "")
	serve := upstreamHandler(late.Server)
	down := harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
		serve(w, r)
	})
	g := harness.Start(t, harness.Open+"upstream scales mcp "+federationOffering(t, "weigh").URL+"\n"+upstreamBlock("down mcp "+down.URL+"/modern", "prefix down_"))
	s := g.MCP(harness.Modern)
	upstreamLists(t, s, "weigh")
	s.Tool("down_wake", `{}`).Refusal().Want(t, `{"error":"upstream_failed"}`)
	up.Store(true)
	g.AwaitLog("the upstream is back")
	upstreamLists(t, s, "down_wake", "weigh")
}

func TestListsThatDifferBetweenOwnersStayTheirOwn(t *testing.T) {
	t.Parallel()
	handlers, servers := map[string]http.HandlerFunc{}, map[string]*harness.Upstream{}
	for _, tenant := range []string{"acme", "zenith"} {
		servers[tenant] = &harness.Upstream{Server: sdk.NewServer(&sdk.Implementation{Name: tenant}, nil)}
		servers[tenant].Echo(tenant+"_report", "")
		servers[tenant].Echo("status", "")
		handlers[tenant] = upstreamHandler(servers[tenant].Server)
	}
	own := harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
		if serve := handlers[r.Header.Get("X-Tenant")]; serve != nil {
			serve(w, r)
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	common := federationOffering(t, "status")
	g := harness.Start(t, harness.Tenants+upstreamBlock("own mcp "+own.URL+"/modern", "bind tenant_id header X-Tenant")+
		upstreamBlock("common mcp "+common.URL, "tenancy shared"))
	g.AwaitLog("fetched for each")
	ann, zoe := g.As("acme", "ann").MCP(harness.Modern), g.As("zenith", "zoe").MCP(harness.Modern)
	ann.Tool("status", `{}`).Want(200, upstreamText("status"))
	upstreamLists(t, ann, "acme_report", "own__status", "status")
	upstreamLists(t, zoe, "own__status", "status", "zenith_report")
	g.AwaitLog("name clash", "own__status")
	ann.Tool("own__status", `{}`).Want(200, upstreamText("{}"))
	zoe.Tool("acme_report", `{}`).Want(400, `{"error":{"code":-32602}}`)

	next := protocolListen(t, ann, `{"toolsListChanged":true}`)
	servers["acme"].Echo("acme_forecast", "")
	protocolAwaitTool(t, ann, next, "acme_forecast")
	upstreamLists(t, ann, "acme_forecast", "acme_report", "own__status", "status")

	out, err := g.Run("pin", "own", "--context", "tenant_id=acme")
	harness.Check(t, err)
	harness.Contains(t, out, "own acme_report")
	harness.Check(t, g.Reload())
	upstreamLists(t, zoe, "own__status")
}

func TestAReferenceToAPartThatWasLeftOutAllowsAnyValue(t *testing.T) {
	t.Parallel()
	const schema = `{"type":"object","properties":{"page":{"$ref":"#/components/schemas/Page"},"bay":{"$ref":"#/$defs/a%20b/anyOf/0"}},` +
		`"$defs":{"a b":{"anyOf":[{"enum":["n","s"]}]}}}`
	up := federationPages(t, map[string]string{"": `{"tools":[{"name":"store","inputSchema":` + schema + `}]}`})
	s := harness.Start(t, harness.Open+"upstream yard mcp "+up.URL).MCP(harness.Modern)
	s.Tools()["store"].Get("inputSchema").Equal(t, schema)
	s.Tool("store", `{"page":{"size":5},"bay":"n"}`).Want(200, upstreamText("store"))
	s.Tool("store", `{"bay":"w"}`).Refusal().Want(t, `{"error":"invalid_request"}`)
}

func TestTheFirstListHasEveryUpstreamsTools(t *testing.T) {
	t.Parallel()
	const upstreams = 60
	up, block := federationOffering(t, strings.Split("abcdefghijklmnopqrst", "")...), harness.Open
	for i := range upstreams {
		block += upstreamBlock(fmt.Sprint("u", i, " mcp ", up.URL), fmt.Sprint("prefix u", i, "_"))
	}
	g := harness.Prepare(t, block)
	harness.Check(t, g.Process.Start()) // which returns as soon as it listens
	if listed := len(g.MCP(harness.Modern).Tools()); listed != upstreams*20 {
		t.Errorf("%d tools are listed", listed)
	}
}
