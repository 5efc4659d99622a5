package mcpdoor

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/replica"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/testdb"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/web"
)

type script func(ctx context.Context, call *gateway.Call, sink upstream.Sink) (*rawjson.Node, error)

// scripted is a pipeline that answers discovery and subscriptions itself, and
// the rest by its script.
type scripted struct {
	script    script
	listeners chan *listener
	ended     chan string
	opened    atomic.Int64
	abandoned atomic.Value // the last requestState
}

// listener is a running subscription.
type listener struct {
	upstream.Sink
	filter mcp.Filter
	retire context.CancelFunc
	done   <-chan struct{}
}

const discovery = `{"capabilities":{"tools":{"listChanged":true},"resources":{"subscribe":true},"logging":{},
	"extensions":{"io.modelcontextprotocol/tasks":{}}},"instructions":"be kind","ttlMs":0,"cacheScope":"private",
	"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"gate","version":"1"}}}`

func (p *scripted) Do(ctx context.Context, call *gateway.Call, sink upstream.Sink) (*rawjson.Node, error) {
	call.ContextID = "ctx_call"
	if err := p.CheckSession(call); err != nil {
		return nil, err
	}
	if call.Method == mcp.Discover {
		return node(discovery), nil
	}
	return p.script(ctx, call, sink)
}

func (p *scripted) Listen(ctx context.Context, call *gateway.Call, sink upstream.Sink) (context.Context, error) {
	call.ContextID = "ctx_call"
	if err := p.CheckSession(call); err != nil {
		return nil, err
	}
	l := &listener{Sink: sink, done: ctx.Done()}
	if err := call.Params.Get("notifications").Decode(&l.filter); err != nil {
		return nil, err
	}
	if len(l.filter.URIs) > 0 && l.filter.URIs[0] == "memo:missing" {
		return nil, fault.New(fault.NotFound, "no such resource")
	}
	sink.Notify(mcp.Acknowledged, rawjson.Object().Set("notifications", rawjson.From(l.filter)))
	ctx, l.retire = context.WithCancel(ctx)
	p.listeners <- l
	return ctx, nil
}

func (p *scripted) Abandon(_ context.Context, retry *gateway.Call) {
	p.abandoned.Store(retry.Params.Get("requestState").Text())
}

func (*scripted) Holder(*identity.Credential, *rawjson.Node) string { return "" }

func (p *scripted) OpenSession(call *gateway.Call) (*gateway.Session, error) {
	return &gateway.Session{ContextID: fmt.Sprint("ctx_", p.opened.Add(1)), Tenant: call.Header.Get("Tenant")}, nil
}

func (p *scripted) CheckSession(call *gateway.Call) error {
	if named := call.Header.Get("Tenant"); call.Session != nil && named != "" && named != call.Session.Tenant {
		return fault.New(fault.NotFound, "another tenant")
	}
	return nil
}

func (p *scripted) EndSession(_ context.Context, call *gateway.Call) error {
	p.ended <- call.Session.ContextID
	return nil
}

// site is a door behind an HTTP server. The header Subject says who calls.
type site struct {
	*scripted
	t        testing.TB
	url      string
	limits   Limits
	maxBody  int64
	room     web.Room
	holds    *replica.Holds
	door     atomic.Pointer[Door]
	stopping chan struct{}
	stop     func()
}

func newSite(t testing.TB, limits Limits, answer script) *site {
	s := &site{
		scripted: &scripted{script: answer, listeners: make(chan *listener, 1000), ended: make(chan string, 1000)},
		t:        t, limits: limits, maxBody: 1 << 16, stopping: make(chan struct{}),
	}
	s.stop = sync.OnceFunc(func() { close(s.stopping) })
	s.holds = replica.NewHolds(testdb.Open(t, testdb.Location(t)), "")
	s.restart()
	server := httptest.NewServer(s)
	s.url = server.URL + "/mcp"
	t.Cleanup(func() {
		s.stop()
		s.door.Load().Close()
		server.Close()
	})
	return s
}

// restart replaces the door by one that shares only its key and database.
func (s *site) restart() {
	options := Options{Sealer: seal.New(seal.Key{1}), Holds: s.holds, Current: func() Pipeline { return s.scripted }, Log: slog.New(slog.DiscardHandler), Limits: s.limits}
	if old := s.door.Swap(New(options)); old != nil {
		old.Close()
	}
}

// hasty is a response whose client has only a moment to take each write.
type hasty struct{ http.ResponseWriter }

func (w hasty) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w hasty) SetWriteDeadline(deadline time.Time) error {
	if !deadline.IsZero() {
		deadline = time.Now().Add(50 * time.Millisecond)
	}
	return http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadline)
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header["Hasty"] != nil {
		w = hasty{w}
	}
	if web.NeedsRoom(r) {
		defer s.room.Claim(r, web.Caller{}).Release()
	}
	err := s.door.Load().Serve(Exchange{
		Writer: w, Request: r, Subpath: strings.TrimPrefix(r.URL.Path, "/mcp"), Pipeline: s.scripted, MaxBody: s.maxBody,
		Credential: &identity.Credential{Subject: cmp.Or(r.Header.Get("Subject"), "ann")}, Stopping: s.stopping,
	})
	if err != nil {
		public := fault.From(err)
		web.WriteJSON(w, public.Code.Status(), rawjson.From(public).Bytes())
	}
}

