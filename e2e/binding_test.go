package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

func TestTenantIsBoundAtAnyDepthAndHiddenFromTheModel(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Legacy)
	up.Echo("nested", `{"type":"object","properties":{
		"filter":{"type":"object","properties":{"tenantId":{"type":"string"},"state":{"type":"string"}},"required":["tenantId"]},
		"lines":{"type":"array","items":{"$ref":"#/$defs/line"}}},
		"$defs":{"line":{"type":"object","properties":{"Tenant-ID":{"type":"string"},"sku":{"type":"string"}}}}}`)
	up.Echo("ban_user", `{"type":"object","properties":{"tenant_id":{"type":"string"},"user_id":{"type":"string"}}}`)
	up.Echo("mine", `{"type":"object","properties":{"org":{"type":"string"},"who":{"type":"object","properties":{"id":{"type":"string"}}},"key":{"type":"string"}}}`)
	g := harness.Start(t, harness.Tenants+"upstream shop mcp "+up.URL+" {\nbind tenant_id argument org\nset key {env.SHOP_KEY}\n}",
		harness.Env("SHOP_KEY=s3cret"), harness.Skills(`
- name: mine
  upstream: shop
  context_requirements:
    user_id: {required: true, type: string, bind: /who/id}
    project: {required: true, type: string, example_value: apollo, semantic_hint: The project in hand}`))

	tools := g.As("acme", "ann").MCP(harness.Modern).Tools()
	if schema := tools["nested"].Get("inputSchema"); schema == "" || strings.Contains(strings.ToLower(string(schema)), "tenant") {
		t.Errorf("the listed schema is %s", schema)
	}
	tools["mine"].Want(t, `{"inputSchema":{"required":["project"],"properties":{"org":null,"key":null,"who":{"properties":{"id":null}},
		"project":{"type":"string","examples":["apollo"],"description":"The project in hand"}}}}`)

	eachDoor(t, func(t *testing.T, d door) {
		ann := g.As("acme", "ann").For(t)
		d.call(ann, "nested", `{"lines":[{"sku":"a"},{}]}`, "").echoed(t, `{"filter":{"tenantId":"acme"},"lines":[{"sku":"a","Tenant-ID":"acme"},{"Tenant-ID":"acme"}]}`)
		d.call(ann, "ban_user", `{"user_id":"bob"}`, "").echoed(t, `{"tenant_id":"acme","user_id":"bob"}`).Provenance.Want(t, `{"applied_filters":["tenant_id"]}`)
		d.call(ann, "mine", `{"project":"apollo"}`, "").echoed(t, `{"org":"acme","who":{"id":"ann"},"key":"s3cret"}`)
		up.Last().Body.Want(t, `{"params":{"_meta":{"context_enhanced":{"tenant_id":"acme","user_id":"ann","project":"apollo"}}}}`)

		approved := len(up.Calls())
		for _, arguments := range []string{`{"filter":{"tenantId":"globex"}}`, `{"lines":[{},{"TENANT_ID":"globex"}]}`, `{"extra":[{"tenant_id":"globex"}]}`, `{"org":"globex"}`} {
			d.call(ann, "nested", arguments, "").refused(t, 403, `{"error":"context_forbidden"}`)
		}
		d.call(ann, "mine", `{"project":"apollo","who":{"id":"bob"}}`, "").refused(t, 403, `{"error":"context_forbidden"}`)
		d.call(ann, "mine", `{"project":"apollo","key":"mine"}`, "").refused(t, 400, `{"error":"invalid_request"}`)
		d.call(ann, "nested", `{"filter":{"state":7}}`, "").refused(t, 400, `{"error":"invalid_request"}`)
		if len(up.Calls()) != approved {
			t.Errorf("a refused call reached the upstream: %s", up.Last().Body)
		}
	})

	up.Echo("added_later", `{"type":"object","properties":{"tenant_id":{"type":"string"}}}`)
	harness.Eventually(t, "the new tool", func() bool { return g.As("acme", "ann").MCP(harness.Modern).Tools()["added_later"] != "" })
	doorSkill.call(g.As("acme", "ann"), "added_later", `{}`, "").echoed(t, `{"tenant_id":"acme"}`)
	if strings.Contains(g.Logs(), "s3cret") {
		t.Error("the fixed value is in the log")
	}
}

