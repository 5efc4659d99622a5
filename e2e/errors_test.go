package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
)

func TestMalformedRequestIsRefusedBeforeAnyUpstream(t *testing.T) {
	t.Parallel()
	g, up := modeGateway(t, "max_body 4KiB")
	ann := g.As("acme", "ann")
	for body, cause := range map[string]string{
		`{"arguments":`:    "JSON",
		`[]`:               "object",
		`{"arguments":[]}`: "arguments",
		`{"context":{"fiscal_year":1},"context":{"fiscal_year":2}}`: "duplicate",
		`{"arguments":{"tenant_id":"acme","tenant_id":"globex"}}`:   "duplicate",
		`{"context":{"fiscal_year":1,"Tenant_ID":"globex"}}`:        "tenant_id",
		`{"arguments":{"fiscal_year":1,"Fiscal_Year":2}}`:           "fiscal_year",
		`{"Context":{"fiscal_year":1}}`:                             "Context",
		`{"context_mode":"none"}`:                                   "X-MCP-Context-Mode",
	} {
		answer := doorAnswer{Reply: ann.Post("/mcp/tools/finance", body), door: doorSkill}
		answer.refused(t, 400, `{"error":"invalid_request"}`)
		harness.Contains(t, answer.Get("message").Text(), cause)
	}
	for _, d := range []door{doorSkill, harness.Modern} {
		for _, caller := range []harness.Caller{
			ann.Mode("loose"), ann.ContextID("two words"), ann.ContextID("任务"), ann.ContextID(strings.Repeat("x", 129)), ann.With("X-MCP-Context", "%7B"),
		} {
			d.call(caller, "finance", `{"fiscal_year":1}`, "").refused(t, 400, `{"error":"invalid_request"}`)
		}
		d.call(ann, "nothing", `{}`, "").refused(t, 404, `{"error":"not_found"}`)
		large := d.call(ann, "finance", `{"fiscal_year":1,"note":"`+strings.Repeat("x", 5000)+`"}`, "")
		large.refused(t, 413, `{"error":"too_large"}`)
		harness.Contains(t, string(large.Body), "4096")
	}
	if calls := up.Calls(); len(calls) > 0 {
		t.Errorf("a refused call reached the upstream: %v", calls)
	}
}

func TestFailureNamesThePartOrTheLimit(t *testing.T) {
	t.Parallel()
	closed, err := process.FreePort()
	harness.Check(t, err)
	silent := harness.NewService(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	g := harness.Start(t, harness.Open+fmt.Sprintf("contexts {\nmax_per_owner 2\n}\nupstream absent http http://127.0.0.1:%d\nupstream silent http %s", closed, silent.URL),
		harness.Skills(`
- {name: down, upstream: absent, path: /}
- {name: slow, upstream: silent, path: /, timeout_ms: 50}
- {name: notes, search: {collection: notes}}`))
	eachDoor(t, func(t *testing.T, d door) {
		down, slow := d.call(g.For(t), "down", `{}`, ""), d.call(g.For(t), "slow", `{}`, "")
		down.refused(t, 502, `{"error":"upstream_failed"}`)
		slow.refused(t, 504, `{"error":"upstream_timeout"}`)
		harness.Contains(t, string(down.Body+slow.Body), "absent", "silent", "50ms")
	})
	doorSkill.call(g.ContextID("first"), "notes", `{"query":"x"}`, "").found(t)
	doorSkill.call(g.ContextID("second"), "notes", `{"query":"x"}`, "").found(t)
	full := doorSkill.call(g.ContextID("third"), "notes", `{"query":"x"}`, "")
	full.refused(t, 429, `{"error":"rate_limited"}`)
	harness.Contains(t, full.Get("message").Text(), "limit of 2")

	harness.Check(t, g.Reconfigure(strings.Replace(harness.JWT, "jwks.json", fmt.Sprintf("http://127.0.0.1:%d/keys", closed), 1)+
		"upstream absent http "+silent.URL+"\nupstream silent http "+silent.URL))
	doorSkill.call(g.As("acme", "ann"), "notes", `{"query":"x"}`, "").refused(t, 503, `{"error":"unavailable"}`)
}
