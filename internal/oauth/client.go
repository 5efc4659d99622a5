package oauth

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/zitadel/oidc/v3/pkg/oidc"

	"github.com/ctxgate/ctxgate/internal/web"
)

const (
	maxRegistration = 2 << 10 // of the metadata that a client id holds
	maxClientName   = 100
)

var (
	grantTypes  = []oidc.GrantType{oidc.GrantTypeCode, oidc.GrantTypeRefreshToken}
	authMethods = []oidc.AuthMethod{oidc.AuthMethodNone, oidc.AuthMethodBasic, oidc.AuthMethodPost}
)

// metadata is what the gateway heeds of a client's metadata (RFC 7591).
type metadata struct {
	Name       string          `json:"client_name,omitempty"`
	Redirects  []string        `json:"redirect_uris"`
	AuthMethod oidc.AuthMethod `json:"token_endpoint_auth_method"`
}

// registration is sealed into a client's id, so that registering, which
// anyone may do, stores nothing.
type registration struct {
	metadata `json:",embed"`
	Secret   string `json:"client_secret,omitempty"`
}

// register serves dynamic client registration.
func (s *Server) register(w http.ResponseWriter, r *http.Request) error {
	var client registration
	body, err := web.ReadBody(r, maxBody, web.JSON)
	if err != nil || json.Unmarshal(body, &client.metadata) != nil {
		return &oidc.Error{ErrorType: "invalid_client_metadata", Description: fmt.Sprintf("send the client's metadata as a JSON object of at most %d bytes, with Content-Type: application/json", maxBody)}
	}
	if err := s.checkRegistration(&client.metadata); err != nil {
		return err
	}
	answer := struct {
		registration  `json:",embed"`
		ID            string           `json:"client_id"`
		Issued        int64            `json:"client_id_issued_at"`
		SecretExpires *int64           `json:"client_secret_expires_at,omitzero"`
		Grants        []oidc.GrantType `json:"grant_types"`
		Responses     []string         `json:"response_types"`
	}{Issued: time.Now().Unix(), Grants: grantTypes, Responses: []string{"code"}}
	if client.AuthMethod != oidc.AuthMethodNone {
		client.Secret, answer.SecretExpires = newSecret(), new(int64) // never
	}
	answer.registration, answer.ID = client, s.seal(sealedClient, s.issuer, client)
	writeJSON(w, http.StatusCreated, answer)
	return nil
}

func (s *Server) checkRegistration(client *metadata) error {
	if len(client.Redirects) == 0 {
		return &oidc.Error{ErrorType: "invalid_redirect_uri", Description: "list the client's redirect_uris"}
	}
	for _, redirect := range client.Redirects {
		if err := s.checkRedirect(redirect); err != nil {
			return &oidc.Error{ErrorType: "invalid_redirect_uri", Description: err.Error()}
		}
	}
	if len(strings.Join(client.Redirects, " ")) > maxRegistration {
		return &oidc.Error{ErrorType: "invalid_client_metadata", Description: fmt.Sprintf("redirect_uris is over the limit of %d bytes", maxRegistration)}
	}
	client.Name = displayName(client.Name)
	if !slices.Contains(authMethods, client.AuthMethod) { // RFC 7591 lets the server choose, and say so
		client.AuthMethod = oidc.AuthMethodNone
	}
	return nil
}

// displayName leaves out what could hide or reorder the words around a name.
func displayName(name string) string {
	return fmt.Sprintf("%.*s", maxClientName, strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, name)))
}

func (s *Server) checkRedirect(redirect string) error {
	address, secure := secureURL(redirect)
	if secure || address != nil && slices.Contains(s.config.RedirectSchemes, address.Scheme) && !strings.Contains(redirect, "#") {
		return nil
	}
	return errors.New("a redirect URI must be https, or http on localhost, with no fragment or user name; the operator can list an application's own scheme in redirect_schemes")
}

// takes reports whether the client has named a redirect URI. On loopback the
// port is free, since native clients pick theirs at run time (RFC 8252).
func (m *metadata) takes(redirect string) bool {
	return slices.ContainsFunc(m.Redirects, func(named string) bool { return withoutLoopbackPort(named) == withoutLoopbackPort(redirect) })
}

func withoutLoopbackPort(redirect string) string {
	address, err := url.Parse(redirect)
	if err != nil || address.Scheme != "http" || !web.IsLoopback(address) || address.Port() == "" {
		return redirect
	}
	return strings.Replace(redirect, address.Host, strings.TrimSuffix(address.Host, ":"+address.Port()), 1)
}

// client finds the client that asks for a user's consent.
func (s *Server) client(r *http.Request, id string) (*metadata, error) {
	if isDocumentURL(id) {
		return s.documents.get(r.Context(), id, s.siteOf(r))
	}
	var known registration
	if !s.open(sealedClient, s.issuer, id, &known) {
		return nil, oidc.ErrInvalidClient().WithDescription("this client is not registered here; remove the server from the application and add it again")
	}
	return &known.metadata, nil
}

var errClient = oidc.ErrInvalidClient().WithDescription("the client is not known or its secret is wrong; register again")

// verifyClient reads a client's form and gives its id, having checked the
// secret of one that has a secret. A public client's id proves nothing, so its
// document is not fetched again.
func (s *Server) verifyClient(r *http.Request) (string, error) {
	if err := readForm(r); err != nil {
		return "", err
	}
	id, secret, err := clientCredentials(r)
	if err != nil {
		return "", err
	}
	var known registration
	if !isDocumentURL(id) && id != pluginClient && !s.open(sealedClient, s.issuer, id, &known) ||
		subtle.ConstantTimeCompare([]byte(known.Secret), []byte(secret)) != 1 {
		return "", errClient
	}
	return id, nil
}

// clientCredentials come in the form, or URL-encoded as Basic ones (RFC 6749, 2.3.1).
func clientCredentials(r *http.Request) (id, secret string, err error) {
	id, secret, basic := r.BasicAuth()
	if !basic {
		return r.Form.Get("client_id"), r.Form.Get("client_secret"), require(r.Form, "client_id")
	} else if r.Form.Has("client_secret") {
		return "", "", oidc.ErrInvalidRequest().WithDescription("send the client's secret once: in the Authorization header or in the form")
	}
	id, badID := url.QueryUnescape(id)
	secret, badSecret := url.QueryUnescape(secret)
	if badID != nil || badSecret != nil {
		return "", "", errClient
	}
	return id, secret, nil
}
