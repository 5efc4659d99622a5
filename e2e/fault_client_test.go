//go:build linux

package e2e

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
)

// faultImpatient runs a gateway whose server waits two seconds for a client, in place of Caddy's minute.
func faultImpatient(t *testing.T, block string) *harness.Gateway {
	caddyfile := process.Caddyfile("ctxgate {\ndata_dir data\nskills skills.yaml\n" + harness.Tenants + block + "\n}")
	caddyfile = strings.Replace(caddyfile, "{\n", "{\nservers {\ntimeouts {\nread_body_idle 2s\nwrite_idle 2s\n}\n}\n", 1)
	return harness.Start(t, "", harness.File("Caddyfile", caddyfile), harness.File("skills.yaml", killSkills))
}

func TestAClientThatStopsReadingIsDroppedAndHoldsUpNobody(t *testing.T) {
	t.Parallel()
	service, answering := faultService(t)
	_, _, depot := upstreamDepot(t, harness.Modern)
	g := faultImpatient(t, upstreamBlock("bad mcp "+service.URL, "tenancy shared", "connection shared")+upstreamBlock("depot mcp "+depot))
	ann, bob := g.As("acme", "ann"), g.As("globex", "bob").With("Connection", "close")
	others := func() {
		bob.Post("/mcp/tools/act", `{}`).Want(200, `{"result":`+faultFine+`}`)
		bob.Post("/mcp/tools/echo", `{}`).Want(200, upstreamText("globex:"))
	}
	others()
	faultCapMemory(t, g, 192)
	before := faultUsageOf(t, g)

	const large = `"arguments":{"size":8000000}`
	modern := ann.MCP(harness.Modern)
	_, chatty := modern.Request("1", "tools/call", `{"name":"act","arguments":{"way":"endless events"},"_meta":{"io.modelcontextprotocol/logLevel":"debug"}}`)
	unread := map[boundsConn]io.Reader{}
	for _, c := range []struct{ path, headers, body string }{
		{"/mcp/tools/large", "", "{" + large + "}"},
		{"/mcp", "", boundsMessage("tools/call", `{"name":"large",`+large+`}`)},
		{"/mcp", fmt.Sprintf("Mcp-Protocol-Version: %s\r\nMcp-Method: tools/call\r\nMcp-Name: act\r\n", harness.Modern), chatty},
	} {
		conn := boundsBegin(t, g, ann, "POST "+c.path, c.headers+boundsLength(len(c.body))).send(c.body)
		status, body := conn.answer()
		if unread[conn] = body; status != 200 {
			t.Fatalf("%s was answered with %d", c.body, status)
		}
		others()
	}
	harness.Eventually(t, "the endless call to be given up", func() bool { return answering.Load() == 0 })
	faultAwaitUsage(t, g, before.plus(4))
	for conn, body := range unread {
		// Reading would let the answer go on, so it is a write that finds the connection closed.
		harness.Eventually(t, "the gateway to hang up", func() bool { _, err := io.WriteString(conn, "\n"); return err != nil })
		if size, err := io.Copy(io.Discard, body); err == nil {
			t.Errorf("an answer was kept for its client, all %d bytes", size)
		}
	}
	others()
}

func TestAClientThatStallsInItsBodyIsToldAndHoldsUpNobody(t *testing.T) {
	t.Parallel()
	g := faultImpatient(t, "")
	ann := g.As("acme", "ann", "write:documents")
	faultCapMemory(t, g, 80)
	var stalled []boundsConn
	for range 50 {
		for _, path := range []string{"/mcp", "/mcp/tools/notes", boundsUpload} {
			stalled = append(stalled, boundsBegin(t, g, ann, "POST "+path, boundsLength(1000)).send(`{"id":"half","text":"valve"}`))
		}
	}
	ann.Upload("notes", `[{"id":"whole","text":"valve"}]`)
	for _, conn := range stalled {
		conn.want(400, "invalid_request", "stopped arriving")
	}
	retrievalSearch(ann, "notes", "valve").found(t, "whole")
}
