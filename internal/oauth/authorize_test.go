package oauth

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/ctxgate/ctxgate/internal/oauth/oauthtest"
)

func TestLoginGivesTheGatewaysOwnToken(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.provider.SetUser(ann("roles", []string{"analyst"}, "scp", "admin", "scope", "admin"))
	back := r.authorize().LogIn()
	equal(t, "state", back.Param("state"), "s & t")
	equal(t, "iss", back.Param("iss"), r.url)
	tokens := r.granted(r.exchange(back.Param("code"), "resource", r.url+"/mcp/"))
	equal(t, "Cache-Control", tokens.header.Get("Cache-Control"), "no-store")
	c := r.credential(tokens.Access)
	equal(t, "credential", fmt.Sprintf("%s %s %s %s %s", c.Subject, c.Scopes, c.Roles, c.Claims["org"], c.Fields["tenant_id"]), `ann [orders] [analyst] "acme" "acme"`)
	equal(t, "rules see the groups", strings.Contains(string(c.AllClaims), `"groups":["staff"]`), true)
	equal(t, "flows left", r.rows("oauth_flows"), 0)
}

func TestConsentComesBeforeTheProviderAndBeforeAnyRow(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.logIn() // an earlier consent counts for nothing
	r.clientID = r.register(`{"client_name":"<script>\u202eNotes","redirect_uris":["https://аpp.example/x"]}`).ClientID
	page := r.authorize("redirect_uri", "https://аpp.example/x")
	for _, part := range []string{"&lt;script&gt;Notes", "<code>orders</code>", "xn--pp-6kc.example"} {
		equal(t, "page has "+part, strings.Contains(page.Body, part), true)
	}
	equal(t, "framing", strings.Contains(page.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'"), true)
	equal(t, "rows", r.rows("oauth_flows"), 0)
	for _, cookie := range []string{page.Header.Get("Set-Cookie"), page.Allow().Header.Get("Set-Cookie")} {
		equal(t, cookie, strings.HasPrefix(cookie, "__Host-") && strings.HasSuffix(cookie, "HttpOnly; Secure; SameSite=Lax"), true)
	}
	equal(t, "cancelling", r.linkBack(page.Allow("decision", "deny")).Query().Get("error"), "access_denied")
}

func TestALoginStaysInItsOwnBrowser(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := oauthtest.NewBrowser(t)
	consent, second := r.authorize(), r.authorize()
	r.stopped(consent.In(other).Allow())
	r.stopped(consent.Allow("form", "forged"))

	fromProvider, secondFromProvider := consent.Allow().Follow(), second.Allow().Follow()
	r.stopped(fromProvider.In(other).Follow())
	r.stopped(r.browser.Open(r.url + "/auth/callback?state=wrong&code=" + fromProvider.Param("code")))
	r.granted(r.exchange(fromProvider.Follow().Param("code")))
	r.stopped(fromProvider.Follow())
	r.granted(r.exchange(secondFromProvider.Follow().Param("code")))
}

func TestRedirectsMatchExactlyButForALoopbackPort(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const native = "http://127.0.0.1:49731/done"
	back := r.authorize("redirect_uri", native).LogIn()
	equal(t, "host", back.Location.Host, "127.0.0.1:49731")
	r.granted(r.exchange(back.Param("code"), "redirect_uri", native))
	for _, wrong := range []string{
		"", "http://127.0.0.1:49731/other", "http://localhost:49731/done", "http://127.0.0.1:1@app.example/done", "http://127.0.0.1:49731/done?x",
		"https://app.example:8443/done", redirect + "/", redirect + "#x", "http://app.example/done", "https://app.example.evil.example/done",
	} {
		r.stopped(r.authorize("redirect_uri", wrong))
	}
	r.stopped(r.authorize("client_id", "unknown"))
	r.stopped(r.authorize("client_id", pluginClient))
}

func TestBadRequestsGoBackToTheClient(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, c := range [][3]string{
		{"code_challenge", "", "invalid_request"},
		{"code_challenge_method", "plain", "invalid_request"},
		{"code_challenge_method", "", "invalid_request"},
		{"response_type", "token", "unsupported_response_type"},
		{"resource", "https://other.example/mcp", "invalid_target"},
		{"resource", r.url + "/mcp#x", "invalid_target"},
		{"prompt", "none", "interaction_required"},
	} {
		linked, redirected := r.linkBack(r.authorize(c[0], c[1])), r.authorize(c[0], c[1], "redirect_uri", "http://127.0.0.1/done").Location
		for _, back := range []url.Values{linked.Query(), redirected.Query()} {
			equal(t, c[0]+"="+c[1], back.Get("error")+" "+back.Get("iss")+" "+back.Get("state"), c[2]+" "+r.url+" s & t")
		}
	}
}

// linkBack wants a refusal that leads to the client only by a link.
func (r *rig) linkBack(page *oauthtest.Page) *url.URL {
	r.Helper()
	r.stopped(page)
	_, rest, _ := strings.Cut(page.Body, `<a href="`)
	link, _, _ := strings.Cut(rest, `"`)
	address, err := url.Parse(html.UnescapeString(link))
	r.check(err)
	return address
}

func TestOnlyLoopbackIsRedirectedToWithoutConsent(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *Config) { c.RedirectSchemes = []string{"editor"} })
	for _, address := range []string{"https://elsewhere.invalid/x", "https://localhost.invalid/x", "editor://localhost/x"} {
		r.clientID = r.register(`{"redirect_uris":["` + address + `"]}`).ClientID
		for _, page := range []*oauthtest.Page{r.authorize("redirect_uri", address, "prompt", "none"), r.authorize("redirect_uri", address).Allow("decision", "deny")} {
			link, _, _ := strings.Cut(r.linkBack(page).String(), "?error=")
			equal(t, "link", link, address)
		}
	}
}

