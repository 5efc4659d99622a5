package oauth

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/net/idna"
	"golang.org/x/time/rate"

	"github.com/ctxgate/ctxgate/internal/web"
)

const (
	maxDocument      = 16 << 10
	maxDocuments     = 1000
	maxRedirects     = 3
	documentTimeout  = 5 * time.Second
	documentLifetime = 5 * time.Minute
	fetchesPerSecond = 20
)

// documents fetches client ID metadata documents. Strangers choose their URLs.
type documents struct {
	transport *http.Transport
	cache     *otter.Cache[string, *metadata]
	fetches   *rate.Limiter
}

func newDocuments() *documents {
	return &documents{
		// No proxy: the address check must see the real destination.
		transport: &http.Transport{DialContext: (&net.Dialer{Control: dialPublic}).DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxDocument},
		cache:     otter.Must(&otter.Options[string, *metadata]{MaximumSize: maxDocuments, ExpiryCalculator: otter.ExpiryWriting[string, *metadata](documentLifetime)}),
		fetches:   rate.NewLimiter(fetchesPerSecond, 5*fetchesPerSecond),
	}
}

// isDocumentURL reports whether a client id is the address of its metadata.
func isDocumentURL(id string) bool {
	address, ok := secureURL(id)
	return ok && address.Scheme == "https" && len(id) <= maxRegistration && len(address.Path) > 1 &&
		!slices.ContainsFunc(strings.Split(address.Path, "/"), func(segment string) bool { return segment == "." || segment == ".." })
}

func (d *documents) get(ctx context.Context, id string, from *site) (*metadata, error) {
	if known, ok := d.cache.GetIfPresent(id); ok {
		return known, nil
	} else if !from.fetches.Allow() || !d.fetches.Allow() { // a site past its share spends nothing of the others'
		return nil, errBusy
	}
	var document struct {
		metadata `json:",embed"`
		ID       string `json:"client_id"`
	}
	header, err := d.fetch(ctx, id, &document)
	switch {
	case err != nil: // the cause would tell a stranger about our network
		return nil, oidc.ErrInvalidClient().WithDescription("the client's metadata document could not be read: it must be JSON of at most %d bytes at a public https address", maxDocument).WithParent(err)
	case document.ID != id || displayName(document.Name) == "" || len(document.Redirects) == 0:
		return nil, oidc.ErrInvalidClient().WithDescription("the client's metadata document must hold its own URL as client_id, a client_name and redirect_uris")
	case document.AuthMethod != "" && document.AuthMethod != oidc.AuthMethodNone:
		return nil, oidc.ErrInvalidClient().WithDescription("the client's metadata document must have the token_endpoint_auth_method none")
	}
	document.Name = displayName(document.Name)
	if control := header.Get("Cache-Control"); !strings.Contains(control, "no-store") && !strings.Contains(control, "no-cache") {
		d.cache.Set(id, &document.metadata)
	}
	return &document.metadata, nil
}

// fetch follows no redirect: the host that the user is shown must be the one
// that vouches for the document.
func (d *documents) fetch(ctx context.Context, address string, into any) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", web.JSON)
	response, err := d.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return response.Header, decodeAnswer(response, maxDocument, into)
}

// hostOf is what the user is shown of a URL, to judge it by.
func hostOf(text string) string {
	address, err := url.Parse(text)
	if err != nil {
		return ""
	}
	host, _ := idna.Punycode.ToASCII(address.Host) // look-alike letters show as xn--
	if address.Scheme != "https" && address.Scheme != "http" {
		return address.Scheme + "://" + host
	}
	return host
}
