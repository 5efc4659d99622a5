//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/config"
)

const boundsUpload = "/mcp/collections/notes/documents"

// boundsGateway has the tool `find`, the search `notes` and a caller that may write.
func boundsGateway(t *testing.T) (*harness.Gateway, *harness.Upstream, harness.Caller) {
	up, shop := accessShop(t, "find")
	g := harness.Start(t, harness.Tenants+shop, harness.Skills(killSkills))
	ann := g.As("acme", "ann", "write:documents", "write:skills")
	ann.Upload("notes", `[{"id":"d1","text":"x"}]`)
	return g, up, ann
}

// boundsList is n copies of an item, in which # stands for the copy's number.
func boundsList(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func boundsMessage(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
}

// boundsConn is a connection on which a test decides when, and whether, bytes move.
type boundsConn struct {
	net.Conn
	t *testing.T
}

// boundsBegin sends a request's head. Each further header ends in CRLF.
func boundsBegin(t *testing.T, g *harness.Gateway, c harness.Caller, request, headers string) boundsConn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
	harness.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: gateway.test\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n%s\r\n", request, c.Token(), headers)
	harness.Check(t, err)
	return boundsConn{conn, t}
}

func boundsLength(size int) string { return fmt.Sprintf("Content-Length: %d\r\n", size) }

func (c boundsConn) send(text string) boundsConn {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	harness.Check(c.t, err)
	return c
}

// answer reads the answer's head.
func (c boundsConn) answer() (status int, body io.Reader) {
	c.t.Helper()
	harness.Check(c.t, c.SetReadDeadline(time.Now().Add(time.Minute)))
	response, err := http.ReadResponse(bufio.NewReaderSize(c, 512), nil) //nolint:bodyclose // the connection is closed
	harness.Check(c.t, err)
	return response.StatusCode, response.Body
}

func (c boundsConn) want(status int, parts ...string) {
	c.t.Helper()
	got, body := c.answer()
	text, _ := io.ReadAll(body)
	harness.Contains(c.t, fmt.Sprintf("HTTP %d %s", got, text), append(parts, fmt.Sprint("HTTP ", status))...)
}

func TestInputPastALimitIsRefusedByItsName(t *testing.T) {
	t.Parallel()
	g, up, ann := boundsGateway(t)
	faultCapMemory(t, g, 256)
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	text := func(size int) string { return `"` + strings.Repeat("x ", size/2+1) + `"` }
	const mostOfABody = config.DefaultMaxBody/2 - 100
	zeros := "[" + strings.Repeat("0,", mostOfABody) + "0]"
	for name, c := range map[string]struct{ path, body, limit string }{
		"nesting":                 {"/mcp/tools/find", `{"arguments":{"a":` + nested(65) + `}}`, "limit of 64 levels"},
		"nesting on MCP":          {"/mcp", boundsMessage("tools/call", `{"name":"find","arguments":{"a":`+nested(65)+`}}`), "limit of 64 levels"},
		"a body of nesting":       {"/mcp/tools/find", `{"arguments":{"a":` + nested(400_000) + `}}`, "depth"},
		"nesting of a context":    {"/mcp/tools/find", `{"context":{"a":` + nested(65) + `}}`, "limit of 64 levels"},
		"nesting of a schema":     {"/mcp/register", `{"id":"a","schema":{"default":` + nested(65) + `}}`, "limit of 64 levels"},
		"values":                  {"/mcp/tools/find", `{"arguments":{"a":` + zeros + `}}`, "limit of 500000 JSON values"},
		"values on MCP":           {"/mcp", boundsMessage("ping", `{"a":`+zeros+`}`), "limit of 500000 JSON values"},
		"values of a document":    {boundsUpload, `{"id":"a","a":` + zeros + `}`, "limit of 100000"},
		"fields of a context":     {"/mcp/tools/find", `{"context":{` + boundsList(129, `"f#":1`) + `}}`, "limit of 128 fields"},
		"bytes of a context":      {"/mcp/tools/find", `{"context":{"a":` + text(32<<10) + `}}`, "limit of 32768 bytes"},
		"a search":                {"/mcp/tools/notes", `{"query":` + text(32<<10) + `}`, "limit of 32768"},
		"a route":                 {"/mcp/route", `{"query":` + text(32<<10) + `}`, "limit of 32768"},
		"a batch":                 {"/mcp", "[" + boundsList(101, boundsMessage("tools/call", `{"name":"find"}`)) + "]", "limit of 100 messages"},
		"a body of batch":         {"/mcp", "[" + boundsList(400_000, "{}") + "]", "limit of 100 messages"},
		"a document":              {boundsUpload, `{"id":"a","text":` + text(16<<20) + `}`, "limit of 16 MiB"},
		"a document's id":         {boundsUpload, `{"id":` + text(1024) + `}`, "limit of 1024"},
		"a registration":          {"/mcp/register", `{"id":"a","description":` + text(128<<10) + `}`, "at most 131072 bytes"},
		"a client's capabilities": {"/mcp", boundsMessage("initialize", `{"protocolVersion":"2025-11-25","capabilities":{"experimental":{"a":{"b":`+text(4<<10)+`}}}}`), "limit of 4096 bytes"},
	} {
		reply := ann.Post(c.path, c.body)
		if !strings.Contains(reply.Refusal().Get("message").Text(), c.limit) || len(reply.Body) > 2000 {
			t.Errorf("%s: want a short refusal with %q, got %d %.400s", name, c.limit, reply.Status, reply.Body)
		}
	}
	g.Bearer(strings.Repeat("x", 32<<10)).Get("/mcp/contexts").Want(http.StatusRequestHeaderFieldsTooLarge, "")
	if calls := up.Calls(); len(calls) > 0 {
		t.Errorf("%d refused calls reached the upstream", len(calls))
	}
	ann.Post("/mcp/tools/find", `{"arguments":{"a":`+nested(63)+`}}`).Want(200, "")
	ann.Post("/mcp", "["+boundsList(100, boundsMessage("ping", `{}`))+"]").Want(200, "")
}

