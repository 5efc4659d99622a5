//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// reloadFollow keeps a stream open, as a client does: whenever the gateway ends
// it in good order, it opens the next.
func reloadFollow(ctx context.Context, t *testing.T, c harness.Caller, method, path, body string) func() {
	c = c.AcrossReloads().With("Connection", "close")
	return func() {
		stream, err := c.Open(ctx, method, path, body)
		if err == nil {
			defer stream.Body.Close()
			if _, err = io.Copy(io.Discard, stream.Body); stream.StatusCode != http.StatusOK {
				err = fmt.Errorf("status %d", stream.StatusCode)
			}
		}
		if err != nil && ctx.Err() == nil {
			t.Errorf("the stream of %s %s: %v", method, path, err)
		}
	}
}

func TestAReloadClosesAConnectionThatWasNeverUsed(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Open)
	spare, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
	harness.Check(t, err)
	defer spare.Close()
	harness.Check(t, g.Reconfigure(harness.Open+"max_body 1000"))
	harness.Check(t, spare.SetReadDeadline(time.Now().Add(4*time.Second))) // net/http itself would wait five
	if _, err := spare.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestManyReloadsUnderLoadFailNoCallAndLeakNothing(t *testing.T) {
	t.Parallel()
	_, _, legacyURL := upstreamDepot(t, harness.Legacy)
	_, _, modernURL := upstreamDepot(t, harness.Modern)
	// Every reload changes the gateway, and every other one its upstreams, whose sessions and processes are then replaced.
	block := func(round int) string {
		changing := fmt.Sprintf("max_answer %d", 1_000_000+round/2)
		return harness.Tenants + fmt.Sprintf("max_body %d\n", 1_000_000+round) +
			upstreamBlock("child stdio "+upstreamCommand(t), "prefix child_", changing) +
			upstreamBlock("old mcp "+legacyURL, "prefix old_", changing) + upstreamBlock("new mcp "+modernURL, "prefix new_", changing)
	}
	g := harness.Start(t, block(0), harness.Skills(killSkills))
	ann := g.As("acme", "ann", "write:documents")
	ann.Upload("notes", `[{"id":"d1","text":"kept"}]`)
	legacy, modern := ann.MCP(harness.Legacy), ann.MCP(harness.Modern)
	listener, listen := modern.Request("1", "subscriptions/listen", `{"notifications":{"toolsListChanged":true,"resourceSubscriptions":["old_depot://acme/stock/nails"]}}`)
	echo := func(s harness.Session, tool string) func() {
		s.Caller = s.AcrossReloads()
		return func() { s.Tool(tool, `{"say":"hi"}`).Want(200, upstreamText("acme:hi")) }
	}

	var calls atomic.Int64
	reloadUnderLoad := func(first, last int) {
		load, stop := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		defer clients.Wait()
		defer stop()
		searcher, writer := ann.AcrossReloads(), ann.AcrossReloads()
		work := []func(){
			echo(legacy, "child_echo"), echo(modern, "child_echo"), echo(modern, "old_echo"), echo(legacy, "new_echo"),
			func() { retrievalSearch(searcher, "notes", "kept").found(t, "d1") },
			func() { writer.Upload("notes", `[{"id":"d2","text":"rewritten"}]`) },
			reloadFollow(load, t, legacy.Caller, "GET", "/mcp", ""),
			reloadFollow(load, t, listener, "POST", "/mcp", listen),
			reloadFollow(load, t, ann.With("Accept", "text/event-stream"), "GET", "/mcp/sse", ""),
		}
		for _, next := range work {
			clients.Go(func() {
				for ; load.Err() == nil && !t.Failed(); calls.Add(1) {
					next()
				}
			})
		}
		for round := first; round <= last && !t.Failed(); round++ {
			before := calls.Load()
			harness.Eventually(t, "calls", func() bool { return calls.Load() > before+20 || t.Failed() })
			harness.Check(t, g.Reconfigure(block(round)))
		}
	}
	// Pools fill under load, so what they hold is no leak. A last reload with new upstreams empties them.
	settle := func(round int) {
		harness.Check(t, g.Reconfigure(block(round)))
		for _, tool := range []string{"child_echo", "old_echo", "new_echo"} {
			echo(ann.With("Connection", "close").MCP(harness.Modern), tool)()
		}
	}

	reloadUnderLoad(1, 1)
	settle(2)
	var before faultUsage
	harness.Eventually(t, "the gateway's process and the caller's", func() bool { before = faultUsageOf(t, g); return before.Children == 2 })
	reloadUnderLoad(3, 2+*faultRounds)
	settle(4 + *faultRounds)
	t.Logf("%d calls and streams over %d reloads", calls.Load(), *faultRounds)
	faultAwaitUsage(t, g, before.plus(4))
}
