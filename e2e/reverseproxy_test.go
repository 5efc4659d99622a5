package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/depot"
	"github.com/ctxgate/ctxgate/e2e/harness"
)

func TestReverseProxyBalancesAPoolAndChecksItsHealth(t *testing.T) {
	t.Parallel()
	var sick atomic.Bool
	serve := upstreamHandler(depot.New())
	member := func(sick *atomic.Bool) *harness.Service {
		return harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
			if sick.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else if r.URL.Path != "/health" {
				serve(w, r)
			}
		})
	}
	frail, sound := member(&sick), member(new(atomic.Bool))
	g := harness.Start(t, harness.Tenants+upstreamBlock("depot mcp http://localhost/modern",
		"reverse_proxy "+frail.URL+" "+sound.URL+" {\nlb_policy round_robin\nhealth_uri /health\nhealth_interval 100ms\n}"))
	s := g.As("acme", "ann").MCP(harness.Modern)
	callMany := func() {
		for range 10 {
			s.Tool("echo", `{}`).Want(200, upstreamText("acme:"))
		}
	}
	callMany()
	if len(upstreamSent(frail, "tools/call")) == 0 || len(upstreamSent(sound, "tools/call")) == 0 {
		t.Fatal("one member got every call")
	}
	harness.Marshal(upstreamSent(sound, "tools/call")[0].Header).Want(t, `{"Authorization":null}`)
	sick.Store(true)
	harness.Eventually(t, "two turns without the sick member", func() bool {
		return s.Tool("echo", `{}`).Refusal()+s.Tool("echo", `{}`).Refusal() == "" && strings.Contains(g.Logs(), "status code out of tolerances")
	})
	callMany()
}

func TestReverseProxyCarriesEveryTransport(t *testing.T) {
	t.Parallel()
	_, service, _ := upstreamDepot(t, harness.Legacy)
	heads := map[string]string{
		"legacy": "mcp http://localhost/legacy", "modern": "mcp http://localhost/modern",
		"sse": "sse http://localhost/sse", "ws": "websocket ws://localhost/ws",
	}
	block := harness.Tenants
	for name, head := range heads {
		block += upstreamBlock(name+" "+head, "prefix "+name+"_", "header X-Api-Key s3cret", "reverse_proxy "+service.URL)
	}
	g := harness.Start(t, block)
	pinRun(t, g, "", true, "legacy echo", "modern echo", "sse echo", "ws echo")
	for range 2 {
		client := g.As("acme", "ann").SDK(harness.Modern, upstreamAnswering("yes"))
		for name := range heads {
			upstreamCalls(t, client, name+"_confirm", "acme:yes for acme")
		}
		harness.Check(t, g.Reload("--force"))
	}
	for _, request := range service.Requests() {
		harness.Marshal(request.Header).Want(t, `{"X-Api-Key":["s3cret"]}`)
	}
}

func TestReverseProxyLogsNoCredential(t *testing.T) {
	t.Parallel()
	cut := harness.NewService(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
	})
	g := harness.Start(t, harness.Open+upstreamBlock("api http http://api/?key=s3cret", "header X-Api-Key s3cret", "reverse_proxy "+cut.URL),
		harness.Skills("- {name: fetch, path: /}"))
	g.MCP(harness.Modern).Tool("fetch", `{}`).Refusal().Want(t, `{"error":"upstream_failed"}`)
	if line := g.AwaitLog("aborting with incomplete response"); strings.Contains(line, "s3cret") {
		t.Errorf("the log has the credential: %s", line)
	}
	if sent := cut.Last(); sent.URL.RawQuery != "key=s3cret" || sent.Header.Get("X-Api-Key") != "s3cret" {
		t.Errorf("the service got %+v", sent)
	}
}

func TestReverseProxyPresentsAClientCertificate(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte(strings.Join(r.TLS.PeerCertificates[0].Subject.Organization, "")))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey) // the gateway borrows the server's pair
	harness.Check(t, err)
	proxy := func(options string) string {
		return "reverse_proxy " + server.URL + " {\ntransport http {\ntls_trust_pool file cert.pem\n" + options + "\n}\n}"
	}
	g := harness.Start(t, harness.Open+upstreamBlock("with http "+server.URL, proxy("tls_client_auth cert.pem key.pem"))+
		upstreamBlock("without http "+server.URL, proxy("")),
		harness.File("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
		harness.File("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
		harness.Skills("- {name: known, upstream: with, path: /}\n- {name: stranger, upstream: without, path: /}"))
	s := g.MCP(harness.Modern)
	s.Tool("known", `{}`).Want(200, upstreamText(server.Certificate().Subject.Organization[0]))
	s.Tool("stranger", `{}`).Refusal().Want(t, `{"error":"upstream_failed"}`)
}
