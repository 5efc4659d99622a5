package e2e

import (
	"context"
	"iter"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/wait"
)

const protocolElicits = harness.JSON(`{"elicitation":{}}`)

// protocolStream opens an event stream, and returns what reads its next message.
func protocolStream(t *testing.T, c harness.Caller, method, body string) (next func() harness.JSON) {
	t.Helper()
	response, err := c.Open(t.Context(), method, "/mcp", body) //nolint:bodyclose // the cleanup does
	harness.Check(t, err)
	pull, stop := iter.Pull(harness.Events(response.Body))
	t.Cleanup(func() { stop(); response.Body.Close() })
	return func() harness.JSON {
		event, _ := pull()
		return event
	}
}

// protocolListen subscribes a modern client, and returns once that is acknowledged.
func protocolListen(t *testing.T, s harness.Session, filter string) (next func() harness.JSON) {
	t.Helper()
	caller, body := s.Request("1", mcp.Listen, `{"notifications":`+filter+`}`)
	next = protocolStream(t, caller, http.MethodPost, body)
	next().Want(t, `{"params":{"notifications":`+filter+`}}`)
	return next
}

// protocolNext skips to a stream's next message of a method, and is "" at its end.
func protocolNext(next func() harness.JSON, method string) harness.JSON {
	for {
		if event := next(); event == "" || event.Get("method").Text() == method {
			return event
		}
	}
}

// protocolAwaitTool lists the tools at each notice, as a client does, until one is
// there. A change can bring two notices: one when it is seen, and one when it is announced.
func protocolAwaitTool(t *testing.T, s harness.Session, next func() harness.JSON, name string) {
	t.Helper()
	for protocolNext(next, mcp.ToolsChanged) != "" {
		if s.Tools()[name] != "" {
			return
		}
	}
	t.Errorf("no notice led to %s", name)
}

// protocolBridges runs a test for a client and an upstream of each era.
func protocolBridges(t *testing.T, test func(t *testing.T, g *harness.Gateway, era string, server *sdk.Server)) {
	t.Parallel()
	for _, upstream := range harness.Eras {
		server, _, url := upstreamDepot(t, upstream)
		g := harness.Start(t, harness.Tenants+"upstream depot mcp "+url)
		for _, client := range harness.Eras {
			t.Run(client+" to "+upstream, func(t *testing.T) {
				own := *g
				own.Caller = g.For(t)
				test(t, &own, client, server)
			})
		}
	}
}

func TestPromptsResourcesAndCompletionsAreBoundOrWithheld(t *testing.T) {
	protocolBridges(t, func(t *testing.T, g *harness.Gateway, era string, _ *sdk.Server) {
		s := g.As("acme", "ann").MCP(era)
		for method, want := range map[string]string{
			mcp.ListPrompts:   `{"prompts":[{"name":"brief","arguments":[{"name":"topic"}]}]}`,
			mcp.ListTemplates: `{"resourceTemplates":[{"uriTemplate":"depot://acme/stock/{item}"}]}`,
			mcp.ListResources: `{"resources":[{"uri":"depot://acme/stock/nails"}]}`,
			mcp.ListTools:     `{}`,
		} {
			listed := s.Call(method, `{}`).Get("result")
			if listed.Want(t, want); era == harness.Modern {
				listed.Want(t, `{"cacheScope":"private"}`)
			}
		}
		s.Call(mcp.GetPrompt, `{"name":"brief","arguments":{"topic":"rust"}}`).
			Want(200, `{"result":{"messages":[{"content":{"text":"acme:rust"}}],"_meta":{"context_provenance":{"applied_filters":["tenant_id"]}}}}`)
		s.Call(mcp.ReadResource, `{"uri":"depot://acme/stock/glue"}`).
			Want(200, `{"result":{"contents":[{"text":"read depot://acme/stock/glue"}],"_meta":{"context_provenance":{}}}}`)

		prompt, template := `"ref":{"type":"ref/prompt","name":"brief"}`, `"ref":{"type":"ref/resource","uri":"depot://acme/stock/{item}"}`
		for params, values := range map[string]string{
			prompt + `,"argument":{"name":"topic","value":""}`:     `["acme"]`,
			template + `,"argument":{"name":"item","value":""}`:    `["acme"]`,
			prompt + `,"argument":{"name":"tenant_id","value":""}`: `[]`,
		} {
			s.Call(mcp.Complete, "{"+params+"}").Get("result.completion.values").Equal(t, values)
		}
		for _, refused := range [][3]string{
			{mcp.GetPrompt, `{"name":"brief","arguments":{"tenant_id":"zenith"}}`, "context_forbidden"},
			{mcp.GetPrompt, `{"name":"unscoped"}`, "not_found"},
			{mcp.ReadResource, `{"uri":"depot://zenith/stock/bolts"}`, "context_forbidden"},
			{mcp.ReadResource, `{"uri":"memo://all/1"}`, "not_found"},
			{mcp.ReadResource, `{"uri":"file:///prices"}`, "not_found"},
			{mcp.Complete, `{` + prompt + `,"argument":{"name":"topic","value":""},"context":{"arguments":{"tenant_id":"zenith"}}}`, "context_forbidden"},
			{mcp.Complete, `{"ref":{"type":"ref/prompt","name":"unscoped"},"argument":{"name":"x","value":""}}`, "not_found"},
		} {
			s.Call(refused[0], refused[1]).Get("error.data").Want(t, `{"error":"`+refused[2]+`"}`)
		}
	})
}

