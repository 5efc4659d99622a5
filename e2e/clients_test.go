package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ctxgate/ctxgate/client"
	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
)

const clientsSkills = `
- name: report
  upstream: books
  context_requirements:
    fiscal_year: {required: true, type: integer}
    city:        {type: string}
    currency:    {type: string, default: CNY}
`

func clientsRead(t *testing.T, file string) string {
	text, err := os.ReadFile(harness.Path(t, file))
	harness.Check(t, err)
	return string(text)
}

// clientsBlocks gives a page's fenced blocks in a language.
func clientsBlocks(t *testing.T, page, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```$").FindAllStringSubmatch(clientsRead(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// clientsRun returns what a command printed, and ends the test if it fails.
func clientsRun(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command[:min(2, len(command))], err, out)
	}
	return string(out)
}

// clientsGateway starts a gateway before a service that needs the gateway's URL.
// In the block, SERVICE stands for the service's.
func clientsGateway(t *testing.T, block, skills string, options client.VerifierOptions, serve func(*client.Verifier) http.Handler) (*harness.Gateway, *harness.Service) {
	var handler func() http.Handler
	ready := make(chan struct{})
	service := harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
		<-ready
		handler().ServeHTTP(w, r)
	})
	g := harness.Prepare(t, harness.Tenants+strings.ReplaceAll(block, "SERVICE", service.URL), harness.Skills(skills))
	options.Gateway, options.Audience = g.URL+"/mcp", strings.ReplaceAll(options.Audience, "SERVICE", service.URL)
	verifier, err := client.NewVerifier(options)
	harness.Check(t, err)
	handler = sync.OnceValue(func() http.Handler { return serve(verifier) })
	close(ready)
	harness.Check(t, g.Start())
	return g, service
}

func clientsBooks(era string) func(*client.Verifier) http.Handler {
	return func(verifier *client.Verifier) http.Handler {
		server := sdk.NewServer(&sdk.Implementation{Name: "books", Version: "1"}, &sdk.ServerOptions{
			SubscribeHandler:   func(context.Context, *sdk.SubscribeRequest) error { return nil },
			UnsubscribeHandler: func(context.Context, *sdk.UnsubscribeRequest) error { return nil },
		})
		server.AddReceivingMiddleware(verifier.MCPMiddleware)
		server.AddTool(&sdk.Tool{Name: "report", InputSchema: harness.JSON(`{"type":"object"}`)}, func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{StructuredContent: harness.Marshal(client.ClaimsFrom(ctx))}, nil
		})
		server.AddResource(&sdk.Resource{Name: "owner", URI: "books://owner"}, func(ctx context.Context, _ *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
			return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{Text: client.ClaimsFrom(ctx).Tenant}}}, nil
		})
		return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: era == harness.Modern})
	}
}

func clientsConnect(t *testing.T, g *harness.Gateway, tenant, era string) *sdk.ClientSession {
	transport, err := client.NewTransport(g.URL+"/mcp", g.As(tenant, "ann").HTTPClient().Transport)
	harness.Check(t, err)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "agent", Version: "1"}, nil).Connect(t.Context(),
		&sdk.StreamableClientTransport{Endpoint: g.URL + "/mcp", HTTPClient: &http.Client{Transport: transport}}, &sdk.ClientSessionOptions{ProtocolVersion: era})
	harness.Check(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// clientsWantTask makes a call under a context, and expects the service to find all of it in the claims.
func clientsWantTask(t *testing.T, session *sdk.ClientSession, tenant string, year int) {
	const city = "北京 + 100% \"é\" 😀\n"
	id := fmt.Sprint("audit-", year)
	ctx := client.WithContext(t.Context(), client.Context{ID: id, Mode: client.Adaptive, Fields: map[string]any{"fiscal_year": year, "city": city}})
	result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: "report"})
	if err != nil {
		t.Error(err)
		return
	}
	harness.Marshal(result).Want(t, fmt.Sprintf(`{"structuredContent":{"tenant_id":%q,"sub":"ann","skill":"report","context_id":%q,
		"context":{"fiscal_year":%d,"city":%s,"currency":"CNY"}}}`, tenant, id, year, harness.Marshal(city)))
}

// clientsFirstEvent begins to listen, and returns the acknowledgement or the refusal.
func clientsFirstEvent(t *testing.T, session harness.Session, params string) harness.JSON {
	caller, body := session.Request("1", "subscriptions/listen", params)
	response, err := caller.Open(t.Context(), http.MethodPost, "/mcp", body)
	harness.Check(t, err)
	defer response.Body.Close()
	for event := range harness.Events(response.Body) {
		return event
	}
	return ""
}

func TestGoHelpersCarryEachTaskFromAgentToService(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			g, service := clientsGateway(t, "upstream books mcp SERVICE/mcp {\ntenancy context\ncredential context_token\n}", clientsSkills,
				client.VerifierOptions{Audience: "SERVICE/mcp"}, clientsBooks(era))
			sessions := map[string]*sdk.ClientSession{"acme": clientsConnect(t, g, "acme", era), "globex": clientsConnect(t, g, "globex", era)}
			var tasks sync.WaitGroup
			for tenant, session := range sessions {
				for year := range 5 {
					tasks.Go(func() { clientsWantTask(t, session, tenant, 2020+year) })
				}
			}
			tasks.Wait()
			g.As("globex", "ann").MCP(era).Call("resources/read", `{"uri":"books://owner"}`).Want(200, `{"result":{"contents":[{"text":"globex"}]}}`)
			const subscription = `{"notifications":{"resourceSubscriptions":["books://owner"]}}`
			clientsFirstEvent(t, g.As("globex", "ann").MCP(harness.Modern), subscription).Want(t, `{"params":`+subscription+`}`)

			signingKey := func() string {
				clientsWantTask(t, sessions["acme"], "acme", 2030)
				header, _, _ := strings.Cut(service.Last().Header.Get("X-MCP-Context-Token"), ".")
				return header
			}
			before := signingKey()
			_, err := g.Run("keys", "rotate-signing")
			harness.Check(t, err)
			harness.Eventually(t, "a token of the new key", func() bool { return signingKey() != before })

			direct := harness.NewCaller(t, service.URL).MCP(era)
			harness.Contains(t, direct.Tool("report", `{}`).Get("error.message").Text(), "no valid context token")
			harness.Contains(t, direct.Call("resources/read", `{"uri":"books://owner"}`).Get("error.message").Text(), "no valid context token")
			if era == harness.Modern {
				harness.Contains(t, string(clientsFirstEvent(t, direct, subscription)), "no valid context token")
			}
		})
	}
}

func TestHTTPServiceTakesOnlyContextTokensForItself(t *testing.T) {
	t.Parallel()
	g, service := clientsGateway(t, `
		upstream books http SERVICE {
			tenancy context
			credential context_token {
				audience books
				header Authorization
			}
		}
		upstream other http SERVICE/other {
			tenancy context
			credential context_token {
				header Authorization
			}
		}`, "[{name: report, upstream: books, path: /, receipt: true}, {name: stray, upstream: other, path: /}]",
		client.VerifierOptions{Audience: "books", Header: "authorization"}, func(verifier *client.Verifier) http.Handler {
			return verifier.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, harness.Marshal(client.ClaimsFrom(r.Context())))
			}))
		})
	ann, direct := g.As("acme", "ann"), harness.NewCaller(t, service.URL)
	answer := ann.Post("/mcp/tools/report", `{}`).Want(200, `{"result":{"structuredContent":{"tenant_id":"acme","sub":"ann"}}}`)
	harness.Contains(t, string(ann.Post("/mcp/tools/stray", `{}`).Body), "401", "audience")
	direct.Get("/").Want(401, "")
	harness.Contains(t, string(direct.Bearer(answer.Get("context_provenance.receipt").Text()).Get("/").Want(401, "").Body), "type")
}

func TestGoExamplesInTheClientsPageRun(t *testing.T) {
	t.Parallel()
	dir, examples := t.TempDir(), clientsBlocks(t, "docs/clients.md", "go")
	agent, service := filepath.Join(dir, "agent"), filepath.Join(dir, "service")
	if len(examples) != 2 {
		t.Fatalf("the page has %d programs, and this test runs two", len(examples))
	}
	for i, program := range []string{agent, service} {
		harness.Check(t, os.WriteFile(program+".go", []byte(examples[i]), 0o600))
		clientsRun(t, harness.Path(t), nil, "go", "build", "-ldflags=-s", "-o", program, program+".go")
	}
	port, err := process.FreePort()
	harness.Check(t, err)
	address := fmt.Sprint("127.0.0.1:", port)
	upstream := strings.Replace(clientsBlocks(t, "docs/clients.md", "caddyfile")[0], "books:9000", address, 1)
	g := harness.Prepare(t, harness.Tenants+upstream, harness.Skills(clientsSkills))
	env := []string{"GATEWAY=" + g.URL + "/mcp", "LISTEN=" + address, "TOKEN=" + g.As("acme", "ann").Token()}

	server := exec.CommandContext(t.Context(), service)
	server.Env, server.Stderr = env, t.Output()
	harness.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	harness.Eventually(t, "the service", func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	harness.Check(t, g.Start())
	harness.Contains(t, clientsRun(t, dir, env, agent), "map[fiscal_year:2024 tenant:acme]")
}

func TestGoHelpersImportNothingOfTheGateway(t *testing.T) {
	t.Parallel()
	imports := clientsRun(t, harness.Path(t), nil, "go", "list", "-f", `{{join .Deps "\n"}}`, "./client")
	if heavy := regexp.MustCompile(`.*(ctxgate|caddy|sqlite).*`).FindAllString(imports, -1); heavy != nil || !strings.Contains(imports, "net/http") {
		t.Errorf("it imports %v", heavy)
	}
}
