package oauth

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
)

func TestACodeServesOnlyItsOwnRequestAndOnlyOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	code := r.authorize().LogIn().Param("code")
	other := r.register(`{"redirect_uris":["` + redirect + `"]}`).ClientID
	for _, wrong := range [][]string{
		{"code_verifier", verifier + "x"}, {"code_verifier", ""}, {"code_verifier", digest(verifier)},
		{"redirect_uri", "http://127.0.0.1/done"}, {"client_id", other}, {"client_id", pluginClient}, {"code", code[1:]},
	} {
		r.refused(r.exchange(code, wrong...), 400, "invalid_grant")
	}
	r.refused(r.exchange(code, "resource", "https://other.example/mcp"), 400, "invalid_target")
	r.refused(r.refresh(code), 400, "invalid_grant")

	tokens := r.granted(r.exchange(code))
	r.refused(r.exchange(code, "code_verifier", verifier+"x"), 400, "invalid_grant")
	equal(t, "works after a stranger's replay", r.works(tokens.Access), true)
	r.refused(r.exchange(code), 400, "invalid_grant")
	equal(t, "works after a replay", r.works(tokens.Access), false)
}

func TestACodeNeedsNoRedirectURI(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	form := encode([]string{"grant_type", "authorization_code", "client_id", r.clientID, "code", r.authorize().LogIn().Param("code")})
	r.refused(r.post(pathToken, form), 400, "invalid_grant")
	r.granted(r.post(pathToken, form+"&code_verifier="+verifier))
}

func TestAReusedRefreshTokenEndsTheLogin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first, bystander := r.logIn(), r.logIn()
	second := r.granted(r.refresh(first.Refresh))
	equal(t, "works", r.works(second.Access), true)
	r.refused(r.refresh(first.Refresh), 400, "invalid_grant")
	r.refused(r.refresh(second.Refresh), 400, "invalid_grant")
	equal(t, "works after the reuse", r.works(second.Access), false)
	r.granted(r.refresh(bystander.Refresh))
}

func TestOneOfManyRefreshesAtOnceWins(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tokens := r.logIn()
	var wins atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if r.refresh(tokens.Refresh).Access != "" {
				wins.Add(1)
			}
		})
	}
	all.Wait()
	equal(t, "wins", wins.Load(), 1)
}

func TestAProvidersOutageLeavesTheRefreshTokenGood(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tokens := r.logIn()
	for _, outage := range []struct {
		path   string
		status int
		body   string
	}{
		{mockoidc.TokenEndpoint, 503, "node db-3 draining"},
		{mockoidc.TokenEndpoint, 500, `{"error":"invalid_grant","error_description":"db-3"}`},
		{mockoidc.TokenEndpoint, 429, `{"error":"invalid_request"}`},
		{mockoidc.TokenEndpoint, 401, `{"error":"invalid_client","error_description":"db-3"}`},
		{mockoidc.UserinfoEndpoint, 503, "node db-3 draining"},
		{mockoidc.UserinfoEndpoint, 200, "null"},
	} {
		r.provider.Intercept(answerAt(outage.path, outage.status, outage.body))
		failed := r.refresh(tokens.Refresh)
		r.refused(failed, 503, "temporarily_unavailable")
		equal(t, "quotes the provider", strings.Contains(failed.body+r.log.String(), "db-3"), false)
		r.provider.Intercept(nil)
		tokens = r.granted(r.refresh(tokens.Refresh))
	}
}

func TestALoginEndsWithTheUsersStanding(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*rig){
		"revoked at the provider": func(r *rig) {
			r.provider.Intercept(answerAt(mockoidc.TokenEndpoint, 400, `{"error":"invalid_grant"}`))
		},
		"no longer allowed": func(r *rig) { r.provider.SetUser(ann("email", "ann@elsewhere.example")) },
		"another subject":   func(r *rig) { r.provider.SetUser(ann("sub", "bob")) },
		"a stricter rule":   func(r *rig) { r.config.Allow = "false"; r.restart() },
		"another realm":     func(r *rig) { r.config.Realm = "partner"; r.restart() },
		"its lifetime": func(r *rig) {
			r.exec(`UPDATE oauth_grants SET expires = 1`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			tokens := r.logIn()
			change(r)
			r.refused(r.refresh(tokens.Refresh), 400, "invalid_grant")
			equal(t, "works", r.works(tokens.Access), false)
		})
	}
}