// protocolWatch subscribes to a resource and to the tool list, the way of the era.
func protocolWatch(t *testing.T, s harness.Session, uri string) (next func() harness.JSON) {
	if s.Revision == harness.Modern {
		return protocolListen(t, s, `{"toolsListChanged":true,"resourceSubscriptions":["`+uri+`"]}`)
	}
	next = protocolStream(t, s.Caller, http.MethodGet, "")
	s.Call(mcp.Subscribe, `{"uri":"`+uri+`"}`).Want(200, `{"result":{}}`)
	return next
}

// protocolKeepUpdating announces updates until it is stopped. A legacy server
// drops those that come before its client's stream has arrived.
func protocolKeepUpdating(t *testing.T, server *sdk.Server, uris ...string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var updating sync.WaitGroup
	updating.Go(func() {
		wait.Every(ctx, 10*time.Millisecond, func() {
			for _, uri := range uris {
				if err := server.ResourceUpdated(t.Context(), &sdk.ResourceUpdatedNotificationParams{URI: uri}); err != nil {
					t.Error(err)
				}
			}
		})
	})
	return func() { cancel(); updating.Wait() }
}

func TestUpdatesReachOnlyTheirSubscribers(t *testing.T) {
	protocolBridges(t, func(t *testing.T, g *harness.Gateway, era string, server *sdk.Server) {
		const nails, bolts = "depot://acme/stock/nails", "depot://zenith/stock/bolts"
		ann, zoe := g.As("acme", "ann").MCP(era), g.As("zenith", "zoe").MCP(era)
		annNext, zoeNext := protocolWatch(t, ann, nails), protocolWatch(t, zoe, bolts)
		if era == harness.Legacy {
			zoe.Call(mcp.Subscribe, `{"uri":"`+nails+`"}`).Want(200, `{"error":{}}`)
		} else {
			caller, body := zoe.Request("2", mcp.Listen, `{"notifications":{"resourceSubscriptions":["`+nails+`"]}}`)
			protocolStream(t, caller, http.MethodPost, body)().Want(t, `{"params":{"notifications":{"resourceSubscriptions":null}}}`)
		}
		stop := protocolKeepUpdating(t, server, nails, bolts)
		protocolNext(annNext, mcp.ResourceUpdated).Want(t, `{"params":{"uri":"`+nails+`"}}`)
		for range 2 { // of which the second follows one for ann
			protocolNext(zoeNext, mcp.ResourceUpdated).Want(t, `{"params":{"uri":"`+bolts+`"}}`)
		}
		stop()

		(&harness.Upstream{Server: server}).Echo("new_"+era, `{"type":"object","properties":{"tenant_id":{"type":"string"}}}`)
		protocolAwaitTool(t, ann, annNext, "new_"+era)
		ann.Tool("new_"+era, `{}`).Want(200, `{"result":{"structuredContent":{"tenant_id":"acme"}}}`)
	})
}

func TestElicitationsReachOnlyTheirOwner(t *testing.T) {
	protocolBridges(t, func(t *testing.T, g *harness.Gateway, era string, _ *sdk.Server) {
		var calls sync.WaitGroup
		for _, tenant := range []string{"acme", "zenith"} {
			client := g.As(tenant, "ann").SDK(era, upstreamAnswering(tenant))
			for range 4 {
				calls.Go(func() { upstreamCalls(t, client, "confirm", tenant+":"+tenant+" for "+tenant) })
			}
		}
		calls.Wait()
	})
}

func TestContextIsEnforcedOnEveryRound(t *testing.T) {
	t.Parallel()
	for _, upstream := range harness.Eras {
		_, _, url := upstreamDepot(t, upstream)
		g := harness.Start(t, harness.Tenants+"upstream depot mcp "+url)
		ann := g.As("acme", "ann").MCP(harness.Modern, protocolElicits)
		asked := ann.Tool("confirm", `{"say":"a"}`).Want(200, `{"result":{"resultType":"input_required"}}`).Get("result")
		retry := func(s harness.Session, arguments string) (reply harness.Reply) {
			for key := range asked.Get("inputRequests").Members() {
				reply = s.Call(mcp.CallTool, `{"name":"confirm","arguments":`+arguments+`,"requestState":`+string(asked.Get("requestState"))+
					`,"inputResponses":{"`+key+`":{"action":"accept","content":{"word":"go"}}}}`)
			}
			return reply
		}
		for _, other := range []harness.Caller{g.As("acme", "bob"), g.As("zenith", "ann")} {
			retry(other.MCP(harness.Modern, protocolElicits), `{"say":"a"}`).Want(400, `{"error":{"code":-32602}}`)
		}
		retry(ann, `{"say":"b"}`).Want(400, `{"error":{"code":-32602}}`)
		retry(ann, `{"say":"a","tenant_id":"zenith"}`).Refusal().Want(t, `{"error":"context_forbidden"}`)
		retry(ann, `{"say":"a"}`).Want(200, upstreamText("acme:go")).Get("result._meta.context_provenance").Want(t, `{"skill":"confirm"}`)
	}
}

