//go:build postgres

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

const sharedSkills = `
- name: report
  upstream: shop
  context_requirements:
    tenant_id: {required: true, type: string}
    year:      {type: integer}
    region:    {type: string}
`

// sharedGateway has the tool report, which echoes its context, and takes keys and registrations.
func sharedGateway(t *testing.T, postgres string) (g *harness.Gateway, skill string) {
	up, service := harness.NewUpstream(t, harness.Modern), harness.NewService(t, nil)
	up.Echo("report", `{"type":"object","properties":{"tenant_id":{"type":"string"},"year":{"type":"integer"},"region":{"type":"string"}}}`)
	block := harness.Tenants + "auth keys\nupstream shop mcp " + up.URL + "\nupstream design http " + service.URL + " {\nregistrable\nbind tenant_id header X-Tenant\n}"
	skill = `{"id":"style","description":"%s","capability":{"protocol":"http","endpoint":"` + service.URL + `/style"}}`
	return harness.Start(t, block, harness.Skills(sharedSkills), harness.Postgres(postgres)), skill
}

func sharedRun(t *testing.T, g *harness.Gateway, args ...string) string {
	t.Helper()
	var problems strings.Builder
	cmd := g.Command(args...)
	cmd.Stderr = &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, &problems)
	}
	return strings.TrimSpace(string(out))
}

func TestWhatOneReplicaAcknowledgesHoldsOnTheOther(t *testing.T) {
	t.Parallel()
	a, skill := sharedGateway(t, testdb.Postgres(t))
	b := a.Replica()

	t.Run("contexts", func(t *testing.T) {
		for round := range 10 {
			id := fmt.Sprint("task", round)
			onA, onB := a.As("acme", "ann").For(t).ContextID(id), b.As("acme", "ann").For(t).ContextID(id)
			onB.Get("/mcp/contexts/"+id).Want(404, "")
			onA.Post("/mcp/tools/report", `{"context":{"year":2024}}`).Want(200, "")
			onB.Post("/mcp/tools/report", `{"context":{"year":2025}}`).Want(409, `{"error":"context_conflict"}`)
			onB.Get("/mcp/contexts?query=north").Want(200, `{"contexts":[]}`)
			onA.Post("/mcp/tools/report", `{"context":{"region":"north"}}`).Want(200, "")
			onB.Post("/mcp/tools/report", `{}`).Want(200, `{"context_provenance":{"fields":{"year":{"value":2024},"region":{"value":"north"}}}}`)
			onB.Get("/mcp/contexts?query=north").Want(200, `{"contexts":[{"context_id":"`+id+`"}]}`)
			onA.Do(http.MethodDelete, "/mcp/contexts/"+id, "").Want(200, "")
			onB.Post("/mcp/tools/report", `{}`).Want(410, `{"error":"context_expired"}`)
		}
	})

	t.Run("skills", func(t *testing.T) {
		onA, onB := a.As("acme", "ann", "write:skills").For(t), b.As("acme", "amy").For(t)
		var notices atomic.Int32
		onB.SDK(harness.Legacy, &sdk.ClientOptions{ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { notices.Add(1) }})
		for range 10 {
			routeWant(t, onB, searchFor("corners shadows"), "")
			onA.Post(registerPath, fmt.Sprintf(skill, "corners")).Want(200, "")
			onB.Post("/mcp/tools/style", `{}`).Want(200, "")
			onA.Post(registerPath, fmt.Sprintf(skill, "shadows")).Want(200, "")
			routeWant(t, onB, searchFor("shadows"), "style")
			onA.Do(http.MethodDelete, registerPath+"/style", "").Want(200, "")
			onB.Post("/mcp/tools/style", `{}`).Want(404, "")
		}
		harness.Eventually(t, "a notice that the list has changed", func() bool { return notices.Load() > 0 })
	})

	t.Run("keys, switches and erasure", func(t *testing.T) {
		key := sharedRun(t, a, "keys", "create", "--owner", "ci", "--tenant", "globex", "--field", "user_id=ci")
		program, bob := b.Bearer(key).For(t), b.As("globex", "bob").For(t)
		program.Post("/mcp/tools/report", `{}`).Want(200, "")
		sharedRun(t, a, "keys", "revoke", key)
		program.Post("/mcp/tools/report", `{}`).Want(401, "")

		bob.ContextID("plan").Post("/mcp/tools/report", `{"context":{"year":2024}}`).Want(200, "")
		sharedRun(t, a, "disable", "tenant", "globex")
		harness.Eventually(t, "the switch", func() bool { return bob.Post("/mcp/tools/report", `{}`).Status == 403 })
		sharedRun(t, a, "enable", "tenant", "globex")
		harness.Eventually(t, "the switch", func() bool { return bob.Get("/mcp/contexts/plan").Status == 200 })
		sharedRun(t, a, "tenant", "erase", "globex", "--yes")
		bob.Get("/mcp/contexts/plan").Want(404, "")
	})
}