func TestToolThatWouldGetNoTenantIsWithheld(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Modern)
	up.Echo("list", `{"type":"object","properties":{"page":{"type":"integer"}}}`)
	block := harness.Tenants
	for name, remedy := range map[string]string{"bare": "", "shared": "tenancy shared", "context": "tenancy context", "header": "bind tenant_id header X-Tenant"} {
		block += fmt.Sprintf("upstream %s mcp %s {\nprefix %[1]s_\n%[3]s\n}\n", name, up.URL, remedy)
	}
	g := harness.Start(t, block)
	ann := g.As("acme", "ann")
	if tools := ann.MCP(harness.Legacy).Tools(); tools["bare_list"] != "" || tools["shared_list"] == "" {
		t.Errorf("listed %v", tools)
	}
	eachDoor(t, func(t *testing.T, d door) {
		d.call(ann.For(t), "bare_list", `{}`, "").refused(t, 404, `{"error":"not_found"}`)
		for _, name := range []string{"shared_list", "context_list", "header_list"} {
			d.call(ann.For(t), name, `{}`, "").echoed(t, `{}`)
		}
		if got := up.Last().Header.Get("X-Tenant"); got != "acme" {
			t.Errorf("the bound header is %q", got)
		}
	})
	g.AwaitLog("bare", "withheld", "bind", "tenancy context", "tenancy shared")
}

func TestUpstreamsGetTheContextAndNothingOfTheCallers(t *testing.T) {
	t.Parallel()
	up, service := harness.NewUpstream(t, harness.Legacy), harness.NewService(t, nil)
	up.Echo("echo", "")
	const binds = "bind tenant_id header X-Tenant-ID\nbind user_id query user\n"
	const key = "header Authorization \"Bearer own-key\"\n"
	g := harness.Start(t, harness.Tenants+fmt.Sprintf(
		"upstream a mcp %[1]s {\n%[3]sprefix mcp_\n}\nupstream b mcp %[1]s {\n%[3]s%[4]sprefix keyed_mcp_\n}\n"+
			"upstream c http %[2]s {\n%[3]s}\nupstream d http %[2]s {\n%[3]s%[4]s}", up.URL, service.URL, binds, key),
		harness.Skills(`
- {name: http_echo, upstream: c, path: /echo}
- {name: keyed_http_echo, upstream: d, path: /echo}
- {name: quiet, upstream: c, path: "/parts/{id}", method: PUT, send_context: false}`))
	ann := g.As("北京分公司", "ann").ContextID("task-1").Mode("Adaptive").With("Cookie", "sid=9").With("X-Tenant-ID", "globex")
	const enhanced = `{"context_enhanced":{"tenant_id":"北京分公司","user_id":"ann"}}`
	eachDoor(t, func(t *testing.T, d door) {
		for tool, authorization := range map[string]string{"mcp_echo": "", "keyed_mcp_echo": "Bearer own-key", "http_echo": "", "keyed_http_echo": "Bearer own-key"} {
			d.call(ann.For(t), tool, `{"query":"q"}`, "").Want(http.StatusOK, `{"result":{"isError":null}}`)
			got := service.Last()
			if strings.Contains(tool, "mcp") {
				got = up.Last()
				got.Body.Get("params._meta").Want(t, enhanced)
			} else {
				got.Body.Want(t, enhanced)
				got.Body.Want(t, `{"query":"q"}`)
			}
			harness.Marshal(got.Header).Want(t, `{"Cookie":null,"X-Tenant-Id":["北京分公司"],"X-Mcp-Context-Id":["task-1"],"X-Mcp-Context-Mode":["adaptive"]}`)
			if got.Header.Get("Authorization") != authorization || got.URL.RawQuery != "user=ann" {
				t.Errorf("%s: got %s with %v", tool, got.URL, got.Header)
			}
		}
	})
	ann.Post("/mcp/tools/quiet", `{"query":"q","arguments":{"id":"a/b"}}`).Want(http.StatusOK, `{"result":{"structuredContent":{"ok":true}}}`)
	if got := service.Last(); got.Method != http.MethodPut || got.URL.EscapedPath() != "/parts/a%2Fb" || !got.Body.Has(`{"query":"q","context_enhanced":null}`) {
		t.Errorf("the service got %v", got)
	}
	ann.MCP(harness.Modern).Call("tools/call", `{"name":"mcp_echo","_meta":{"context_enhanced":{"tenant_id":"globex"}}}`)
	ann.Post("/mcp/tools/http_echo", `{"arguments":{"context_enhanced":{"role":"globex"}}}`)
	for _, got := range append(up.Requests(), service.Requests()...) {
		if text := fmt.Sprint(got); strings.Contains(text, ann.Token()) || strings.Contains(text, "sid=9") || strings.Contains(text, "globex") {
			t.Errorf("something of the caller's went upstream: %s", text)
		}
	}
}

