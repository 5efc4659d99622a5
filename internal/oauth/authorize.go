package oauth

import (
	"cmp"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/zitadel/oidc/v3/pkg/oidc"

	"github.com/ctxgate/ctxgate/internal/web"
)

const maxState = 4 << 10

// request is what a client asks the user for.
type request struct {
	ClientID   string   `json:"client_id"`
	ClientName string   `json:"client_name,omitempty"`
	Scopes     []string `json:"scopes,omitempty"`
	Redirect   string   `json:"redirect,omitempty"`
	State      string   `json:"state,omitempty"`
	Challenge  string   `json:"challenge,omitempty"`
	// Plugin is the id of the pluginLogin that waits, in place of a redirect.
	Plugin string `json:"plugin,omitempty"`
}

// authorize shows the consent page. It always does: the provider knows only
// the gateway, and would pass a user who is logged in straight through to
// whichever client had sent them.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) error {
	client, err := s.client(r, r.Form.Get("client_id"))
	if err != nil {
		return err
	}
	asked := request{
		ClientID: r.Form.Get("client_id"), ClientName: client.Name, Scopes: s.wanted(r.Form.Get("scope")),
		Redirect: r.Form.Get("redirect_uri"), State: r.Form.Get("state"), Challenge: r.Form.Get("code_challenge"),
	}
	if asked.Redirect == "" && len(client.Redirects) == 1 { // OAuth 2.1 lets such a client leave it out
		asked.Redirect = client.Redirects[0]
	}
	if err := s.checkRedirect(asked.Redirect); err != nil {
		return oidc.ErrInvalidRequest().WithDescription("%s", err)
	} else if !client.takes(asked.Redirect) {
		return oidc.ErrInvalidRequest().WithDescription("the redirect_uri is not one that this client has registered")
	} else if len(asked.State) > maxState {
		return oidc.ErrInvalidRequest().WithDescription("the state is over the limit of %d bytes", maxState)
	}
	if err := s.checkAuthorization(r.Form); err != nil {
		return s.refuseUntrusted(w, r, asked, err)
	}
	page := view{
		Client: cmp.Or(client.Name, "An unnamed application"), Scopes: asked.Scopes,
		Redirect: asked.Redirect, RedirectHost: hostOf(asked.Redirect), Form: s.issueForm(w, r, asked),
	}
	if isDocumentURL(asked.ClientID) {
		page.Publisher = hostOf(asked.ClientID)
	}
	address, _ := url.Parse(asked.Redirect) // checked above
	page.Local = address.Scheme != "https" || web.IsLoopback(address)
	s.render(w, http.StatusOK, "consent", page)
	return nil
}

func (s *Server) checkAuthorization(form url.Values) error {
	switch {
	case form.Get("response_type") != string(oidc.ResponseTypeCode):
		return &oidc.Error{ErrorType: "unsupported_response_type", Description: "response_type must be code"}
	case form.Get("code_challenge_method") != string(oidc.CodeChallengeMethodS256) || !isDigest(form.Get("code_challenge")):
		return oidc.ErrInvalidRequest().WithDescription("PKCE is required: send a code_challenge with the code_challenge_method S256")
	case form.Has("request") || form.Has("request_uri"):
		return oidc.ErrRequestNotSupported().WithDescription("send the parameters in the query")
	case form.Get("prompt") == oidc.PromptNone:
		return oidc.ErrInteractionRequired().WithDescription("the user must consent to every login")
	}
	return s.checkResources(form["resource"])
}

// checkResources refuses to name any audience but the gateway (RFC 8707).
// Clients from before resource indicators name none.
func (s *Server) checkResources(resources []string) error {
	if slices.ContainsFunc(resources, func(resource string) bool {
		address, ok := secureURL(resource)
		return !ok || address.RawQuery != "" || originOf(address)+strings.TrimSuffix(address.Path, "/") != strings.TrimSuffix(s.resource, "/")
	}) {
		return oidc.ErrInvalidTarget().WithDescription("the only resource here is %s", s.resource)
	}
	return nil
}

// consent takes the user's answer.
func (s *Server) consent(w http.ResponseWriter, r *http.Request) error {
	asked, err := s.openForm(r)
	if err != nil {
		return err
	} else if asked.Plugin != "" { // it needs its code
		return errNoFlow
	} else if r.Form.Get("decision") != "allow" {
		return s.refuseUntrusted(w, r, asked, errDeclined)
	}
	return s.toProvider(w, r, asked)
}

var errDeclined = oidc.ErrAccessDenied().WithDescription("the login was cancelled")

// refuseUntrusted refuses a client that the user has not consented to. Anyone
// can register any address, so the browser is sent on only to loopback, and is
// otherwise offered a link (RFC 9700, 4.11.2).
func (s *Server) refuseUntrusted(w http.ResponseWriter, r *http.Request, asked request, cause error) error {
	refusal, status := s.refusal(r.Context(), cause)
	address, err := s.answerURL(asked, errorParams(refusal))
	if err != nil {
		return err
	} else if _, secure := secureURL(asked.Redirect); secure && web.IsLoopback(address) {
		http.Redirect(w, r, address.String(), http.StatusSeeOther)
		return nil
	}
	// checkRedirect has passed the scheme, which may be an application's own.
	s.render(w, status, "refusal", view{Message: refusal.Description, Back: template.URL(address.String()), RedirectHost: hostOf(asked.Redirect)})
	return nil
}

func errorParams(refusal *oidc.Error) url.Values {
	return url.Values{"error": {string(refusal.ErrorType)}, "error_description": {refusal.Description}}
}

// refuse tells a client that the user has consented to why it gets no code.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, asked request, cause error) error {
	refusal, status := s.refusal(r.Context(), cause)
	if asked.Plugin == "" {
		return s.redirect(w, r, asked, errorParams(refusal))
	}
	if err := s.settle(r.Context(), asked.Plugin, "", refusal.Description); err != nil {
		return err
	}
	s.render(w, status, "refusal", view{Message: refusal.Description})
	return nil
}

func (s *Server) redirect(w http.ResponseWriter, r *http.Request, asked request, answer url.Values) error {
	address, err := s.answerURL(asked, answer)
	if err == nil {
		http.Redirect(w, r, address.String(), http.StatusSeeOther)
	}
	return err
}

// answerURL answers under the gateway's own issuer, never the provider's (RFC 9207).
func (s *Server) answerURL(asked request, answer url.Values) (*url.URL, error) {
	address, err := url.Parse(asked.Redirect)
	if err != nil {
		return nil, err
	}
	if answer.Set("iss", s.issuer); asked.State != "" {
		answer.Set("state", asked.State)
	}
	address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+answer.Encode(), "&")
	return address, nil
}
