package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// Over HTTP/2, net/http would repeat a POST whose stream the server has reset.
func TestAPoolSpeaksHTTP1ToAServerThatOffersHTTP2(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	pool := NewPool()
	defer pool.CloseIdleConnections()
	// Clone settles the protocols first. Otherwise the test's own TLS configuration would turn HTTP/2 off.
	trust := pool.general.Clone().TLSClientConfig
	if trust == nil {
		trust = new(tls.Config)
	}
	trust.RootCAs, pool.general.TLSClientConfig = x509.NewCertPool(), trust
	trust.RootCAs.AddCert(server.Certificate())
	for transport, want := range map[http.RoundTripper]string{server.Client().Transport: "HTTP/2.0", pool: "HTTP/1.1"} {
		response, err := (&http.Client{Transport: transport}).Post(server.URL, "application/json", strings.NewReader(`{}`))
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.Proto != want {
			t.Errorf("%T spoke %s, want %s", transport, response.Proto, want)
		}
	}
}
