package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ctxgate/ctxgate/internal/web"
)

const (
	loadTimeout     = 5 * time.Second
	maxDocumentSize = 1 << 20
)

// remoteKeys loads a key set from its URL, or else from where the issuer says it is.
type remoteKeys struct{ issuer, url string }

func newRemoteKeys(config JWTConfig) (remoteKeys, error) {
	remote := remoteKeys{issuer: config.Issuer, url: config.JWKS}
	address, ok := httpURL(cmp.Or(config.JWKS, config.Issuer))
	if !ok && config.JWKS == "" {
		return remote, fmt.Errorf("keys cannot be discovered from issuer %q, which is not an http(s) URL: add jwks with a URL or file", config.Issuer)
	} else if !ok {
		return remote, errors.New("jwks must be an http(s) URL or a file's path")
	}
	if ip, err := netip.ParseAddr(address.Hostname()); err == nil && address.Scheme == "http" {
		return remote, checkPrivate(ip)
	}
	return remote, nil
}

func httpURL(text string) (*url.URL, bool) {
	address, err := url.Parse(text)
	return address, err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

func (r remoteKeys) load() (document []byte, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	if r.url == "" {
		if r.url, err = r.discover(ctx); err != nil {
			return nil, fmt.Errorf("discover the keys: %w", err)
		}
	}
	return get(ctx, r.url)
}

// discover reads jwks_uri from the issuer's metadata. OpenID Connect puts the
// well-known part after the issuer's path, and RFC 8414 before it.
func (r remoteKeys) discover(ctx context.Context) (string, error) {
	issuer, _ := httpURL(r.issuer)
	origin, path := issuer.Scheme+"://"+issuer.Host, strings.TrimSuffix(issuer.EscapedPath(), "/")
	var failures []error
	for _, place := range slices.Compact([]string{
		path + "/.well-known/openid-configuration",
		"/.well-known/openid-configuration" + path,
		"/.well-known/oauth-authorization-server" + path,
	}) {
		found, err := r.keysURL(ctx, origin+place)
		if err == nil {
			return found, nil
		}
		failures = append(failures, err)
	}
	return "", errors.Join(failures...)
}

func (r remoteKeys) keysURL(ctx context.Context, metadataURL string) (string, error) {
	document, err := get(ctx, metadataURL)
	if err != nil {
		return "", err
	}
	var metadata struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	if err := json.Unmarshal(document, &metadata); err != nil || metadata.Keys == "" {
		return "", fmt.Errorf("%s is not issuer metadata with a jwks_uri", metadataURL)
	}
	if metadata.Issuer != r.issuer {
		return "", fmt.Errorf("%s names the issuer %q, but the configuration has %q: they must be the same", metadataURL, metadata.Issuer, r.issuer)
	}
	return metadata.Keys, nil
}

func get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	// A key set's URL may hold a password or an API key, which no error should quote.
	public := request.URL.Scheme + "://" + request.URL.Host + request.URL.Path
	response, err := keyClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("GET %s: %w", public, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: status %d", public, response.StatusCode)
	}
	document, err := web.ReadAtMost(response.Body, response.ContentLength, maxDocumentSize)
	if err != nil {
		return nil, fmt.Errorf("GET %s, up to %d bytes: %w", public, maxDocumentSize, err)
	}
	return document, nil
}

var keyClient = &http.Client{Transport: IssuerTransport}
