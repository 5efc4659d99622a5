package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jws"
)

const (
	tokenType     = "ctxgate-context+jwt"
	tokenIssuer   = "ctxgate"
	tokenLifetime = time.Minute
	// clockSkew is how far the gateway's clock may be from this one.
	clockSkew = 30 * time.Second
)

// ErrInvalidToken says that a request has no token that the gateway made for
// this service. Any other error from Verify means that it could not be checked.
var ErrInvalidToken = errors.New("the request has no valid context token")

func invalid(reason string) error { return fmt.Errorf("%w: %s", ErrInvalidToken, reason) }

// Claims are what the gateway vouches for in one request.
type Claims struct {
	// Tenant is empty if the call had none. Where there are several realms, a
	// tenant or a subject is unique only within its Realm.
	Tenant  string `json:"tenant_id"`
	Subject string `json:"sub"`
	Realm   string `json:"realm"`
	// ContextID names the caller's task.
	ContextID string `json:"context_id"`
	// Skill is the service's own name for what is called, if anything is.
	Skill string `json:"skill"`
	// Context is the JSON object of the resolved fields.
	Context jsontext.Value `json:"context"`
	// TokenID is unique to the token.
	TokenID string `json:"jti"`
}

// DecodeContext reads the resolved fields into a struct or map. Names must
// match exactly, and fields that a struct lacks are passed over.
func (c *Claims) DecodeContext(into any) error {
	if len(c.Context) == 0 {
		return nil
	}
	return json.Unmarshal(c.Context, into)
}

// VerifierOptions say whose tokens a service takes.
type VerifierOptions struct {
	// Gateway is the gateway's URL, such as https://mcp.example.com/mcp. The keys
	// are loaded from jwks.json below it.
	Gateway string
	// Audience is the credential's `audience`, or else the upstream's URL as the
	// gateway's configuration has it, without a query.
	Audience string
	// Header is the credential's `header`, if it has one.
	Header string
	// AllowHTTP lets Gateway be plain HTTP on a host other than loopback. Whoever
	// can change traffic on that network can then forge tokens.
	AllowHTTP bool
	// Transport loads the keys. If nil, [http.DefaultTransport] does.
	Transport http.RoundTripper
}

// Verifier checks context tokens. It is safe for concurrent use, and has
// nothing to close.
type Verifier struct {
	audience, header string
	keys             *keys
}

// NewVerifier makes no request, so a service can start before its gateway.
func NewVerifier(options VerifierOptions) (*Verifier, error) {
	gateway, err := parseGateway(options.Gateway)
	switch {
	case err != nil:
		return nil, err
	case gateway.Scheme == "http" && !isLoopback(gateway.Hostname()) && !options.AllowHTTP:
		return nil, errors.New("ctxgate: keys that come over plain HTTP can be replaced on the way; use https://, or set AllowHTTP")
	case options.Audience == "":
		return nil, errors.New("ctxgate: give the Audience, so that tokens for other services are refused")
	}
	return &Verifier{
		audience: options.Audience,
		header:   http.CanonicalHeaderKey(cmp.Or(options.Header, "X-MCP-Context-Token")),
		keys:     newKeys(gateway.JoinPath("jwks.json").String(), options.Transport),
	}, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Verify checks the token in a request's headers. Its errors never quote it.
func (v *Verifier) Verify(ctx context.Context, header http.Header) (*Claims, error) {
	sent := header.Values(v.header)
	if len(sent) != 1 {
		return nil, invalid("it must come through the gateway, with one " + v.header + " header")
	}
	payload, err := v.signedPayload(ctx, []byte(strings.TrimPrefix(sent[0], "Bearer ")))
	if err != nil {
		return nil, err
	}
	var token struct {
		Claims   `json:",embed"`
		Issuer   string `json:"iss"`
		Audience string `json:"aud"`
		Expires  int64  `json:"exp"`
	}
	err = json.Unmarshal(payload, &token)
	switch left := time.Until(time.Unix(token.Expires, 0)); {
	case err != nil || token.Issuer != tokenIssuer:
		return nil, invalid("its claims are not a gateway's")
	case token.Audience != v.audience:
		return nil, invalid(fmt.Sprintf("it is for the audience %q", token.Audience))
	case left < -clockSkew:
		return nil, invalid("it has expired, or the clocks differ")
	case left > tokenLifetime+clockSkew:
		return nil, invalid("it is not valid yet, or the clocks differ")
	}
	return &token.Claims, nil
}

func (v *Verifier) signedPayload(ctx context.Context, token []byte) ([]byte, error) {
	message, err := jws.Parse(token, jws.WithCompact())
	if err != nil {
		return nil, invalid("it is not a signed JWT") // the parser's error may quote the token
	}
	header := message.Signatures()[0].ProtectedHeaders()
	if typ, _ := header.Type(); typ != tokenType { // the same keys sign receipts and access tokens
		return nil, invalid("its type is not " + tokenType)
	}
	id, _ := header.KeyID()
	key, err := v.keys.find(ctx, id)
	if err != nil {
		return nil, err
	}
	payload, err := jws.Verify(token, jws.WithCompact(), jws.WithKey(jwa.ES256(), key), jws.WithCritValidation(true))
	if err != nil {
		return nil, invalid("its signature is wrong")
	}
	return payload, nil
}
