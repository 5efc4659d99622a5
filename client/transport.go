package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
)

type transport struct {
	gateway *url.URL
	base    http.RoundTripper
}

// NewTransport returns a transport that adds each request's [Context], if the
// request is for the gateway's URL, such as https://mcp.example.com/mcp, or a
// path below it. Other requests, redirected ones among them, pass unchanged.
// A nil base is [http.DefaultTransport].
func NewTransport(gateway string, base http.RoundTripper) (http.RoundTripper, error) {
	address, err := parseGateway(gateway)
	if err != nil {
		return nil, err
	}
	if base == nil {
		base = http.DefaultTransport
	}
	return &transport{address, base}, nil
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	current, found := r.Context().Value(taskKey{}).(task)
	if !found || !strings.HasPrefix(place(r.URL), place(t.gateway)) {
		return t.base.RoundTrip(r)
	}
	r = r.Clone(r.Context())
	if err := current.writeTo(r.Header); err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // as a RoundTripper must
		}
		return nil, fmt.Errorf("ctxgate: %w", err)
	}
	return t.base.RoundTrip(r)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func parseGateway(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || defaultPorts[address.Scheme] == "" {
		return nil, errors.New("ctxgate: give the gateway's whole URL, such as https://mcp.example.com/mcp")
	}
	return address, nil
}

// place spells a URL's origin and path in one way, which ends in a slash.
func place(u *url.URL) string {
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + port + strings.TrimSuffix(path.Clean("/"+u.EscapedPath()), "/") + "/"
}