func TestOnlyAllowedUsersLogIn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for name, user := range map[string]oauthtest.Claims{
		"a stranger":          ann("email", "eve@elsewhere.example"),
		"an unverified email": ann("email_verified", false),
		"one said in text":    ann("email_verified", "false"),
		"no email":            {"sub": "ann", "org": "acme"},
		"no tenant":           ann("org", nil),
	} {
		r.provider.SetUser(user)
		equal(t, name, r.authorize().LogIn().Param("error"), "access_denied")
	}
	equal(t, "grants", r.rows("oauth_grants"), 0)
}

func TestScopesNeedBothTheRequestAndTheOperatorsGrant(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	equal(t, "asking alone", r.logIn("scope", "admin context:assert write:skills orders").Scope, "orders")
	r.provider.SetUser(ann("groups", []string{"staff", "ops"}))
	equal(t, "asking for nothing", r.logIn("scope", "openid offline_access").Scope, "orders")
	equal(t, "widening at a refresh", r.granted(r.refresh(r.logIn().Refresh, "scope", "admin orders")).Scope, "orders")
	equal(t, "a backend's tenant", len(r.credential(r.logIn("scope", "context:assert").Access).Fields), 0)

	both := r.logIn("scope", "admin orders")
	equal(t, "asking and granted", both.Scope, "admin orders")
	narrow := r.granted(r.refresh(both.Refresh, "scope", "orders"))
	equal(t, "narrowed", fmt.Sprint(r.credential(narrow.Access).Scopes), "[orders]")
	r.provider.SetUser(ann("groups", []string{"ops"}))
	equal(t, "after leaving a group", r.granted(r.refresh(narrow.Refresh)).Scope, "admin")
}

func TestAUserOfSeveralTenantsPicksOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.provider.SetUser(ann("org", []string{"globex", "acme"}))
	picker := r.authorize().LogIn()
	r.stopped(picker.Allow("tenant", "initech"))
	r.stopped(picker.Allow())
	r.stopped(picker.In(oauthtest.NewBrowser(t)).Allow("tenant", "acme"))
	tokens := r.granted(r.exchange(picker.Allow("tenant", "globex").Param("code")))
	r.stopped(picker.Allow("tenant", "acme"))

	tokens = r.granted(r.refresh(tokens.Refresh))
	equal(t, "tenant", string(r.credential(tokens.Access).Fields["tenant_id"]), `"globex"`)
	r.provider.SetUser(ann())
	r.refused(r.refresh(tokens.Refresh), 400, "invalid_grant")
}

func TestAProviderThatMisbehavesLogsNobodyIn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for name, user := range map[string]oauthtest.Claims{
		"nonce": ann("nonce", "other"), "audience": ann("aud", "other"), "issuer": ann("iss", "https://other.example"), "expiry": ann("exp", 1),
	} {
		r.provider.SetUser(user)
		equal(t, name, r.authorize().LogIn().Param("error"), "temporarily_unavailable")
	}
	r.provider.SetUser(ann())
	mixedUp := r.authorize().Allow().Follow().Location.String() + "&iss=https://other.example"
	equal(t, "iss of the callback", r.browser.Open(mixedUp).Param("error"), "temporarily_unavailable")
	r.provider.Intercept(answerAt(mockoidc.UserinfoEndpoint, 200, `{"sub":"bob","email":"bob@example.com"}`))
	equal(t, "another's user info", r.authorize().LogIn().Param("error"), "temporarily_unavailable")
	equal(t, "grants", r.rows("oauth_grants"), 0)
}

func TestTheProviderMayBeDownAtFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.provider.Intercept(answerAt(mockoidc.DiscoveryEndpoint, 503, "down"))
	equal(t, "error", r.authorize().Allow().Param("error"), "temporarily_unavailable")
	r.provider.Intercept(nil)
	r.logIn()
}

func answerAt(path string, status int, body string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
		return r.URL.Path == path
	}
}

func TestOnlyAClientWithOneRedirectURIMayLeaveItOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stopped(r.authorize("redirect_uri", ""))
	r.clientID = r.register(`{"redirect_uris":["` + redirect + `"]}`).ClientID
	back := r.authorize("redirect_uri", "").LogIn()
	equal(t, "sent to its address", strings.HasPrefix(back.Location.String(), redirect+"?"), true)
	r.granted(r.exchange(back.Param("code"), "redirect_uri", ""))
}
