package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// credentialsShop is an upstream that serves nothing, not even its lists, without Authorization.
func credentialsShop(t *testing.T) *harness.Service {
	server := sdk.NewServer(&sdk.Implementation{Name: "shop", Version: "1"}, nil)
	server.AddTool(&sdk.Tool{Name: "find", InputSchema: harness.JSON(accessSchema)}, harness.Echo)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	return harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})
}

func credentialsWant(t *testing.T, caller harness.Caller, shop *harness.Service, authorization string) {
	t.Helper()
	caller.Post("/mcp/tools/find", `{}`).Want(200, "")
	if got := shop.Last().Header.Get("Authorization"); got != authorization {
		t.Errorf("the upstream got %q, want %q", got, authorization)
	}
}

func TestSecretsPerTenant(t *testing.T) {
	t.Parallel()
	shop := credentialsShop(t)
	g := harness.Start(t, harness.Tenants+"upstream shop mcp "+shop.URL+" {\ncredential per_tenant {\nsecret acme {env.ACME}\nfile secrets.yaml\n}\n}",
		harness.Env("ACME=hush-a"), harness.File("secrets.yaml", "globex: hush-g"))
	credentialsWant(t, g.As("acme", "ann"), shop, "Bearer hush-a")
	credentialsWant(t, g.As("globex", "ann"), shop, "Bearer hush-g")
	before, stranger := len(shop.Calls()), g.As("initech", "ann")
	accessWantTools(t, stranger)
	if reply := stranger.Post("/mcp/tools/find", `{}`); reply.Status != 403 && reply.Status != 404 || len(shop.Calls()) > before {
		t.Errorf("a tenant without a secret got %d %s", reply.Status, reply.Body)
	}
	harness.Check(t, g.WriteFile("secrets.yaml", "globex: hush-new"))
	harness.Check(t, g.Reload())
	credentialsWant(t, g.As("globex", "ann"), shop, "Bearer hush-new")
	if strings.Contains(g.Logs(), "hush") {
		t.Error("a secret is in the log")
	}
}

func TestTokensFromAnAuthorizationServer(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"client_credentials", "token_exchange"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			issuer := harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"access_token":"%x","token_type":"Bearer","expires_in":600}`, r.FormValue("audience")+r.FormValue("subject_token"))
			})
			shop := credentialsShop(t)
			g := harness.Start(t, harness.Tenants+fmt.Sprintf(
				"upstream shop mcp %s {\ncredential %s {\ntoken_url %s\nclient_id gateway\nclient_secret hush\naudience shop\n}\n}", shop.URL, kind, issuer.URL))
			ann, bob, requests := g.As("acme", "ann"), g.As("acme", "bob"), 1
			for _, caller := range []harness.Caller{ann, bob, ann} {
				subject := ""
				if kind == "token_exchange" {
					subject, requests = caller.Token(), 2
				}
				credentialsWant(t, caller, shop, fmt.Sprintf("Bearer %x", "shop"+subject))
			}
			if seen := fmt.Sprint(shop.Requests()); len(issuer.Requests()) != requests || strings.Contains(seen, ann.Token()) {
				t.Errorf("%d token requests, want %d; the upstream saw %s", len(issuer.Requests()), requests, seen)
			}
		})
	}
}

func TestContextTokensVerifyWithThePublishedKeys(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Legacy)
	up.Echo("find", accessSchema)
	g := harness.Start(t, harness.Tenants+"upstream shop mcp "+up.URL+" {\ncredential context_token\n}")
	ann := g.As("acme", "ann").With("X-MCP-Context-Token", "forged")
	token := func(id string) string {
		ann.ContextID(id).Post("/mcp/tools/find", `{}`).Want(200, "")
		return up.Last().Header.Get("X-MCP-Context-Token")
	}
	first, session := token("a"), up.Last().Header.Get("Mcp-Session-Id")
	accessRun(t, g, "keys rotate-signing")
	harness.Eventually(t, "the new key", func() bool { return len(g.Get("/mcp/jwks.json").Get("keys").Items()) == 2 })
	keys, err := jwk.ParseString(string(g.Get("/mcp/jwks.json").Body))
	harness.Check(t, err)
	for id, signed := range map[string]string{"a": first, "b": token("b")} {
		claims, err := jws.Verify([]byte(signed), jws.WithKeySet(keys))
		harness.Check(t, err)
		harness.JSON(claims).Want(t, `{"iss":"ctxgate","aud":"`+up.URL+`","sub":"ann","tenant_id":"acme","skill":"find","context_id":"`+id+`","context":{"user_id":"ann"}}`)
	}
	if again := up.Last().Header.Get("Mcp-Session-Id"); again != session {
		t.Errorf("a new token began a new session: %s, then %s", session, again)
	}
}

func TestAContextTokenRefusesASharedConnection(t *testing.T) {
	t.Parallel()
	g := harness.Prepare(t, harness.Tenants+"upstream shop sse http://127.0.0.1:1/sse {\nconnection shared\ncredential context_token\n}")
	out, _ := g.Run("validate", "--config", "Caddyfile")
	harness.Contains(t, out, "a context token names one caller")
}
