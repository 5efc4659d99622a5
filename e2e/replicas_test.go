//go:build postgres

package e2e

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/crypto/bcrypt"

	"github.com/ctxgate/ctxgate/e2e/depot"
	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

// replicaSet is replicas behind a balancer, which sends each request to the next
// that accepts a connection.
type replicaSet struct {
	t    *testing.T
	all  []*harness.Gateway
	url  string
	turn atomic.Int64
}

func startReplicas(t *testing.T, count int, block string, options ...harness.Option) *replicaSet {
	first := harness.Start(t, block, append([]harness.Option{harness.Postgres(testdb.Postgres(t))}, options...)...)
	set := &replicaSet{t: t, all: []*harness.Gateway{first}}
	for range count - 1 {
		set.all = append(set.all, first.Replica())
	}
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: set, ErrorLog: log.New(io.Discard, "", 0)})
	t.Cleanup(func() {
		balancer.Listener.Close()
		balancer.CloseClientConnections()
	})
	set.url = balancer.URL
	return set
}

var replicaTransport = &http.Transport{DisableKeepAlives: true}

func (s *replicaSet) RoundTrip(r *http.Request) (response *http.Response, err error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // a cut one fails at the replica
	}
	for i, first := 0, int(s.turn.Add(1)); i < len(s.all); i++ {
		attempt := r.Clone(r.Context())
		attempt.URL.Scheme, attempt.URL.Host = "http", strings.TrimPrefix(s.all[(first+i)%len(s.all)].URL, "http://")
		if len(body) > 0 {
			attempt.Body = io.NopCloser(strings.NewReader(string(body)))
		}
		response, err = replicaTransport.RoundTrip(attempt)
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
			break
		}
	}
	return response, err
}

// as calls through the balancer.
func (s *replicaSet) as(tenant, user string, scopes ...string) harness.Caller {
	return harness.NewCaller(s.t, s.url).Bearer(s.all[0].As(tenant, user, scopes...).Token())
}

// replicaSession is ann's session, as it is used at another replica.
func replicaSession(g *harness.Gateway, id string) harness.Session {
	caller := g.As("acme", "ann").With("Accept", "application/json, text/event-stream").With("Mcp-Session-Id", id)
	return harness.Session{Caller: caller, Revision: harness.Legacy}
}