func TestRevocationReachesOtherReplicas(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, pick := range []func(answer) string{func(a answer) string { return a.Access }, func(a answer) string { return a.Refresh }} {
		tokens := r.logIn()
		id, replica, seen := r.credential(tokens.Access).GrantID, r.server(), time.Now()
		r.check(replica.stands(t.Context(), id, seen))
		r.restart()
		r.refused(r.post(pathRevoke, encode([]string{"client_id", pluginClient, "token", pick(tokens)})), 400, "invalid_grant")
		for range 2 {
			equal(t, "status", r.post(pathRevoke, encode([]string{"client_id", r.clientID, "token", pick(tokens)})).status, 200)
		}
		r.refused(r.refresh(tokens.Refresh), 400, "invalid_grant")
		equal(t, "a second later", replica.stands(t.Context(), id, seen.Add(time.Second)), errNoGrant)
	}
}

func TestEveryStepSurvivesARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	consent := r.authorize()
	r.restart()
	fromProvider := consent.Allow().Follow()
	r.restart()
	code := fromProvider.Follow().Param("code")
	r.restart()
	tokens := r.granted(r.exchange(code))
	_, err := r.server().Keys.Rotate(t.Context())
	r.check(err)
	r.restart()
	equal(t, "works", r.works(tokens.Access), true)
	equal(t, "works when refreshed", r.works(r.granted(r.refresh(tokens.Refresh)).Access), true)
}

func TestOnlyThisEndpointsAccessTokensAuthenticate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tokens := r.logIn()
	s := r.server()
	sign := func(typ string, change func(*accessClaims)) string {
		own, _, err := s.verify(t.Context(), tokens.Access)
		r.check(err)
		change(&own)
		token, err := s.Keys.Sign(t.Context(), typ, own)
		r.check(err)
		return token
	}
	equal(t, "a copy works", r.works(sign(accessType, func(*accessClaims) {})), true)
	for name, token := range map[string]string{
		"another audience": sign(accessType, func(c *accessClaims) { c.Audience += "/other" }),
		"another issuer":   sign(accessType, func(c *accessClaims) { c.Issuer += "/other" }),
		"expired":          sign(accessType, func(c *accessClaims) { c.Expires = c.Issued }),
		"too long a life":  sign(accessType, func(c *accessClaims) { c.Expires += 3600 }),
		"another type":     sign("receipt+jwt", func(*accessClaims) {}),
		"a refresh token":  tokens.Refresh,
		"the provider's":   r.provider.Tokens()[0],
		"none":             "",
	} {
		_, err := s.Authenticate(bearer(token))
		equal(t, name, fault.Is(err, fault.Unauthenticated), true)
	}
}

func TestProviderTokensAreSealedAndRenewedWhenDue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.provider.AccessTTL = renewalMargin / 2
	tokens := r.logIn()
	r.provider.AccessTTL = time.Hour
	credential := r.credential(tokens.Access)
	got := make([]string, 8)
	var all sync.WaitGroup
	for i := range got {
		all.Go(func() { got[i], _ = r.server().ProviderToken(t.Context(), credential) })
	}
	all.Wait()
	issued := r.provider.Tokens()
	if len(issued) != 2 || !slices.Equal(slices.Compact(got), issued[1:]) {
		t.Fatalf("got %q of the %d that were issued, want the one renewal", got, len(issued))
	}

	visible := []byte(tokens.body + string(credential.AllClaims) + r.log.String())
	files, _ := filepath.Glob(filepath.Join(r.where.DataDir, "*"))
	for _, file := range files {
		content, err := os.ReadFile(file)
		r.check(err)
		visible = append(visible, content...)
	}
	for _, secret := range append(issued, r.provider.ClientSecret) {
		equal(t, "a secret is visible", bytes.Contains(visible, []byte(secret)), false)
	}
	_, err := r.server().ProviderToken(t.Context(), &identity.Credential{Subject: "ann"})
	equal(t, "a caller with no login here", fault.Is(err, fault.Unauthenticated), true)
}

func BenchmarkCachedToken(b *testing.B) {
	r := newRig(b)
	request := bearer(r.logIn().Access)
	for b.Loop() {
		if _, err := r.server().Authenticate(request); err != nil {
			b.Fatal(err)
		}
	}
}
