package oauth

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/time/rate"

	"github.com/ctxgate/ctxgate/internal/rule"
)

func TestMetadataFollowsThePathAndNeverTheHost(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"", "/teams/red/login"} {
		r := newRig(t, func(c *Config) { c.Path = path })
		metadata, err := oauthex.GetAuthServerMeta(t.Context(), r.url+wellKnown+path, r.url+path, nil)
		r.check(err)
		equal(t, "token endpoint", metadata.TokenEndpoint, r.server().base+"/token")
		equal(t, "serves /auth/token", r.server().Serves("/auth/token"), path == "")
		equal(t, "serves more", r.server().Serves("/auth/other") || r.server().Serves("/auth"), false)
		r.granted(r.refresh(r.logIn().Refresh))

		answer := httptest.NewRecorder()
		r.server().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "https://forged.example"+wellKnown+path, nil))
		equal(t, answer.Body.String(), answer.Code == 200 && !strings.Contains(answer.Body.String(), "forged"), true)
	}
}

func TestConfigurationMistakesAreNamed(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"needs `allow`":            func(c *Config) { c.Allow = "" },
		"allow: the rule is empty": func(c *Config) { c.Allow = " " },
		"allow: ":                  func(c *Config) { c.Allow = "claims.x ==" },
		"reads only claims":        func(c *Config) { c.Allow = "arguments.x == 1" },
		"grant admin: ":            func(c *Config) { c.Grants = map[string]rule.Rule{"admin": ""} },
		"cannot be granted":        func(c *Config) { c.Grants = map[string]rule.Rule{"a admin": "true"} },
		"client_secret":            func(c *Config) { c.ClientSecret = "" },
		"not both":                 func(c *Config) { c.TokenURL = c.Issuer },
		"provider's issuer":        func(c *Config) { c.Issuer = "" },
		"issuer must be":           func(c *Config) { c.Issuer = "http://login.example" },
		"needs public_url":         func(c *Config) { c.PublicURL = "" },
		"with no path":             func(c *Config) { c.PublicURL += "/mcp" },
		"localhost only":           func(c *Config) { c.PublicURL = "http://mcp.example" },
		"like /auth":               func(c *Config) { c.Path = "/auth/" },
		"sets the parameter":       func(c *Config) { c.Params = map[string]string{"state": "x"} },
		"application's own":        func(c *Config) { c.RedirectSchemes = []string{"javascript"} },
		"at most 24h":              func(c *Config) { c.TokenSeconds = 1e6 },
	} {
		config := Config{PublicURL: "https://mcp.example", Issuer: "https://login.example", ClientID: "id", ClientSecret: "secret", Allow: "true"}
		change(&config)
		if _, err := New(config, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	form := encode([]string{"grant_type", "refresh_token", "client_id", r.clientID, "refresh_token", r.logIn().Refresh})
	r.refused(r.send(http.MethodGet, r.url+"/auth/token?"+form, ""), 405, "invalid_request")
	r.refused(r.post(pathToken+"?"+form, ""), 400, "invalid_request")
	r.refused(r.post(pathToken, form+"&client_id=other"), 400, "invalid_request")
	r.refused(r.post(pathToken, form+"&x="+strings.Repeat("x", maxBody)), 413, "invalid_request")
	for _, grant := range []string{"password", "client_credentials", "urn:ietf:params:oauth:grant-type:device_code", "urn:ietf:params:oauth:grant-type:token-exchange"} {
		equal(t, grant, r.post(pathToken, "client_id=plugin&grant_type="+grant).status, 400)
	}
	r.stopped(r.browser.Open(r.url + "/auth/start?login=%00"))
	r.granted(r.post(pathToken, form+"&resource=&scope="))
}

func (r *rig) startFrom(address string) int {
	request, answer := httptest.NewRequest(http.MethodPost, "/auth/start", nil), httptest.NewRecorder()
	request.RemoteAddr, request.Header["Origin"] = address, []string{"null"}
	r.server().ServeHTTP(answer, request)
	return answer.Code
}

// crowd stores logins under way, each from a machine of its own, spread evenly over sites.
func (r *rig) crowd(name string, logins, sites int) {
	r.exec(`WITH RECURSIVE n(i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO oauth_flows SELECT $2 || i, $2 || (i % $3), $2 || i, $4 + i, '' FROM n`, logins, name, sites, time.Now().Add(time.Hour).UnixMilli())
}

func TestASitesLoginsUnderWayAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.crowd("2001:db8:", maxPendingPerSite-1, 1)
	r.exec(`UPDATE oauth_flows SET site = '2001:db8::'`)
	equal(t, "its last", r.startFrom("[2001:db8:0:1::1]:1"), 200)
	equal(t, "from another /64 in it", r.startFrom("[2001:db8:0:ffff::1]:1"), 429)
	equal(t, "another site", r.startFrom("[2001:db8:1::1]:1"), 200)
}