// replicaOpen opens a session for ann, and returns its id.
func replicaOpen(g *harness.Gateway) string {
	return g.As("acme", "ann").Post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}}`).
		Want(http.StatusOK, "").Header.Get("Mcp-Session-Id")
}

// replicaDepot serves the depot with sessions, and a tool "wait" that says when it
// is entered and when it is cancelled.
func replicaDepot(t *testing.T) (server *sdk.Server, url string, waits chan string) {
	server, waits = depot.New(), make(chan string, 16)
	sdk.AddTool(server, &sdk.Tool{Name: "wait"}, func(ctx context.Context, _ *sdk.CallToolRequest, _ depot.Arguments) (*sdk.CallToolResult, any, error) {
		waits <- "entered"
		<-ctx.Done()
		waits <- "cancelled"
		return nil, nil, ctx.Err()
	})
	return server, harness.NewService(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil).ServeHTTP).URL, waits
}

func replicaAwait(t *testing.T, events chan string, want string) {
	t.Helper()
	harness.Eventually(t, want, func() bool { return len(events) > 0 })
	if got := <-events; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOfficialClientsNeedNoStickyRouting(t *testing.T) {
	t.Parallel()
	server, url, waits := replicaDepot(t)
	set := startReplicas(t, 3, harness.Tenants+upstreamBlock("web mcp "+url, "prefix web_", "revision "+harness.Legacy)+
		upstreamBlock("child stdio "+upstreamCommand(t), "prefix child_"))
	for _, transport := range []string{harness.Modern, harness.Legacy, "sse"} {
		t.Run(transport, func(t *testing.T) {
			heard, updated := make(chan string, 16), new(atomic.Value)
			options := &sdk.ClientOptions{
				ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
					return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"word": "yes"}}, nil
				},
				ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { heard <- r.Params.Message },
				ResourceUpdatedHandler:      func(_ context.Context, r *sdk.ResourceUpdatedNotificationRequest) { updated.Store(r.Params.URI) },
			}
			ann := set.as("acme", "ann").For(t)
			var client *sdk.ClientSession
			if transport != "sse" {
				client = ann.SDK(transport, options)
			} else {
				var err error
				client, err = sdk.NewClient(&sdk.Implementation{Name: "e2e"}, options).Connect(t.Context(),
					&sdk.SSEClientTransport{Endpoint: set.url + "/mcp/sse", HTTPClient: ann.HTTPClient()}, &sdk.ClientSessionOptions{ProtocolVersion: harness.Legacy})
				harness.Check(t, err)
				defer client.Close()
			}
			call := func(tool, want string) {
				t.Helper()
				result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Meta: sdk.Meta{"progressToken": "p"}})
				harness.Check(t, err)
				harness.Marshal(result).Want(t, `{"content":[{"text":"`+want+`"}]}`)
			}
			for _, prefix := range []string{"web_", "child_"} {
				for range len(set.all) {
					call(prefix+"confirm", "acme:yes")
					call(prefix+"echo", "acme:")
					call(prefix+"echo", "acme:")
				}
			}
			for range len(set.all) {
				call("web_report", "acme")
				replicaAwait(t, heard, "acme")
			}
			for range len(set.all) {
				ctx, cancel := context.WithCancel(t.Context())
				go func() { _, _ = client.CallTool(ctx, &sdk.CallToolParams{Name: "web_wait"}) }()
				replicaAwait(t, waits, "entered")
				cancel()
				replicaAwait(t, waits, "cancelled")
			}
			const uri = "depot://acme/stock/nails"
			harness.Check(t, client.Subscribe(t.Context(), &sdk.SubscribeParams{URI: uri}))
			harness.Eventually(t, "an update", func() bool {
				harness.Check(t, server.ResourceUpdated(t.Context(), &sdk.ResourceUpdatedNotificationParams{URI: uri}))
				return updated.Load() == uri
			})
		})
	}
}

func TestACallerMeetsTheSameProcessAtEveryReplica(t *testing.T) {
	t.Parallel()
	command := " stdio " + upstreamCommand(t)
	block := harness.Tenants + upstreamBlock("own"+command, "prefix own_") + upstreamBlock("all"+command, "prefix all_", "tenancy shared")
	set := startReplicas(t, 3, block)
	pids := func(tool string, callers ...harness.Caller) map[string]bool {
		seen := map[string]bool{}
		for _, c := range callers {
			for range len(set.all) {
				for _, reply := range []harness.Reply{c.Post("/mcp/tools/"+tool, `{}`), c.MCP(harness.Modern).Tool(tool, `{}`), c.MCP(harness.Legacy).Tool(tool, `{}`)} {
					seen[reply.Want(http.StatusOK, `{"result":{"structuredContent":{}}}`).Get("result.structuredContent.pid").Text()] = true
				}
			}
		}
		return seen
	}
	ann, bob := set.as("acme", "ann"), set.as("globex", "bob")
	first := set.all[0].As("acme", "ann").Post("/mcp/tools/own_process", `{}`).Get("result.structuredContent.pid").Text()
	harness.Check(t, set.all[0].Reconfigure(block+"\nmax_body 1MiB"))
	if own, both, shared := pids("own_process", ann), pids("own_process", ann, bob), pids("all_process", ann, bob); !own[first] || len(own) != 1 || len(both) != 2 || len(shared) != 1 {
		t.Errorf("ann met %v after %s, both met %v, and the shared upstream was %v", own, first, both, shared)
	}
	set.all[0].Kill()
	if own := pids("own_process", ann); own[first] || len(own) != 1 {
		t.Errorf("after the end of %s, ann met %v", first, own)
	}
}

func TestTasksAreFoundFromEveryReplica(t *testing.T) {
	t.Parallel()
	set := startReplicas(t, 2, harness.Tenants+upstreamBlock("jobs mcp "+tasksServer(t, harness.Legacy).URL, "revision "+harness.Legacy))
	ann := set.as("acme", "ann")
	modern, legacy := ann.MCP(harness.Modern, tasksCapability), ann.MCP(harness.Legacy)
	first := `{"taskId":` + string(modern.Tool("export", `{}`).Want(200, `{"result":{"resultType":"task"}}`).Get("result.taskId")) + `}`
	second := `{"taskId":` + string(legacy.Call(mcp.CallTool, `{"name":"export","task":{}}`).Get("result.task.taskId")) + `}`
	for _, g := range set.all {
		g.As("acme", "ann").MCP(harness.Modern, tasksCapability).Call(mcp.GetTask, first).Get("result.result").Want(t, tasksAttested)
		g.As("acme", "bob").MCP(harness.Modern, tasksCapability).Call(mcp.GetTask, first).Want(400, `{"error":{"code":-32602}}`)
		g.As("acme", "ann").MCP(harness.Legacy).Call(mcp.TaskResult, second).Get("result").Want(t, tasksAttested)
	}
	for range set.all {
		legacy.Call(mcp.ListTasks, `{}`).Want(200, `{"result":{"tasks":[`+second+`]}}`)
	}
}

func TestAStreamIsResumedAtAnotherReplica(t *testing.T) {
	t.Parallel()
	_, url, _ := replicaDepot(t)
	set := startReplicas(t, 3, harness.Tenants+upstreamBlock("web mcp "+url, "revision "+harness.Legacy))
	id := replicaOpen(set.all[0])
	caller, body := replicaSession(set.all[1], id).Request("1", mcp.CallTool, `{"name":"confirm"}`)
	response, err := caller.Open(t.Context(), http.MethodPost, "/mcp", body)
	harness.Check(t, err)
	var seen strings.Builder
	question := replicaNext(t, io.TeeReader(response.Body, &seen))
	response.Body.Close()
	_, rest, _ := strings.Cut(seen.String(), "id: ")
	priming, _, _ := strings.Cut(rest, "\n")

	other := replicaSession(set.all[2], id)
	other.Post("/mcp", replicaAnswer(question)).Want(http.StatusAccepted, "")
	harness.Marshal(other.With("Last-Event-ID", priming).Get("/mcp").Events).Want(t, `[{"method":"elicitation/create"},`+upstreamText("acme:yes")+`]`)
}

func replicaNext(t *testing.T, stream io.Reader) harness.JSON {
	t.Helper()
	for event := range harness.Events(stream) {
		return event
	}
	t.Fatal("the stream ended")
	return ""
}

func replicaAnswer(question harness.JSON) string {
	return `{"jsonrpc":"2.0","id":` + string(question.Get("id")) + `,"result":{"action":"accept","content":{"word":"yes"}}}`
}

func TestASessionOutlivesItsReplicaButNotItsDeletion(t *testing.T) {
	t.Parallel()
	set := startReplicas(t, 3, harness.Tenants)
	a, b, c := set.all[0], set.all[1], set.all[2]
	kept, deleted := replicaOpen(a), replicaOpen(a)
	wantAt := func(id string, status int, replicas ...*harness.Gateway) {
		t.Helper()
		for _, g := range replicas {
			replicaSession(g, id).Call("ping", `{}`).Want(status, "")
		}
	}
	wantAt(deleted, http.StatusOK, a, b, c)
	b.As("globex", "ann").With("Mcp-Session-Id", deleted).Do(http.MethodDelete, "/mcp", "").Want(http.StatusNotFound, "")
	b.As("acme", "bob").With("Mcp-Session-Id", deleted).Do(http.MethodDelete, "/mcp", "").Want(http.StatusNotFound, "")
	replicaSession(b, deleted).Do(http.MethodDelete, "/mcp", "").Want(http.StatusNoContent, "")
	wantAt(deleted, http.StatusNotFound, a, b, c)

	wantAt(kept, http.StatusOK, b, c)
	a.Kill()
	harness.Check(t, a.Start())
	wantAt(deleted, http.StatusNotFound, c, b, a)
	wantAt(kept, http.StatusOK, b, c, a)
	stream := healthStream(t, replicaSession(c, kept).Caller, http.MethodGet, "")
	replicaSession(a, kept).Do(http.MethodDelete, "/mcp", "").Want(http.StatusNoContent, "")
	_, err := io.ReadAll(stream) // it ends only if all have agreed on one holder
	harness.Check(t, err)
	wantAt(kept, http.StatusNotFound, a, b, c)
}

func TestALeavingReplicaFinishesForwardedCallsAndHandsOverItsSessions(t *testing.T) {
	t.Parallel()
	_, url, _ := replicaDepot(t)
	set := startReplicas(t, 3, harness.Tenants+upstreamBlock("web mcp "+url, "revision "+harness.Legacy))
	a, b, c := set.all[0], set.all[1], set.all[2]
	busy, idle := replicaOpen(a), replicaOpen(a)
	general := healthStream(t, replicaSession(c, idle).Caller, http.MethodGet, "")
	harness.Check(t, c.Stop()) // a forwarded stream must not hold it up
	_, err := io.ReadAll(general)
	harness.Check(t, err)

	caller, body := replicaSession(b, busy).Request("1", mcp.CallTool, `{"name":"confirm"}`)
	call := healthStream(t, caller, http.MethodPost, body)
	question := replicaNext(t, call)
	defer healthStop(t, a)()
	a.AwaitLog("servers shutting down")
	replicaSession(b, idle).Call("ping", `{}`).Want(http.StatusOK, `{"result":{}}`)
	replicaSession(b, busy).Post("/mcp", replicaAnswer(question)).Want(http.StatusAccepted, "")
	replicaNext(t, call).Want(t, upstreamText("acme:yes"))
	<-a.Exited()
	replicaSession(b, busy).Tool("echo", `{}`).Want(http.StatusOK, upstreamText("acme:"))
}

func TestAForwardedRequestKeepsItsCaddyUserAndNoCallerCanNameOne(t *testing.T) {
	t.Parallel()
	_, shop := accessShop(t, "find")
	hash, err := bcrypt.GenerateFromPassword([]byte("pw"), bcrypt.MinCost)
	harness.Check(t, err)
	set := startReplicas(t, 2, "auth caddy\ncors https://app.test\ncontext tenant_id map sub tenants.yaml\n"+shop, harness.File("tenants.yaml", `{"caddy:ann": acme, "caddy:bob": globex}`),
		harness.Site("@basic header Authorization Basic*\nbasic_auth @basic {\nann "+string(hash)+"\n}"))
	posing := harness.NewCaller(t, set.url).With("Ctxgate-Facts", "http.auth.user.id=bob").With("Ctxgate-Replica", "other").With("Origin", "https://app.test")
	session := posing.With("Authorization", "Basic YW5uOnB3").With("Connection", "Upgrade").With("Upgrade", "h2c").MCP(harness.Legacy)
	for range set.all {
		reply := session.Tool("find", `{}`).Want(200, `{"result":{"structuredContent":{"tenant_id":"acme"}}}`)
		harness.Marshal(reply.Header["Access-Control-Allow-Origin"]).Equal(t, `["https://app.test"]`)
	}
	for range set.all {
		session.With("Authorization", "").Post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"ping"}`).Want(401, "")
	}
}

func TestLimitsHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	service := harness.NewService(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			<-release
		}
	})
	set := startReplicas(t, 3, harness.Tenants+"limit subject {\nrate 100/d\n}\nlimit skill slow {\nconcurrency 4\n}\n"+upstreamBlock("shop http "+service.URL, "tenancy shared"),
		harness.Skills(`[{name: quick, upstream: shop, path: /quick}, {name: slow, upstream: shop, path: /slow}]`))
	var calls sync.WaitGroup
	defer calls.Wait()
	letGo := sync.OnceFunc(func() { close(release) })
	defer letGo()
	var refused atomic.Int64
	for range 12 {
		calls.Go(func() {
			if set.as("acme", "cy").Post("/mcp/tools/slow", `{}`).Status == http.StatusTooManyRequests {
				refused.Add(1)
			}
		})
	}
	harness.Eventually(t, "every call to begin or be refused", func() bool { return int(refused.Load())+len(service.Calls()) == 12 })
	if running := len(service.Calls()); running != 4 {
		t.Errorf("%d calls run at once, with a limit of 4", running)
	}
	letGo()
	for load, caller := range map[string]harness.Caller{"even": set.as("acme", "ann"), "on one replica": set.all[1].As("acme", "bob")} {
		admitted := 0
		for range 150 {
			if reply := caller.Post("/mcp/tools/quick", `{}`); reply.Status == http.StatusOK {
				admitted++
			} else {
				limitsWantRefusal(t, reply, "100/d for this subject")
			}
		}
		if admitted < 90 || admitted > 100 {
			t.Errorf("with the load %s, %d calls passed a limit of 100", load, admitted)
		}
	}
	harness.Check(t, set.all[1].Restart())
	limitsWantRefusal(t, set.all[1].As("acme", "bob").Post("/mcp/tools/quick", `{}`), "100/d")
}
