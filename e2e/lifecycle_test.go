package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

const lifecycleSkills = `
- {name: notes, search: {collection: notes}}
- {name: echo, upstream: shop, context_requirements: {project: {required: true, type: string}}}
`

func TestReloadUnderLoadDropsNoCallAndKeepsState(t *testing.T) {
	t.Parallel()
	gate, up := newRelayGate(), harness.NewUpstream(t, harness.Legacy)
	up.Echo("echo", "")
	up.Tool("slow", "", func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		gate.wait(ctx)
		return harness.Echo(ctx, r)
	})
	block := harness.Tenants + "upstream shop mcp " + up.URL + " {\ntenancy context\n}\n"
	g := harness.Start(t, block, harness.Skills(lifecycleSkills))
	ann := g.As("acme", "ann", "write:documents").ContextID("task-1").AcrossReloads()
	ann.Upload("notes", `[{"id":"d1","text":"kept"}]`)
	doorSkill.call(ann, "echo", `{}`, `{"project":"apollo"}`).echoed(t, `{"project":"apollo"}`)
	legacy, modern := ann.MCP(harness.Legacy), ann.MCP(harness.Modern)

	const inherited = `{"result":{"structuredContent":{"project":"apollo"}}}`
	load, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	defer close(gate.release)
	var rounds [4]atomic.Int64
	for i, call := range []func(){
		func() { legacy.Tool("echo", `{}`).Want(http.StatusOK, inherited) },
		func() { modern.Tool("echo", `{}`).Want(http.StatusOK, inherited) },
		func() { retrievalSearch(ann, "notes", "kept").found(t, "d1") },
		func() { ann.Upload("notes", `[{"id":"d2","text":"rewritten"}]`) },
	} {
		clients.Go(func() {
			for ; load.Err() == nil && !t.Failed(); rounds[i].Add(1) {
				call()
			}
		})
	}
	waiting := g.As("acme", "ann").MCP(harness.Legacy)
	clients.Go(func() {
		waiting.Tool("slow", `{"n":1}`).Want(http.StatusOK, `{"result":{"structuredContent":{"n":1}}}`)
	})
	harness.Eventually(t, "the slow call", func() bool { return len(gate.entered) == 1 })

	for i := range 3 {
		added := fmt.Sprint("added", i)
		harness.Check(t, g.WriteFile("skills.yaml", lifecycleSkills+"- {name: "+added+", search: {collection: notes}}"))
		harness.Check(t, g.Reload())
		harness.Eventually(t, "the skill "+added, func() bool { return legacy.Tools()[added] != "" })
		harness.Check(t, g.Reconfigure(block+fmt.Sprintf("max_body %dMiB", i+1)))
	}
	for i := range rounds {
		sofar := rounds[i].Load()
		harness.Eventually(t, "calls after the reloads", func() bool { return t.Failed() || sofar > 0 && rounds[i].Load() > sofar })
	}
}

func TestFailedReloadNamesTheMistakeAndLeavesTheGatewayServing(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Open, harness.Skills(jwtSkills))
	g.Upload("notes", `[{"id":"d1","text":"x"}]`)
	harness.Check(t, g.WriteFile("skills.yaml", "- name: whoami\n  upstream: nowhere\n"))
	harness.Contains(t, fmt.Sprint(g.Reload()), "skills.yaml:2", "nowhere")
	jwtCall(g.Caller, "").found(t, "d1")
}

func TestJSONConfigurationServesLikeACaddyfile(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Modern)
	up.Echo("find", `{"type":"object","properties":{"org":{"type":"string"}}}`)
	config := `{"admin":{"disabled":true},"apps":{"http":{"servers":{"gate":{"listen":["127.0.0.1:{env.PORT}"],"routes":[{"handle":[{
		"handler":"ctxgate","data_dir":"data","mode":"adaptive","skills":["skills.json"],
		"auth":[{"jwt":{"issuer":"` + harness.Issuer + `","audiences":["` + harness.Audience + `"],"jwks":"jwks.json"}}],
		"context":[{"field":"tenant_id","claim":"org_id"}],
		"upstreams":[{"name":"shop","kind":"mcp","url":"` + up.URL + `","bind":[{"field":"tenant_id","in":"argument","name":"org"}]}]
	}]}]}}}}}`
	g := harness.Start(t, "", harness.Args("run", "--config", "caddy.json"), harness.File("caddy.json", config),
		harness.File("skills.json", `[{"name":"find","upstream":"shop","context_requirements":{"lang":{"default":"en"}}}]`))
	eachDoor(t, func(t *testing.T, d door) {
		d.call(g.As("acme", "ann").For(t), "find", `{}`, "").echoed(t, `{"org":"acme"}`).Used.Want(t, `{"lang":"en"}`)
	})
	g.Post("/mcp/tools/find", `{}`).Want(http.StatusUnauthorized, "")

	for right, wrong := range map[string]string{`"mode"`: `"moed"`, `"adaptive"`: `"loose"`, `"jwks"`: `"keys"`} {
		harness.Check(t, g.WriteFile("wrong.json", strings.Replace(config, right, wrong, 1)))
		if out, err := g.Run("validate", "--config", "wrong.json"); err == nil || !strings.Contains(out, strings.Trim(wrong, `"`)) {
			t.Errorf("%s was not reported: %v\n%s", wrong, err, out)
		}
	}
}

func TestReloadResetsNoNewConnection(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Open)
	load, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	caller := g.AcrossReloads().With("Connection", "close")
	for range 8 {
		clients.Go(func() {
			for load.Err() == nil && !t.Failed() {
				caller.Post("/mcp/route", `{"query":"anything"}`).Want(http.StatusOK, `[]`)
			}
		})
	}
	for i := range 8 {
		harness.Check(t, g.Reconfigure(harness.Open+fmt.Sprintf("max_body %dMiB", i+1)))
	}
}
