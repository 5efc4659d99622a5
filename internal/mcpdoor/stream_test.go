package mcpdoor

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/web"
)

func TestHeadersGoAheadOfASlowStream(t *testing.T) {
	gate := make(chan struct{})
	s := newSite(t, Limits{}, func(_ context.Context, _ *gateway.Call, sink upstream.Sink) (*rawjson.Node, error) {
		sink.Streaming()
		<-gate
		return rawjson.Object(), nil
	})
	answer := s.peer().modern(mcp.CallTool, "")
	s.stop() // must not end a running call
	close(gate)
	if header := answer.Header; !strings.Contains(header.Get("Cache-Control"), "no-transform") || header.Get(mcp.HeaderContextID) != "ctx_call" {
		t.Errorf("headers are %v", header)
	}
	want(t, answer.wantType(web.EventStream).next().Get("result"), `{"resultType":"complete"}`)
}

func TestAQuickStreamIsNotFlushedAndAQuietOneIsKeptAlive(t *testing.T) {
	for wait, quick := range map[time.Duration]bool{time.Millisecond: true, time.Minute: false} {
		s := newSite(t, Limits{}, func(_ context.Context, _ *gateway.Call, sink upstream.Sink) (*rawjson.Node, error) {
			sink.Streaming()
			time.Sleep(wait)
			return rawjson.Object(), nil
		})
		request, recorder := s.peer().request(http.MethodPost, rpc(1, mcp.CallTool, `{}`)), httptest.NewRecorder()
		synctest.Test(t, func(*testing.T) { s.ServeHTTP(recorder, request) })
		if comments := strings.Count(recorder.Body.String(), comment); recorder.Flushed == quick || (comments == 3) == quick {
			t.Errorf("after %v: flushed %v, body %q", wait, recorder.Flushed, recorder.Body)
		}
	}
}

func TestALegacyCallOutlivesItsConnectionAndIsResumed(t *testing.T) {
	gate := make(chan struct{})
	s := newSite(t, Limits{}, gated(gate))
	p := s.peer().session(mcp.Rev20251125, `{}`)
	broken := p.post(rpc(1, mcp.CallTool, `{}`))
	if data, _ := broken.data(); data != "" || broken.lastID == "" {
		t.Fatalf("the first event is %q with id %q, want a priming one", data, broken.lastID)
	}
	broken.next()
	broken.hangUp()
	s.peer().session(mcp.Rev20251125, `{}`).with("Last-Event-ID", broken.lastID).get().wantStatus(http.StatusBadRequest)
	running := p.with("Last-Event-ID", broken.lastID).get()
	close(gate)
	expectRest := func(resumed *response) {
		want(t, resumed.next().Get("params"), `{"progress":2}`)
		want(t, resumed.next().Get("result"), `{"content":[]}`)
		want(t, resumed.next(), "")
	}
	expectRest(running)
	expectRest(p.with("Last-Event-ID", broken.lastID).get())
	p.with("Last-Event-ID", running.lastID).get().wantStatus(http.StatusNoContent)
}

func TestReplayIsTheNewestEventsInOrder(t *testing.T) {
	door := New(Options{})
	defer door.Close()
	s, _ := door.sessions.admit(newSession("id", &ticket{}, &identity.Credential{}))
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.IntRange(1, 2*maxReplayEvents).Draw(t, "sent")
		seen := rapid.IntRange(0, sent).Draw(t, "seen")
		events, expected := s.newStream(callStream), ""
		for number := 1; number <= sent; number++ {
			events.send(&mcp.Message{Method: fmt.Sprint(number)})
			if number > max(seen, sent-maxReplayEvents) {
				expected += fmt.Sprintf("event: message\nid: %s_%d\ndata: {\"jsonrpc\":\"2.0\",\"method\":\"%[2]d\"}\n\n", events.name, number)
			}
		}
		events.close()
		recorder := httptest.NewRecorder()
		events.attach(&exchange{Exchange: Exchange{Writer: recorder, Request: &http.Request{}}, door: door}, uint64(seen))
		if events.discard(); recorder.Body.String() != expected || door.sessions.all.kept.Load() != 0 {
			t.Fatalf("replayed %q and kept %d bytes", recorder.Body, door.sessions.all.kept.Load())
		}
	})
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	finished := make(chan struct{})
	p := newSite(t, Limits{}, func(_ context.Context, _ *gateway.Call, sink upstream.Sink) (*rawjson.Node, error) {
		defer close(finished)
		large := rawjson.Object().Set("message", rawjson.String(strings.Repeat("x", 1<<20)))
		for range 64 {
			sink.Notify(mcp.Progress, large)
		}
		return rawjson.Object(), nil
	}).peer().session(mcp.Rev20251125, `{}`)
	p.with("Hasty", "yes").post(rpc(1, mcp.CallTool, `{}`))
	<-finished
	want(t, p.ask(mcp.Ping, `{}`).Get("result"), `{}`)
}

