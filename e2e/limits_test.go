package e2e

import (
	"net/http"
	"strconv"
	"sync"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

func limitsWantRefusal(t *testing.T, reply harness.Reply, limit string) {
	t.Helper()
	harness.Contains(t, string(reply.Want(429, "").Body), "rate_limited", limit)
	if seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After")); seconds < 1 {
		t.Errorf("Retry-After is %q", reply.Header.Get("Retry-After"))
	}
}

func TestRateLimits(t *testing.T) {
	t.Parallel()
	_, shop := accessShop(t, "find", "export")
	block := harness.Tenants + shop + "\nlimit tenant {\nrate 4/h\n}\nlimit subject {\nrate 3/h\n}\nlimit skill export {\nrate 1/h\n}"
	g := harness.Start(t, block)
	ann, bob := g.As("acme", "ann"), g.As("acme", "bob")
	ann.Post("/mcp/tools/export", `{}`).Want(200, "")
	limitsWantRefusal(t, ann.MCP(harness.Modern).Tool("export", `{}`), "1/h for this skill")
	ann.Post("/mcp/tools/find", `{}`).Want(200, "")
	ann.Post("/mcp/tools/find", `{}`).Want(200, "")
	limitsWantRefusal(t, ann.Post("/mcp/tools/find", `{}`), "3/h for this subject")
	bob.Post("/mcp/tools/find", `{}`).Want(200, "")
	harness.Check(t, g.Reconfigure(block+"\nmode adaptive"))
	limitsWantRefusal(t, bob.Post("/mcp/tools/find", `{}`), "4/h for this tenant")
	g.As("globex", "ann").Post("/mcp/tools/export", `{}`).Want(200, "")
}

func TestConcurrencyLimit(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	service := harness.NewService(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Tenant") == "acme" {
			<-release
		}
	})
	g := harness.Start(t, harness.Tenants+"limit tenant {\nconcurrency 2\n}\nupstream shop http "+service.URL+" {\nbind tenant_id header X-Tenant\n}",
		harness.Skills(`- {name: find, description: Find, upstream: shop, path: /find}`))
	ann := g.As("acme", "ann")
	var running sync.WaitGroup
	for range 2 {
		running.Go(func() { ann.Post("/mcp/tools/find", `{}`).Want(200, "") })
	}
	harness.Eventually(t, "two calls", func() bool { return len(service.Calls()) == 2 })
	limitsWantRefusal(t, ann.Post("/mcp/tools/find", `{}`), "concurrency limit of 2")
	g.As("globex", "eve").Post("/mcp/tools/find", `{}`).Want(200, "")
	close(release)
	running.Wait()
	ann.Post("/mcp/tools/find", `{}`).Want(200, "")
}

func TestRequestsWithoutALoginAreBounded(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Tenants+"limit address {\nrate 2/h\n}")
	for range 2 {
		g.Bearer("wrong").Get("/mcp/contexts").Want(401, "")
		g.Get("/mcp/jwks.json").Want(200, "")
	}
	limitsWantRefusal(t, g.Bearer("wrong").With("X-Forwarded-For", "192.0.2.1").Get("/mcp/contexts"), "for this address")
	limitsWantRefusal(t, g.Get("/.well-known/oauth-protected-resource/mcp"), "for this address")
	g.As("acme", "ann").Get("/mcp/contexts").Want(200, "")
}

func TestARefusedCompletionSpendsNoQuota(t *testing.T) {
	t.Parallel()
	_, _, url := upstreamDepot(t, harness.Modern)
	g := harness.Start(t, harness.Tenants+"auth keys\nlimit skill brief {\nrate 1/h\n}\nupstream depot mcp "+url)
	complete := func(c harness.Caller) harness.Reply {
		return c.MCP(harness.Modern).Call("completion/complete", `{"ref":{"type":"ref/prompt","name":"brief"},"argument":{"name":"topic","value":""}}`)
	}
	complete(g.Bearer(accessRun(t, g, "keys create --owner ci --tenant acme --scopes read:skills,invoke:echo"))).Want(403, `{"error":"insufficient_scope"}`)
	complete(g.As("acme", "ann")).Want(200, `{"result":{"completion":{"values":["acme"]}}}`)
	limitsWantRefusal(t, complete(g.As("acme", "ann")), "1/h for this skill")
}
