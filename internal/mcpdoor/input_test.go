package mcpdoor

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

const askRoots = `{"r":{"method":"roots/list"}}`

// asking requires the input once, spoiling the params as a pipeline does, and
// then returns the params of the retry.
func asking(requests string) script {
	return func(_ context.Context, call *gateway.Call, _ upstream.Sink) (*rawjson.Node, error) {
		if call.Params.Get("requestState") != nil {
			return call.Params, nil
		}
		call.Params.Child("arguments").Set("tenant_id", rawjson.String("bound"))
		return node(`{"resultType":"input_required","requestState":"s","inputRequests":` + requests + `}`), nil
	}
}

func wantFailure(t *testing.T, answer *rawjson.Node, words string) {
	t.Helper()
	if answer.At("result", "isError").Kind() != 't' || !strings.Contains(answer.Plain(), words) {
		t.Fatalf("got %s, want a failure that says %q", answer.Bytes(), words)
	}
}

func TestInputComesFromTheSessionsOwnerAndTheRetryIsFresh(t *testing.T) {
	s := newSite(t, Limits{}, asking(`{"r":{"method":"roots/list"},"e":{"method":"elicitation/create","params":
		{"mode":"form","requestedSchema":{"properties":{"bay":{"oneOf":[{"const":"n","title":"North"}]}}}}}}`))
	p := s.peer().session(mcp.Rev20250618, `{"roots":{},"elicitation":{}}`)
	call := p.post(rpc(1, mcp.CallTool, `{"arguments":{"n":1}}`))
	roots, elicit := call.next(), call.next()
	want(t, elicit.Get("params"), `{"requestedSchema":{"properties":{"bay":{"enum":["n"],"enumNames":["North"]}}}}`)
	forged := respond(elicit, `{"action":"decline"}`)
	p.with("Subject", "bob").post(forged).wantStatus(http.StatusNotFound)
	s.peer().session(mcp.Rev20250618, `{}`).post(forged)
	s.peer().post(forged)
	p.post(respond(elicit, `{"action":"accept"}`)).wantStatus(http.StatusAccepted)
	p.post(forged)
	p.post(respond(roots, `{"roots":[]}`))
	want(t, call.next().Get("result"), `{"arguments":{"n":1},"requestState":"s","inputResponses":{"e":{"action":"accept"},"r":{"roots":[]}}}`)
}

func TestURLElicitationGetsAnIDAndItsCompletion(t *testing.T) {
	s := newSite(t, Limits{}, asking(`{"u":{"method":"elicitation/create","params":{"mode":"url","url":"https://example.com"}}}`))
	wantFailure(t, s.peer().session(mcp.Rev20251125, `{"elicitation":{}}`).ask(mcp.CallTool, `{}`), "capability")
	p := s.peer().session(mcp.Rev20251125, `{"elicitation":{"url":{}}}`)
	call := p.post(rpc(1, mcp.CallTool, `{}`))
	question := call.next()
	p.post(respond(question, `{"action":"accept"}`))
	want(t, call.next(), notification(elicitationComplete, `{"elicitationId":`+string(question.At("params", "elicitationId").Bytes())+`}`))
	want(t, call.next().At("result", "inputResponses"), `{"u":{"action":"accept"}}`)
}

func TestACallFailsWhenItsInputCannotCome(t *testing.T) {
	s := newSite(t, Limits{}, asking(askRoots))
	wantFailure(t, s.peer().ask(mcp.CallTool, `{}`), "session")
	wantFailure(t, s.peer().session(mcp.Rev20251125, `{}`).ask(mcp.CallTool, `{}`), "capability")

	p := s.peer().session(mcp.Rev20251125, `{"roots":{}}`)
	call := p.post(rpc(1, mcp.CallTool, `{}`))
	p.post(`{"jsonrpc":"2.0","id":` + string(call.next().Get("id").Bytes()) + `,"error":{"code":-1,"message":"not now"}}`)
	wantFailure(t, call.next(), "not now")

	impatient := newSite(t, Limits{InputTimeout: time.Millisecond}, asking(askRoots))
	call = impatient.peer().session(mcp.Rev20251125, `{"roots":{}}`).post(rpc(1, mcp.CallTool, `{}`))
	id := call.next().Get("id")
	want(t, call.next(), notification(mcp.Cancelled, `{"requestId":`+string(id.Bytes())+`}`))
	wantFailure(t, call.next(), "within 1ms")
}

func TestRoundsAreBounded(t *testing.T) {
	p := newSite(t, Limits{}, answering(`{"resultType":"input_required","inputRequests":`+askRoots+`}`)).peer().session(mcp.Rev20251125, `{"roots":{}}`)
	call := p.post(rpc(1, mcp.CallTool, `{}`))
	for range maxRounds {
		p.post(respond(call.next(), `{"roots":[]}`))
	}
	wantFailure(t, call.next(), "rounds")
}

func TestACallWhoseRetryIsRefusedIsFreed(t *testing.T) {
	s := newSite(t, Limits{}, func(ctx context.Context, call *gateway.Call, sink upstream.Sink) (*rawjson.Node, error) {
		if call.Params.Take("requestState") != nil {
			return nil, fault.New(fault.ContextForbidden, "switched off")
		}
		return asking(askRoots)(ctx, call, sink)
	})
	p := s.peer().session(mcp.Rev20251125, `{"roots":{}}`)
	call := p.post(rpc(1, mcp.CallTool, `{}`))
	p.post(respond(call.next(), `{"roots":[]}`))
	if wantFailure(t, call.next(), "switched off"); s.abandoned.Load() != "s" {
		t.Errorf("the call that was freed is %v", s.abandoned.Load())
	}
}
