package mcpdoor

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

func TestInitializeNegotiatesFromDiscovery(t *testing.T) {
	p := newSite(t, Limits{}, echo).peer()
	const common = `"instructions":"be kind","serverInfo":{"name":"gate","version":"1"},
		"capabilities":{"tools":{"listChanged":true},"resources":{"subscribe":true},"logging":{}`
	want(t, p.post(initialize(mcp.Rev20241105, `{}`)).next().Get("result"), `{"protocolVersion":"2024-11-05",`+common+`}}`)
	want(t, p.post(initialize("2031-01-01", `{}`)).next().Get("result"), `{"protocolVersion":"2025-11-25",`+common+`,"tasks":`+legacyTasksCapability+`}}`)

	large := strings.Repeat("x", 20_000)
	id := p.post(rpc(1, mcp.Initialize, `{"clientInfo":{"name":"a","icons":[{"src":"`+large+`"}]}}`)).wantStatus(http.StatusOK).Header.Get(mcp.HeaderSession)
	if id == "" || len(id) > 300 {
		t.Errorf("the session id has %d bytes", len(id))
	}
	p.post(initialize(mcp.Rev20251125, `{"experimental":{"`+large+`":{}}}`)).wantStatus(http.StatusBadRequest)
}

func TestASessionServesOnlyItsOwner(t *testing.T) {
	s := newSite(t, Limits{}, echo)
	owner := s.peer("Tenant", "north").session(mcp.Rev20250326, `{}`)
	for range 2 { // before and after it is in memory
		for _, other := range []peer{owner.with("Subject", "bob"), owner.with(mcp.HeaderSession, "made-up"), owner.with("Tenant", "south")} {
			for _, body := range []string{
				rpc(1, mcp.CallTool, `{}`), rpc(1, mcp.Ping, `{}`), notification(mcp.Cancelled, `{}`), "[" + rpc(1, mcp.CallTool, `{}`) + "]",
			} {
				other.post(body).wantStatus(http.StatusNotFound)
			}
			other.get().wantStatus(http.StatusNotFound)
			other.send(http.MethodDelete, "").wantStatus(http.StatusNotFound)
		}
		want(t, owner.ask(mcp.Ping, `{}`).Get("result"), `{}`)
	}
}

func TestASessionSurvivesARestartButNotItsEnd(t *testing.T) {
	s := newSite(t, Limits{}, echo)
	p := s.peer().session(mcp.Rev20251125, `{"sampling":{}}`)
	s.restart()
	want(t, p.ask(mcp.CallTool, `{}`).At("result", "capabilities"), `{"sampling":{}}`)
	general := p.get()
	p.send(http.MethodDelete, "").wantStatus(http.StatusNoContent)
	if ended := <-s.ended; ended != "ctx_1" {
		t.Errorf("ended %s", ended)
	}
	want(t, general.next(), "")
	<-(<-s.listeners).done
	p.post(rpc(1, mcp.Ping, `{}`)).wantStatus(http.StatusNotFound)
	s.restart()
	p.post(rpc(1, mcp.Ping, `{}`)).wantStatus(http.StatusNotFound)
}

func TestIdleSessionsMakeRoomAndBusyOnesDoNot(t *testing.T) {
	s := newSite(t, Limits{SessionsPerOwner: 1, Sessions: 2}, echo)
	open := func(subject string) peer { return s.peer("Subject", subject).session(mcp.Rev20251125, `{}`) }
	first, second, ping := open("ann"), open("ann"), notification(mcp.Initialized, `{}`)
	first.post(ping).wantStatus(http.StatusAccepted)
	second.post(ping).wantStatus(http.StatusAccepted)
	first.get().wantStatus(http.StatusOK)
	second.post(ping).wantStatus(http.StatusTooManyRequests)
	open("bob").get().wantStatus(http.StatusOK)
	open("cy").post(ping).wantStatus(http.StatusServiceUnavailable)
}

func TestAnIdleSessionLeavesMemoryWithAllItKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		door := New(Options{})
		defer door.Close()
		s, err := door.sessions.admit(newSession("id", &ticket{}, &identity.Credential{}))
		if err != nil {
			t.Fatal(err)
		}
		s.generalStream().send(&mcp.Message{Method: mcp.ToolsChanged})
		s.addTask(finishedTask(rawjson.Object()))
		time.Sleep(time.Hour)
		if s.ctx.Err() != nil || door.sessions.all.kept.Load() == 0 {
			t.Fatal("a session in use was dropped")
		}
		door.sessions.release(s)
		time.Sleep(time.Hour)
		if found := door.sessions.find("id", &identity.Credential{}); found != nil || door.sessions.all.kept.Load() != 0 {
			t.Errorf("found %v, with %d bytes kept", found, door.sessions.all.kept.Load())
		}
	})
}