func TestTheLargestSiteGivesWayWhenLoginsFillTheTable(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	oldest := r.authorize().Allow()
	r.crowd("large", 1000, 1)
	r.crowd("small", maxPending-1001, 100)
	r.logIn()
	equal(t, "left of the largest", r.rows("oauth_flows WHERE site = 'large0'"), 900)
	equal(t, "left of the others", r.rows("oauth_flows"), maxPending-100)
	r.granted(r.exchange(oldest.Follow().Follow().Param("code")))
}

func TestTheLogNamesNoUser(t *testing.T) {
	t.Parallel()
	const subject = "patient-4711"
	r := newRig(t)
	r.provider.SetUser(ann("sub", subject))
	tokens := r.logIn()
	id := r.credential(tokens.Access).GrantID
	r.config.Allow = `{"bob": true}[claims.sub]` // CEL's own error quotes the key
	r.restart()
	r.refused(r.refresh(tokens.Refresh), 400, "invalid_grant")
	r.browser.Open(r.authorize().Allow().Follow().Location.String() + "&error=server_error&error_description=" + subject)
	log := r.log.String()
	equal(t, "lines with the login's id in\n"+log, strings.Count(log, "login="+id), 3)
	equal(t, "the subject is in\n"+log, strings.Contains(log, subject), false)
}

// Not parallel: it watches a global.
func TestNothingGoesToTheGlobalLog(t *testing.T) {
	var global lockedBuffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&global, &slog.HandlerOptions{Level: slog.LevelDebug})))
	r := newRig(t)
	r.refused(r.refresh("unknown"), 400, "invalid_grant")
	r.refused(r.post(pathRevoke, "client_id=plugin"), 400, "invalid_request")
	equal(t, "log", global.String(), "")
}

func TestOneSourceCannotCrowdOutAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	start := r.startFrom
	r.server().limiters.Set("192.0.2.1", rate.NewLimiter(0, 1))
	equal(t, "within the rate", start("192.0.2.1:1"), 200)
	equal(t, "past the rate", start("[::ffff:192.0.2.1]:2"), 429)

	r.server().limiters.Set("2001:db8::", rate.NewLimiter(rate.Inf, 0))
	var all sync.WaitGroup
	for i := range maxPendingPerSource + 10 {
		all.Go(func() { start(fmt.Sprintf("[2001:db8::%x]:1", i)) })
	}
	all.Wait()
	equal(t, "rows", r.rows("oauth_flows"), 1+maxPendingPerSource)
	equal(t, "past the rows", start("[2001:db8::1]:1"), 429)
	equal(t, "another source", start("192.0.2.2:1"), 200)

	r.exec(`UPDATE oauth_flows SET expires = 1`)
	equal(t, "once they have expired", start("[2001:db8::1]:1"), 200)
	equal(t, "rows after the sweep", r.rows("oauth_flows"), 1)
}

func TestAUsersGrantsAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	anns := r.logIn()
	var all sync.WaitGroup
	for range maxGrantsPerUser + 5 {
		all.Go(func() {
			equal(t, "error", r.server().addGrant(t.Context(), &grant{ID: newSecret(), Subject: "bob"}), nil)
		})
	}
	all.Wait()
	equal(t, "grants", r.rows("oauth_grants"), 1+maxGrantsPerUser)
	r.granted(r.refresh(anns.Refresh))
}