func TestACallThatWaitsForInputIsFreedWhenItsClientGivesUp(t *testing.T) {
	t.Parallel()
	_, service, url := upstreamDepot(t, harness.Legacy)
	g := harness.Start(t, harness.Tenants+"upstream depot mcp "+url)
	ways := []func(s harness.Session, question harness.JSON){
		func(s harness.Session, question harness.JSON) {
			s.Post("/mcp", `{"jsonrpc":"2.0","id":`+string(question.Get("id"))+`,"error":{"code":-1,"message":"no"}}`).Want(202, "")
		},
		func(s harness.Session, _ harness.JSON) {
			s.Post("/mcp", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`).Want(202, "")
		},
		func(s harness.Session, _ harness.JSON) { s.Do(http.MethodDelete, "/mcp", "").Want(204, "") },
	}
	cancelled := 0
	for _, id := range []string{"", "job-1"} {
		for _, giveUp := range ways {
			s := g.As("acme", "ann").ContextID(id).MCP(harness.Legacy, protocolElicits)
			caller, body := s.Request("7", mcp.CallTool, `{"name":"confirm"}`)
			giveUp(s, protocolStream(t, caller, http.MethodPost, body)())
			cancelled++
			harness.Eventually(t, "the upstream call to be cancelled", func() bool { return len(upstreamSent(service, mcp.Cancelled)) == cancelled })
		}
	}
}

func TestAModernClientCancelsByLeaving(t *testing.T) {
	t.Parallel()
	for _, upstream := range harness.Eras {
		up, began, ended := harness.NewUpstream(t, upstream), make(chan struct{}), make(chan struct{})
		up.Tool("wait", "", func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			close(began)
			<-ctx.Done()
			close(ended)
			return nil, ctx.Err()
		})
		client := harness.Start(t, harness.Open+upstreamBlock("slow mcp "+up.URL, "timeout 1h")).SDK(harness.Modern, nil)
		ctx, leave := context.WithCancel(t.Context())
		go func() { _, _ = client.CallTool(ctx, &sdk.CallToolParams{Name: "wait"}) }()
		<-began
		leave()
		<-ended
	}
}

func TestEachMemberOfABatchIsEnforced(t *testing.T) {
	t.Parallel()
	_, service, url := upstreamDepot(t, harness.Modern)
	s := harness.Start(t, harness.Tenants+"upstream depot mcp "+url).As("acme", "ann").With("Accept", "application/json").MCP(mcp.Rev20250326)
	var members []string
	for id, arguments := range []string{`{"say":"one"}`, `{"tenant_id":"zenith"}`, `{"say":"three"}`} {
		_, body := s.Request(string(harness.Marshal(id)), mcp.CallTool, `{"name":"echo","arguments":`+arguments+`}`)
		members = append(members, body)
	}
	answers := s.Post("/mcp", "["+strings.Join(members, ",")+"]").
		Want(200, `[`+upstreamText("acme:one")+`,{"id":1,"result":{"isError":true}},`+upstreamText("acme:three")+`]`)
	harness.Contains(t, answers.Get("1.result.content.0.text").Text(), "context_forbidden")
	if sent := len(upstreamSent(service, mcp.CallTool)); sent != 2 {
		t.Errorf("%d members reached the upstream", sent)
	}
}

func TestASessionServesOnlyItsOwner(t *testing.T) {
	t.Parallel()
	_, _, url := upstreamDepot(t, harness.Legacy)
	g := harness.Start(t, harness.Tenants+"upstream depot mcp "+url)
	ann := g.As("acme", "ann").MCP(harness.Legacy)
	for _, other := range []harness.Caller{g.As("acme", "bob"), g.As("zenith", "ann")} {
		borrowed := ann
		borrowed.Caller = ann.Bearer(other.Token())
		borrowed.Tool("echo", `{}`).Want(404, "")
		borrowed.Get("/mcp").Want(404, "")
		borrowed.Do(http.MethodDelete, "/mcp", "").Want(404, "")
	}
	ann.Tool("echo", `{}`).Want(200, upstreamText("acme:"))
}

func TestAnAnnouncedChangeIsPassedOnThoughTheListIsTheSame(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Modern)
	up.Echo("find", "")
	s := harness.Start(t, harness.Open+"upstream shop mcp "+up.URL).MCP(harness.Modern)
	harness.Eventually(t, "the fetch that follows the subscription", func() bool { return len(upstreamSent(up.Service, mcp.ListTools)) > 1 })
	next := protocolListen(t, s, `{"toolsListChanged":true}`)
	up.Echo("find", "")
	next().Want(t, `{"method":"notifications/tools/list_changed"}`)
}
