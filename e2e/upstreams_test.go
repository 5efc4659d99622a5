package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ctxgate/ctxgate/e2e/depot"
	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/mcp"
)

var upstreamProgram = sync.OnceValues(func() (string, error) { return process.Build("./e2e/depot/depotd") })

// upstreamCommand is the depot as a stdio server.
func upstreamCommand(t *testing.T) string {
	program, err := upstreamProgram()
	harness.Check(t, err)
	return program
}

// upstreamHandler serves at /legacy, /modern, /sse and /ws.
func upstreamHandler(server *sdk.Server) http.HandlerFunc {
	get, mux := func(*http.Request) *sdk.Server { return server }, http.NewServeMux()
	mux.Handle("/legacy", sdk.NewStreamableHTTPHandler(get, nil))
	mux.Handle("/modern", sdk.NewStreamableHTTPHandler(get, &sdk.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}))
	mux.Handle("/sse", sdk.NewSSEHandler(get, nil))
	mux.HandleFunc("/ws", func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"mcp"}}); err == nil {
			conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
			_ = server.Run(r.Context(), &sdk.IOTransport{Reader: conn, Writer: conn}) // until the gateway hangs up
		}
	})
	return mux.ServeHTTP
}

// upstreamDepot serves a depot, and gives the path at which it speaks one era.
func upstreamDepot(t *testing.T, era string) (server *sdk.Server, service *harness.Service, url string) {
	server = depot.New()
	service = harness.NewService(t, upstreamHandler(server))
	return server, service, service.URL + map[string]string{harness.Legacy: "/legacy", harness.Modern: "/modern"}[era]
}

// upstreamBlock is an upstream directive with options.
func upstreamBlock(head string, options ...string) string {
	return "upstream " + head + " {\n" + strings.Join(options, "\n") + "\n}\n"
}

// upstreamText is the pattern of a tool's result with this text.
func upstreamText(text string) string {
	return `{"result":{"isError":null,"content":[{"text":` + string(harness.Marshal(text)) + `}]}}`
}

func upstreamLists(t *testing.T, s harness.Session, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(s.Tools())); !slices.Equal(got, want) {
		t.Errorf("the tools are %q, not %q", got, want)
	}
}

// upstreamAnswering is a client that answers an elicitation with its message and a word.
func upstreamAnswering(word string) *sdk.ClientOptions {
	return &sdk.ClientOptions{ElicitationHandler: func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"word": word + " " + r.Params.Message}}, nil
	}}
}

func upstreamCalls(t *testing.T, client *sdk.ClientSession, tool, want string) {
	t.Helper()
	result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: tool})
	if err != nil {
		t.Errorf("%s: %v", tool, err)
		return
	}
	harness.Marshal(map[string]any{"result": result}).Want(t, upstreamText(want))
}

func TestEveryRevisionReachesEveryMCPUpstream(t *testing.T) {
	t.Parallel()
	_, service, _ := upstreamDepot(t, harness.Legacy)
	upstreams := map[string][2]string{
		"sse": {"sse " + service.URL + "/sse"}, "ws": {"websocket ws" + strings.TrimPrefix(service.URL, "http") + "/ws"},
		"stdio": {"stdio " + upstreamCommand(t)}, "stdio_modern": {"stdio " + upstreamCommand(t), "revision " + harness.Modern},
		"detected_legacy": {"mcp " + service.URL + "/legacy"}, "detected_modern": {"mcp " + service.URL + "/modern"},
	}
	for _, revision := range mcp.Revisions {
		if revision != harness.Modern {
			upstreams["r"+revision] = [2]string{"mcp " + service.URL + "/legacy", "revision " + revision}
		}
	}
	block := harness.Tenants
	for name, u := range upstreams {
		block += upstreamBlock(name+" "+u[0], u[1], "prefix "+name+".")
	}
	g := harness.Start(t, block)
	for _, revision := range mcp.Revisions {
		t.Run(revision, func(t *testing.T) {
			ann := g.As("acme", "ann").For(t)
			s := ann.MCP(revision)
			for name := range upstreams {
				s.Tool(name+".echo", `{"say":"hi"}`).Want(200, upstreamText("acme:hi")).
					Get("result._meta.context_provenance").Want(t, `{"applied_filters":["tenant_id"]}`)
				reported := s.Call("tools/call", `{"name":"`+name+`.report","_meta":{"progressToken":"p"}}`).Want(200, upstreamText("acme"))
				harness.Marshal(reported.Events).Want(t, `[{"params":{"progressToken":"p","message":"acme"}},{}]`)
				s.Call("prompts/get", `{"name":"`+name+`.brief"}`).Want(200, `{"result":{"messages":[{"content":{"text":"acme:"}}]}}`)
			}
			if revision < mcp.Rev20250618 {
				return // it has no elicitation
			}
			client := ann.SDK(revision, upstreamAnswering("yes"))
			for name := range upstreams {
				if name != "r"+mcp.Rev20241105 && name != "r"+mcp.Rev20250326 {
					upstreamCalls(t, client, name+".confirm", "acme:yes for acme")
				}
			}
		})
	}
	t.Run("HTTP+SSE", func(t *testing.T) {
		transport := &sdk.SSEClientTransport{Endpoint: g.URL + "/mcp/sse", HTTPClient: g.As("acme", "ann").HTTPClient()}
		client, err := sdk.NewClient(&sdk.Implementation{Name: "old"}, nil).Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: mcp.Rev20241105})
		harness.Check(t, err)
		defer client.Close()
		for name := range upstreams {
			upstreamCalls(t, client, name+".echo", "acme:")
		}
	})
}