func TestModernListenIsStampedAndEndsWithAResult(t *testing.T) {
	s := newSite(t, Limits{}, echo)
	const stamp = `"_meta":{"io.modelcontextprotocol/subscriptionId":1}`
	stream := s.peer().modern(mcp.Listen, `"notifications":{"toolsListChanged":true},`)
	want(t, stream.next().Get("params"), `{"notifications":{"toolsListChanged":true},`+stamp+`}`)
	(<-s.listeners).Notify(mcp.ToolsChanged, nil)
	want(t, stream.next().Get("params"), `{`+stamp+`}`)
	s.stop()
	want(t, stream.next().Get("result"), `{"resultType":"complete",`+stamp+`}`)
}

func TestLegacySubscriptionsOutliveAReload(t *testing.T) {
	s := newSite(t, Limits{}, echo)
	p := s.peer().session(mcp.Rev20251125, `{}`)
	const uri = `{"uri":"memo:1"}`
	want(t, p.ask(mcp.Subscribe, `{"uri":"memo:missing"}`).At("error", "code"), "-32002")
	want(t, p.ask(mcp.Subscribe, uri).Get("result"), `{}`)
	(<-s.listeners).retire()
	resource := <-s.listeners
	want(t, rawjson.From(resource.filter), `{"resourceSubscriptions":["memo:1"]}`)
	resource.Notify(mcp.ResourceUpdated, node(`{"uri":"memo:1","_meta":{"io.modelcontextprotocol/subscriptionId":9}}`))

	general := p.get()
	want(t, general.next(), notification(mcp.ResourceUpdated, uri))
	(<-s.listeners).retire()
	for _, method := range []string{mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged} {
		want(t, general.next().Get("method"), `"`+method+`"`)
	}
	s.stop()
	want(t, general.next(), "")
	resource.Notify(mcp.ResourceUpdated, node(uri))
	want(t, p.with("Last-Event-ID", general.lastID).get().next(), notification(mcp.ResourceUpdated, uri))
	want(t, p.ask(mcp.Unsubscribe, uri).Get("result"), `{}`)
	<-resource.done
}

func TestSubscriptionsAreCapped(t *testing.T) {
	p := newSite(t, Limits{}, echo).peer().session(mcp.Rev20251125, `{}`)
	for i := range maxSubscriptions {
		want(t, p.ask(mcp.Subscribe, fmt.Sprintf(`{"uri":"memo:%d"}`, i)).Get("result"), `{}`)
	}
	want(t, p.ask(mcp.Subscribe, `{"uri":"memo:0"}`).Get("result"), `{}`)
	want(t, p.ask(mcp.Subscribe, `{"uri":"memo:more"}`).At("error", "code"), "-32602")
}

func TestThePipeServesItsOwnerAndDrainsBeforeItStops(t *testing.T) {
	gate := make(chan struct{})
	s := newSite(t, Limits{}, gated(gate))
	p := s.peer("Tenant", "north")
	pipe := p.get()
	endpoint, _ := pipe.data()
	id, found := strings.CutPrefix(endpoint, "/mcp/messages?sessionId=")
	if !found {
		t.Fatalf("the endpoint is %s", endpoint)
	}
	call := rpc(1, mcp.CallTool, `{}`)
	p.with(mcp.HeaderSession, id).post(call).wantStatus(http.StatusNotFound)
	p.address = strings.TrimSuffix(s.url, "/mcp") + endpoint
	p.with("Subject", "bob").post(call).wantStatus(http.StatusNotFound)
	p.with("Tenant", "south").post(call).wantStatus(http.StatusNotFound)
	p.post(`{`).wantStatus(http.StatusBadRequest)
	p.post(call).wantStatus(http.StatusAccepted)
	pipe.next()
	s.stop()
	close(gate)
	pipe.next()
	want(t, pipe.next().Get("result"), `{"content":[]}`)
	want(t, pipe.next(), "")
	<-s.ended
	p.post(call).wantStatus(http.StatusNotFound)
}