func TestABodyPastItsLimitIsRefusedHoweverItIsSent(t *testing.T) {
	t.Parallel()
	g, _, ann := boundsGateway(t)
	faultCapMemory(t, g, 256)
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = packer.Write(bytes.Repeat([]byte(" "), 2*config.DefaultMaxBody))
	harness.Check(t, packer.Close())

	for path, limit := range map[string]int{"/mcp": config.DefaultMaxBody, "/mcp/tools/find": config.DefaultMaxBody, boundsUpload: config.DefaultMaxUpload} {
		named := fmt.Sprintf("limit of %d bytes", limit)
		// Not one byte of this body is sent.
		boundsBegin(t, g, ann, "POST "+path, boundsLength(limit+1)).want(413, "too_large", named)

		endless := boundsBegin(t, g, ann, "POST "+path, "Transfer-Encoding: chunked\r\n")
		go faultPour(endless, "", "8000\r\n"+strings.Repeat(" ", 0x8000)+"\r\n")
		endless.want(413, "too_large", named)

		boundsBegin(t, g, ann, "POST "+path, "Content-Encoding: gzip\r\n"+boundsLength(packed.Len())).send(packed.String()).want(415, "uncompressed")
	}
}

func TestManyLargeBodiesAtOnceAreServedInBoundedMemory(t *testing.T) {
	t.Parallel()
	g, _, ann := boundsGateway(t)
	faultCapMemory(t, g, 320)
	// All but the last byte of each is on its way before any can end: 512 MiB together.
	body := strings.Repeat(" ", config.DefaultMaxBody-100) + `{"query":"x"`
	conns, sent := make([]boundsConn, 64), make(chan struct{}, 64)
	finish := make(chan struct{})
	var senders sync.WaitGroup
	for i := range conns {
		conns[i] = boundsBegin(t, g, ann, "POST /mcp/tools/notes", boundsLength(len(body)+1))
		senders.Go(func() {
			_, _ = io.WriteString(conns[i], body) // a failure shows in the answer
			sent <- struct{}{}
			<-finish
			_, _ = io.WriteString(conns[i], "}")
		})
	}
	for range 8 {
		<-sent
	}
	retrievalSearch(ann, "notes", "x").found(t, "d1")
	g.As("globex", "bob").Post("/mcp/tools/notes", body+"}").Want(200, "")
	close(finish)
	senders.Wait()
	served := 0
	for _, conn := range conns {
		status, body := conn.answer()
		if text, _ := io.ReadAll(body); status == 200 && bytes.Contains(text, []byte("d1")) {
			served++
		} else if status != 429 || !bytes.Contains(text, []byte("limit of")) { // on a slow machine its turn may not come
			t.Errorf("got %d %s", status, text)
		}
	}
	if served <= 8 {
		t.Errorf("%d were served, so none had a turn after waiting", served)
	}
}

func TestSessionsAndStreamsAreLimitedForEachCaller(t *testing.T) {
	t.Parallel()
	const limit = 10_000
	g, _, ann := boundsGateway(t)
	faultCapMemory(t, g, 1024)
	_, listen := ann.MCP(harness.Modern).Request("1", "subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)
	for name, open := range map[string]func(harness.Caller) boundsConn{
		"sessions": func(c harness.Caller) boundsConn { return boundsBegin(t, g, c, "GET /mcp/sse", "") },
		"streams": func(c harness.Caller) boundsConn {
			const headers = "Mcp-Protocol-Version: " + harness.Modern + "\r\nMcp-Method: subscriptions/listen\r\n"
			return boundsBegin(t, g, c, "POST /mcp", headers+boundsLength(len(listen))).send(listen)
		},
	} {
		before := faultUsageOf(t, g)
		var conns []boundsConn
		for len(conns) < limit {
			for range 500 {
				conns = append(conns, open(ann))
			}
			for _, conn := range conns[len(conns)-500:] {
				if status, _ := conn.answer(); status != 200 {
					t.Fatalf("%s: %d within the limit", name, status)
				}
			}
		}
		conns = append(conns, open(ann), open(g.As("acme", "bob")))
		conns[limit].want(429, "rate_limited", fmt.Sprint("limit of ", limit))
		if status, _ := conns[limit+1].answer(); status != 200 {
			t.Errorf("%s: another caller got %d", name, status)
		}
		retrievalSearch(ann, "notes", "x").found(t, "d1")
		for _, conn := range conns {
			_ = conn.Conn.(*net.TCPConn).SetLinger(0) // or their ports stay taken for a minute
			conn.Close()
		}
		faultAwaitUsage(t, g, before.plus(32))
	}
}