func TestOneOwnerCannotTakeAllTheRoomForReplay(t *testing.T) {
	g := newRegistry(t.Context(), Limits{})
	greedy, other := g.accountOf(identity.Owner{Subject: "ann"}), g.accountOf(identity.Owner{Subject: "bob"})
	for _, urgent := range []bool{false, true} {
		granted := 0
		for greedy.reserve(1<<20, urgent) {
			granted++
		}
		if granted == 0 || greedy.kept.Load() > maxKeptPerOwner || !other.reserve(1<<20, true) {
			t.Errorf("urgent %v: %d granted, %d bytes kept", urgent, granted, greedy.kept.Load())
		}
	}
}

func TestLogsFollowTheClientsLevel(t *testing.T) {
	p := newSite(t, Limits{}, func(_ context.Context, _ *gateway.Call, sink upstream.Sink) (*rawjson.Node, error) {
		sink.Notify(mcp.Log, node(`{"level":"debug"}`))
		sink.Notify(mcp.Log, node(`{"level":"error"}`))
		return rawjson.Object(), nil
	}).peer()
	want(t, p.modern(mcp.CallTool, "").next().Get("method"), "")
	p = p.session(mcp.Rev20251125, `{}`)
	want(t, p.ask(mcp.CallTool, `{}`).Get("params"), `{"level":"debug"}`)
	want(t, p.ask(mcp.SetLogLevel, `{"level":"loud"}`).At("error", "code"), "-32602")
	want(t, p.ask(mcp.SetLogLevel, `{"level":"warning"}`).Get("result"), `{}`)
	want(t, p.ask(mcp.CallTool, `{}`).Get("params"), `{"level":"error"}`)
}

func TestOverlappingRequestsMayShareAnID(t *testing.T) {
	gate := make(chan struct{})
	p := newSite(t, Limits{}, func(ctx context.Context, call *gateway.Call, sink upstream.Sink) (*rawjson.Node, error) {
		if call.Params.Get("say").Text() == "slow" {
			_, _ = gated(gate)(ctx, call, sink)
		}
		return call.Params, ctx.Err()
	}).peer().session(mcp.Rev20251125, `{}`)
	slow := p.post(rpc(5, mcp.CallTool, `{"say":"slow"}`))
	want(t, p.post(rpc(5, mcp.CallTool, `{"say":"quick"}`)).next(), `{"jsonrpc":"2.0","id":5,"result":{"say":"quick"}}`)
	close(gate)
	slow.next()
	slow.next()
	want(t, slow.next(), `{"jsonrpc":"2.0","id":5,"result":{"say":"slow"}}`)
}

func TestCancellingEndsOnlyTheNamedRequestOfThatSession(t *testing.T) {
	gate := make(chan struct{})
	s := newSite(t, Limits{}, gated(gate))
	p, other := s.peer().session(mcp.Rev20251125, `{}`), s.peer().session(mcp.Rev20251125, `{}`)
	cancelled, kept := p.post(rpc(1, mcp.CallTool, `{}`)), p.post(rpc(2, mcp.CallTool, `{}`))
	other.post(notification(mcp.Cancelled, `{"requestId":2}`)).wantStatus(http.StatusAccepted)
	p.post(notification(mcp.Cancelled, `{"requestId":"2"}`))
	p.post(notification(mcp.Cancelled, `{"requestId":1}`))
	cancelled.next()
	want(t, cancelled.next(), "")
	close(gate)
	kept.next()
	kept.next()
	want(t, kept.next().Get("result"), `{"content":[]}`)
}

func TestEndingASessionFailsItsRunningCalls(t *testing.T) {
	p := newSite(t, Limits{}, gated(nil)).peer().session(mcp.Rev20251125, `{}`)
	running := p.post(rpc(1, mcp.GetPrompt, `{}`))
	running.next()
	p.send(http.MethodDelete, "")
	want(t, running.next().At("error", "data", "error"), `"`+string(fault.Unavailable)+`"`)
}

func TestAModernDisconnectCancels(t *testing.T) {
	ended := make(chan error)
	p := newSite(t, Limits{}, func(ctx context.Context, call *gateway.Call, sink upstream.Sink) (*rawjson.Node, error) {
		_, err := gated(nil)(ctx, call, sink)
		ended <- err
		return nil, err
	}).peer()
	p.modern(mcp.CallTool, "").hangUp()
	if <-ended == nil {
		t.Error("the call was not cancelled")
	}
}
