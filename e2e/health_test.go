package e2e

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// healthStart runs a gateway with these global options.
func healthStart(t *testing.T, options, block string, more ...harness.Option) *harness.Gateway {
	g := harness.Prepare(t, block, more...)
	harness.Check(t, g.WriteFile("Caddyfile", strings.Replace(g.Files["Caddyfile"], "{\n", "{\n"+options+"\n", 1)))
	harness.Check(t, g.Start())
	return g
}

func healthStop(t *testing.T, g *harness.Gateway) (wait func()) {
	var stopping sync.WaitGroup
	stopping.Go(func() {
		if err := g.Stop(); err != nil {
			t.Error(err)
		}
	})
	return stopping.Wait
}

func TestProbesNeedNoLoginAndMeetNoLimit(t *testing.T) {
	t.Parallel()
	for _, auth := range []string{harness.Open, harness.Tenants} {
		g := harness.Start(t, auth+"limit address {\nrate 1/h\n}")
		for range 20 {
			for _, path := range []string{"/mcp/healthz", "/mcp/readyz"} {
				g.With("Host", "10.1.2.3:8080").Get(path).Want(http.StatusOK, "").Body.Equal(t, `{"status":"ok"}`)
				g.Do(http.MethodHead, path, "").Want(http.StatusOK, "")
			}
		}
	}
}

func TestADrainingGatewayIsHealthyButNotReady(t *testing.T) {
	t.Parallel()
	g := healthStart(t, "shutdown_delay 1m", harness.Open)
	harness.Check(t, g.Reload("--force"))
	if strings.Contains(g.Logs(), "shutdown scheduled") {
		t.Error("a reload waited for the shutdown delay")
	}
	g.Get("/mcp/readyz").Want(http.StatusOK, "")
	defer healthStop(t, g)()
	defer g.Kill()
	g.AwaitLog("shutdown scheduled")
	g.Get("/mcp/readyz").Want(http.StatusServiceUnavailable, `{"error":"unavailable","message":"the gateway is shutting down"}`)
	g.Get("/mcp/healthz").Want(http.StatusOK, "")
	g.Post("/mcp/route", `{"query":"anything"}`).Want(http.StatusOK, `[]`)
}

func TestShutdownEndsStreamsFinishesCallsAndFlushesTheLedger(t *testing.T) {
	t.Parallel()
	gate := newRelayGate()
	service := harness.NewService(t, func(_ http.ResponseWriter, r *http.Request) { gate.wait(r.Context()) })
	g := harness.Start(t, harness.Open+"upstream slow http "+service.URL, harness.Skills(`[{name: slow, upstream: slow, path: /}]`))
	listener, listen := g.MCP(harness.Modern).Request("1", "subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)
	streams := []io.Reader{
		healthStream(t, g.MCP(harness.Legacy).Caller, http.MethodGet, ""), healthStream(t, listener, http.MethodPost, listen),
		healthStream(t, g.With("Accept", "text/event-stream"), http.MethodGet, ""),
	}
	var call sync.WaitGroup
	call.Go(func() {
		g.ContextID("last").Post("/mcp/tools/slow", `{}`).Want(http.StatusOK, `{"result":{"isError":null}}`)
	})
	<-gate.entered
	stopped := healthStop(t, g)
	for _, stream := range streams {
		if _, err := io.ReadAll(stream); err != nil {
			t.Errorf("a stream did not end in good order: %v", err)
		}
	}
	close(gate.release)
	call.Wait()
	stopped()
	harness.Contains(t, g.Logs(), "grace period initiated", `"duration":25`, "shutdown complete")
	out, err := g.Run("trace", "last")
	harness.Check(t, err)
	harness.Contains(t, out, "slow")
}

func healthStream(t *testing.T, c harness.Caller, method, body string) io.Reader {
	t.Helper()
	response, err := c.Open(t.Context(), method, "/mcp", body)
	harness.Check(t, err)
	t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		t.Fatalf("the stream was refused with %s", response.Status)
	}
	return response.Body
}

func TestACallThatNeverEndsDoesNotHoldUpShutdown(t *testing.T) {
	t.Parallel()
	gate := newRelayGate()
	service := harness.NewService(t, func(_ http.ResponseWriter, r *http.Request) { gate.wait(r.Context()) })
	g := healthStart(t, "grace_period 200ms", harness.Open+"upstream slow http "+service.URL, harness.Skills(`[{name: slow, upstream: slow, path: /}]`))
	go func() {
		if response, err := g.Open(t.Context(), http.MethodPost, "/mcp/tools/slow", `{}`); err == nil {
			response.Body.Close()
		}
	}()
	<-gate.entered
	harness.Check(t, g.Stop())
	harness.Contains(t, g.Logs(), "shutdown complete")
}