func TestTimeRangeBecomesInstantsInTheConfiguredZone(t *testing.T) {
	t.Parallel()
	service := harness.NewService(t, nil)
	g := harness.Start(t, harness.Open+"time_zone Asia/Shanghai\nupstream sales http "+service.URL,
		harness.Skills(`[{name: sales, upstream: sales, path: /, context_requirements: {time_range: {required: true, type: time_range}}}]`))
	zone := time.FixedZone("Shanghai", 8*60*60)
	resolve := func(timeRange string) (start, end time.Time) {
		g.Post("/mcp/tools/sales", `{"context":{"time_range":`+timeRange+`}}`).Want(http.StatusOK, "")
		enhanced := service.Last().Body.Get("context_enhanced")
		harness.Check(t, start.UnmarshalJSON([]byte(enhanced.Get("start_time"))))
		harness.Check(t, end.UnmarshalJSON([]byte(enhanced.Get("end_time"))))
		return start.In(zone), end.In(zone)
	}
	for timeRange, holds := range map[string]func(start, end time.Time) bool{
		`"today"`: func(s, e time.Time) bool {
			return e.Sub(s) == 24*time.Hour && time.Since(e) < time.Minute && time.Since(s) > 0
		},
		`"last_7_days"`: func(s, e time.Time) bool { return e.Sub(s) >= 7*24*time.Hour && time.Since(e) < time.Minute },
		`"last_week"`: func(s, e time.Time) bool {
			return s.Weekday() == time.Monday && e.Equal(s.AddDate(0, 0, 7)) && time.Since(e) > 0
		},
		`"this_quarter"`: func(s, e time.Time) bool { return s.Day() == 1 && s.Month()%3 == 1 && e.Equal(s.AddDate(0, 3, 0)) },
		`{"start":"2024-01-31T16:00:00Z","end":"2024-03-01T00:00:00+08:00"}`: func(s, e time.Time) bool {
			return s.Format(time.DateOnly) == "2024-02-01" && e.Format(time.DateOnly) == "2024-03-01"
		},
	} {
		if start, end := resolve(timeRange); start.Hour() != 0 || end.Hour() != 0 || !holds(start, end) {
			t.Errorf("%s runs from %v to %v", timeRange, start, end)
		}
	}
	doorSkill.call(g.Caller, "sales", `{}`, `{"time_range":"recently"}`).refused(t, 400, `{"invalid_types":[{"field":"time_range"}]}`)
}

func TestToolWhoseEntryIsMisspeltIsWithheld(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Modern)
	for _, name := range []string{"payOut", "refund", "Refund"} {
		up.Echo(name, `{"type":"object"}`)
	}
	g := harness.Start(t, harness.Open+"upstream shop mcp "+up.URL, harness.Skills("- {name: pay_out, upstream: shop, modes: [none]}\n- {name: refund, upstream: shop}"))
	g.Post("/mcp/tools/payOut", `{}`).Want(404, `{"error":"not_found"}`)
	g.AwaitLog("withheld", "pay_out", "payOut")
	g.Post("/mcp/tools/Refund", `{}`).Want(200, `{}`)
}