// peer is a client that speaks raw HTTP, with fixed headers in name, value pairs.
type peer struct {
	*site
	address string
	headers []string
}

func (s *site) peer(headers ...string) peer { return peer{s, s.url, headers} }

func (p peer) with(headers ...string) peer {
	p.headers = append(p.headers[:len(p.headers):len(p.headers)], headers...)
	return p
}

func initialize(revision, capabilities string) string {
	return rpc(0, "initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"raw","version":"1"}}`, revision, capabilities))
}

// session returns a peer that has initialized.
func (p peer) session(revision, capabilities string) peer {
	p.t.Helper()
	answer := p.post(initialize(revision, capabilities)).wantStatus(http.StatusOK)
	answer.next()
	return p.with(mcp.HeaderSession, answer.Header.Get(mcp.HeaderSession))
}

func (p peer) post(body string) *response { return p.send(http.MethodPost, body) }

func (p peer) get() *response { return p.send(http.MethodGet, "") }

// ask returns the first message that answers a request.
func (p peer) ask(method, params string) *rawjson.Node { return p.post(rpc(1, method, params)).next() }

const envelope = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`

// modern sends a modern request. Members are those of params, each with its comma.
func (p peer) modern(method, members string) *response {
	params := `{` + members + `"_meta":{` + envelope + `}}`
	name, _ := mcp.MirroredName(method, node(params))
	return p.with(mcp.HeaderVersion, mcp.Modern, mcp.HeaderMethod, method, mcp.HeaderName, mcp.EncodeHeader(name)).post(rpc(1, method, params))
}

func (p peer) request(method, body string) *http.Request {
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.address, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	headers := append([]string{"Content-Type", web.JSON, "Accept", "application/json, text/event-stream"}, p.headers...)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			request.Header.Del(headers[i])
		}
	}
	return request
}

func (p peer) send(method, body string) *response {
	p.t.Helper()
	received, err := http.DefaultClient.Do(p.request(method, body)) //nolint:bodyclose // closed by the cleanup
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = received.Body.Close() })
	return &response{Response: received, t: p.t, lines: bufio.NewReader(received.Body)}
}

type response struct {
	*http.Response
	t      testing.TB
	lines  *bufio.Reader
	lastID string
}

func (r *response) wantStatus(status int) *response {
	r.t.Helper()
	if r.StatusCode != status {
		r.t.Fatalf("status is %d, want %d", r.StatusCode, status)
	}
	return r
}

func (r *response) wantType(mediaType string) *response {
	r.t.Helper()
	if got := web.MediaType(r.Header); got != mediaType {
		r.t.Fatalf("media type is %q, want %q", got, mediaType)
	}
	return r
}

func (r *response) hangUp() { _ = r.Body.Close() }

// data returns the next event's data, even if empty, and false at the end.
func (r *response) data() (string, bool) {
	for {
		line, err := r.lines.ReadString('\n')
		if err != nil {
			return "", false
		}
		if id, found := strings.CutPrefix(line, "id: "); found {
			r.lastID = strings.TrimSpace(id)
		} else if data, found := strings.CutPrefix(line, "data:"); found {
			return strings.TrimSpace(data), true
		}
	}
}

// next returns the JSON body or the stream's next message, and nil at the end.
func (r *response) next() *rawjson.Node {
	if web.MediaType(r.Header) != web.EventStream {
		body, _ := io.ReadAll(r.lines)
		return node(string(body))
	}
	for {
		if data, more := r.data(); data != "" || !more {
			return node(data)
		}
	}
}

func rpc(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

func notification(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)
}

func respond(question *rawjson.Node, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, question.Get("id").Bytes(), result)
}

func node(text string) *rawjson.Node {
	if text == "" {
		return nil
	}
	parsed, err := rawjson.Parse([]byte(text), 1)
	if err != nil {
		panic(fmt.Sprintf("%v in %s", err, text))
	}
	return parsed
}

// want compares JSON values. The empty text stands for an absent one.
func want(t testing.TB, got *rawjson.Node, text string) {
	t.Helper()
	if !rawjson.Equal(got, node(text)) {
		t.Fatalf("got %s\nwant %s", got.Bytes(), text)
	}
}

func answering(result string) script {
	return func(context.Context, *gateway.Call, upstream.Sink) (*rawjson.Node, error) { return node(result), nil }
}

func failing(err error) script {
	return func(context.Context, *gateway.Call, upstream.Sink) (*rawjson.Node, error) { return nil, err }
}

// echo answers with what the pipeline was given.
func echo(_ context.Context, call *gateway.Call, _ upstream.Sink) (*rawjson.Node, error) {
	return rawjson.Object().Set("method", rawjson.String(call.Method)).Set("params", call.Params).
		Set("capabilities", rawjson.Raw(call.Client.Capabilities)).Set("mirrored", rawjson.From(call.Mirrored)), nil
}

// gated reports progress, and answers once the gate is closed.
func gated(gate <-chan struct{}) script {
	return func(ctx context.Context, _ *gateway.Call, sink upstream.Sink) (*rawjson.Node, error) {
		sink.Notify(mcp.Progress, node(`{"progress":1}`))
		select {
		case <-gate:
			sink.Notify(mcp.Progress, node(`{"progress":2}`))
			return node(`{"content":[]}`), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