func TestLoginHopsBetweenReplicasAtEachStep(t *testing.T) {
	t.Parallel()
	var replicas [2]*harness.Gateway
	var turn atomic.Int32
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: strings.TrimPrefix(replicas[turn.Add(1)%2].URL, "http://")})
		r.Out.Host = r.In.Host
	}})
	t.Cleanup(balancer.Close)
	g := oauthStart(t, "", "", harness.Postgres(testdb.Postgres(t)))
	harness.Check(t, g.Reconfigure(strings.Replace(g.block, "http://127.0.0.1:{$PORT}", balancer.URL, 1)))
	replicas = [2]*harness.Gateway{g.Gateway, g.Replica()}
	g.Caller = harness.NewCaller(t, balancer.URL)
	everywhere := func(token string, status int) {
		t.Helper()
		for range replicas {
			g.Bearer(token).Post("/mcp/tools/find", `{}`).Want(status, "")
		}
	}
	client := g.client()
	client.Endpoint.AuthURL, client.Endpoint.TokenURL = balancer.URL+"/auth/authorize", balancer.URL+"/auth/token"

	first := g.exchange(client, g.consent(client).LogIn())
	everywhere(first.AccessToken, 200)
	sharedRun(t, g.Gateway, "keys", "rotate-signing")
	second := g.refresh(client, first.RefreshToken).Want(200, "").Get("access_token").Text()
	if header := func(token string) string { return token[:strings.Index(token, ".")] }; header(second) == header(first.AccessToken) {
		t.Error("the old key still signs")
	}
	for range replicas {
		g.Get("/mcp/jwks.json").Want(200, `{"keys":[{},{}]}`)
	}
	everywhere(second, 200)
	everywhere(second, 200)
	g.refresh(client, first.RefreshToken).Want(400, `{"error":"invalid_grant"}`)
	everywhere(second, 401)
}

func TestOutageOfTheDatabaseIsA503ForWhatNeedsIt(t *testing.T) {
	t.Parallel()
	server := testdb.StartServer(t)
	g, skill := sharedGateway(t, server.URL)
	logins := oauthStart(t, "", "", harness.Postgres(server.URL))
	client := logins.client()
	tokens := logins.exchange(client, logins.consent(client).LogIn())
	ann, key := g.As("acme", "ann", "write:skills"), sharedRun(t, g, "keys", "create", "--owner", "ci", "--tenant", "acme", "--field", "user_id=ci")
	ann.Post(registerPath, fmt.Sprintf(skill, "corners")).Want(200, "")
	ann.ContextID("plan").Post("/mcp/tools/report", `{"context":{"year":2024}}`).Want(200, "")
	stateful := []func() harness.Reply{
		func() harness.Reply { return ann.ContextID("plan").Post("/mcp/tools/report", `{}`) },
		func() harness.Reply { return ann.Get("/mcp/contexts/plan") },
		func() harness.Reply { return ann.Post("/mcp/tools/style", `{}`) },
		func() harness.Reply { return ann.Post(registerPath, fmt.Sprintf(skill, "shadows")) },
		func() harness.Reply { return g.Bearer(key).Post("/mcp/tools/report", `{}`) },
		func() harness.Reply { return logins.Bearer(tokens.AccessToken).Post("/mcp/tools/find", `{}`) },
		func() harness.Reply { return logins.refresh(client, tokens.RefreshToken) },
	}

	server.Crash()
	ann.Post("/mcp/tools/report", `{"context":{"year":2025}}`).Want(200, "")
	for i, request := range stateful {
		if reply := request().Want(503, ""); reply.Header.Get("Retry-After") == "" {
			t.Errorf("request %d has no Retry-After", i)
		}
	}
	server.Start()
	for _, request := range stateful {
		var reply harness.Reply
		harness.Eventually(t, "the end of the outage", func() bool { reply = request(); return reply.Status != 503 })
		reply.Want(200, "")
	}
}