func TestAForgottenUpstreamSessionIsOpenedAgain(t *testing.T) {
	t.Parallel()
	var handler atomic.Value
	var runs atomic.Int64
	restart := func() {
		server := sdk.NewServer(&sdk.Implementation{Name: "counter"}, nil)
		sdk.AddTool(server, &sdk.Tool{Name: "count"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
			return depot.Text(fmt.Sprint(runs.Add(1))), nil, nil
		})
		handler.Store(upstreamHandler(server))
	}
	restart()
	service := harness.NewService(t, func(w http.ResponseWriter, r *http.Request) { handler.Load().(http.HandlerFunc)(w, r) })
	s := harness.Start(t, harness.Open+"upstream counter mcp "+service.URL+"/legacy").MCP(harness.Modern)
	s.Tool("count", `{}`).Want(200, upstreamText("1"))
	restart()
	s.Tool("count", `{}`).Want(200, upstreamText("2"))

	for _, failure := range []http.HandlerFunc{
		func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		handler.Store(failure)
		before := len(upstreamSent(service, "tools/call"))
		s.Tool("count", `{}`).Refusal().Want(t, `{"error":"upstream_failed"}`)
		if sent := len(upstreamSent(service, "tools/call")) - before; sent != 1 {
			t.Errorf("a call that may have run was sent %d times", sent)
		}
	}
}

// upstreamSent lists the messages of one method that a service has received.
func upstreamSent(service *harness.Service, method string) []harness.Received {
	return slices.DeleteFunc(service.Requests(), func(r harness.Received) bool { return r.Body.Get("method").Text() != method })
}

func TestAStreamThatTheUpstreamClosesEarlyIsResumed(t *testing.T) {
	t.Parallel()
	server, resumed := sdk.NewServer(&sdk.Implementation{Name: "poller"}, nil), make(chan struct{})
	sdk.AddTool(server, &sdk.Tool{Name: "slow"}, func(_ context.Context, r *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		r.Extra.CloseSSEStream(sdk.CloseSSEStreamArgs{})
		<-resumed
		return depot.Text("done"), nil, nil
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)})
	resume := sync.OnceFunc(func() { close(resumed) })
	service := harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Last-Event-Id") != "" {
			resume()
		}
		handler.ServeHTTP(w, r)
	})
	t.Cleanup(resume)
	harness.Start(t, harness.Open+"upstream poller mcp "+service.URL).MCP(harness.Modern).Tool("slow", `{}`).Want(200, upstreamText("done"))
}

func TestTimeoutsCancelTheUpstreamCall(t *testing.T) {
	t.Parallel()
	_, service, url := upstreamDepot(t, harness.Legacy)
	g := harness.Start(t, harness.Open+upstreamBlock("a mcp "+url, "prefix a_")+upstreamBlock("b mcp "+url, "prefix b_", "timeout 700ms"),
		harness.Skills("- {name: hang, upstream: a, timeout_ms: 600}"))
	s := g.MCP(harness.Legacy)
	harness.Eventually(t, "the list, which has the same timeout", func() bool { return s.Tools()["b_hang"] != "" })
	for i, tool := range [][2]string{{"a_hang", "600ms"}, {"b_hang", "700ms"}} {
		refusal := s.Tool(tool[0], `{}`).Refusal()
		refusal.Want(t, `{"error":"upstream_timeout"}`)
		harness.Contains(t, refusal.Get("message").Text(), tool[1])
		if calls := len(upstreamSent(service, "tools/call")); calls > i+1 {
			t.Errorf("%d calls were sent", calls)
		}
	}
	harness.Eventually(t, "a cancellation", func() bool { return len(upstreamSent(service, mcp.Cancelled)) > 0 })
	s.Tool("a_echo", `{"say":"on"}`).Want(200, upstreamText(":on"))
}

func TestMirroredHeadersAreRebuiltAfterBinding(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Modern)
	up.Echo("find", `{"type":"object","properties":{"tenant_id":{"type":"string","x-mcp-header":"Tenant"},"city":{"type":"string","x-mcp-header":"City"}}}`)
	ann := harness.Start(t, harness.Tenants+upstreamBlock("shop mcp "+up.URL, "prefix shop_")).As("acme", "ann")
	for _, era := range harness.Eras {
		ann.With("Mcp-Param-City", "Oslo").With("Mcp-Param-Tenant", "zenith").MCP(era).Tool("shop_find", `{"city":"Oslo"}`).
			Want(200, `{"result":{"structuredContent":{"tenant_id":"acme"}}}`)
		harness.Marshal(up.Last().Header).Want(t, `{"Mcp-Name":["find"],"Mcp-Param-Tenant":["acme"],"Mcp-Param-City":["Oslo"]}`)
	}
	ann.With("Mcp-Param-City", "Rome").MCP(harness.Modern).Tool("shop_find", `{"city":"Oslo"}`).Want(400, `{"error":{"code":-32020}}`)
}
