package oauth

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/oauth/oauthtest"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/rule"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/signing"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

const (
	verifier = "a-verifier-of-at-least-forty-three-characters"
	redirect = "https://app.example/done"
)

func ann(changes ...any) oauthtest.Claims {
	user := oauthtest.Claims{"sub": "ann", "email": "ann@example.com", "email_verified": true, "org": "acme", "groups": []string{"staff"}}
	for i := 0; i < len(changes); i += 2 {
		user[changes[i].(string)] = changes[i+1]
	}
	return user
}

// rig is a proxy between a provider and one registered client.
type rig struct {
	testing.TB
	provider *oauthtest.Provider
	browser  *oauthtest.Browser
	client   *http.Client // not the default one, whose connections any server's Close cuts
	config   Config
	url      string
	where    db.Location
	clientID string
	current  atomic.Pointer[Server]
	log      lockedBuffer
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(line []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(line)
}

func newRig(t testing.TB, changes ...func(*Config)) *rig {
	r := &rig{TB: t, provider: oauthtest.NewProvider(t, ann()), browser: oauthtest.NewBrowser(t), where: testdb.Location(t)}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { r.server().ServeHTTP(w, request) }))
	t.Cleanup(front.Close)
	r.client = front.Client()
	r.url, r.config = front.URL, Config{
		PublicURL: front.URL, Issuer: r.provider.Issuer(), ClientID: r.provider.ClientID, ClientSecret: r.provider.ClientSecret,
		Allow:  `claims.email.endsWith("@example.com")`,
		Grants: map[string]rule.Rule{"orders": `"staff" in claims.groups`, "admin": `"ops" in claims.groups`, "context:assert": `"ops" in claims.groups`},
	}
	for _, change := range changes {
		change(&r.config)
	}
	r.restart()
	r.clientID = r.register(`{"client_name":"Notes","redirect_uris":["` + redirect + `","http://127.0.0.1/done"]}`).ClientID
	return r
}

func (r *rig) server() *Server { return r.current.Load() }

// restart puts a new proxy on the same database, as a restart or another replica does.
func (r *rig) restart() {
	database := testdb.Open(r, r.where)
	key, err := database.SealKey(r.Context())
	r.check(err)
	s, err := New(r.config, Options{
		Endpoint: "/mcp", Claims: []string{"org"}, Origins: []string{"null", "https://page.example"},
		Tenants: func(claims map[string]jsontext.Value) (tenants []string) {
			org := rawjson.Raw(claims["org"])
			for _, item := range append(org.Items(), org) {
				if item.Text() != "" {
					tenants = append(tenants, item.Text())
				}
			}
			return tenants
		},
		DB: database, Sealer: seal.New(key), Keys: signing.New(database), Log: slog.New(slog.NewTextHandler(&r.log, nil)),
	})
	r.check(err)
	r.current.Store(s)
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// answer is any JSON answer of the proxy's.
type answer struct {
	status int
	header http.Header
	body   string

	Error      string `json:"error"`
	Access     string `json:"access_token"`
	Refresh    string `json:"refresh_token"`
	Scope      string `json:"scope"`
	ClientID   string `json:"client_id"`
	Secret     string `json:"client_secret"`
	DeviceCode string `json:"device_code"`
	UserCode   string `json:"user_code"`
	Link       string `json:"verification_uri"`
}

func (r *rig) send(method, address, body string, headers ...string) (a answer) {
	r.Helper()
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	r.check(err)
	request.Header.Set("Content-Type", formType)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := r.client.Do(request)
	r.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.check(err)
	_ = json.Unmarshal(text, &a) // some answers have no body
	a.status, a.header, a.body = response.StatusCode, response.Header, string(text)
	return a
}

func (r *rig) post(path, body string, headers ...string) answer {
	r.Helper()
	return r.send(http.MethodPost, r.server().base+path, body, headers...)
}

func (r *rig) register(metadata string) answer {
	return r.post(pathRegister, metadata, "Content-Type", "application/json")
}

// encode takes pairs of name and value. A later pair replaces an earlier one.
func encode(pairs []string, changes ...string) string {
	form := url.Values{}
	for pairs = append(pairs, changes...); len(pairs) > 0; pairs = pairs[2:] {
		form.Set(pairs[0], pairs[1])
	}
	return form.Encode()
}

func (r *rig) authorize(changes ...string) *oauthtest.Page {
	r.Helper()
	return r.browser.Open(r.server().base + pathAuthorize + "?" + encode([]string{
		"response_type", "code", "client_id", r.clientID, "redirect_uri", redirect, "state", "s & t",
		"code_challenge", digest(verifier), "code_challenge_method", "S256", "resource", r.url + "/mcp",
	}, changes...))
}

func (r *rig) exchange(code string, changes ...string) answer {
	r.Helper()
	return r.post(pathToken, encode([]string{"grant_type", "authorization_code", "client_id", r.clientID, "code", code, "code_verifier", verifier, "redirect_uri", redirect}, changes...))
}

func (r *rig) refresh(token string, changes ...string) answer {
	r.Helper()
	return r.post(pathToken, encode([]string{"grant_type", "refresh_token", "client_id", r.clientID, "refresh_token", token}, changes...))
}

func (r *rig) logIn(changes ...string) answer {
	r.Helper()
	back := r.authorize(changes...).LogIn()
	if back.Param("code") == "" {
		r.Fatalf("no code: %d %s\n%s", back.Status, back.Location, r.log.String())
	}
	return r.granted(r.exchange(back.Param("code")))
}

func (r *rig) granted(a answer) answer {
	r.Helper()
	if a.status != http.StatusOK || a.Access == "" || a.Refresh == "" {
		r.Fatalf("no tokens: %d %s\n%s", a.status, a.body, r.log.String())
	}
	return a
}

func (r *rig) refused(a answer, status int, code string) {
	r.Helper()
	if a.status != status || a.Error != code || a.Access != "" {
		r.Errorf("got %d %s, want %d %s", a.status, a.body, status, code)
	}
}

// stopped wants a page that leads nowhere.
func (r *rig) stopped(page *oauthtest.Page) {
	r.Helper()
	if page.Status/100 != 4 || page.Location != nil || strings.Contains(page.Body, "<form") {
		r.Errorf("got %d to %s, want a refusal:\n%s", page.Status, page.Location, page.Body)
	}
}

func bearer(token string) *http.Request {
	request := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	request.Header.Set("Authorization", "Bearer "+token)
	return request
}

func (r *rig) credential(token string) *identity.Credential {
	r.Helper()
	credential, err := r.server().Authenticate(bearer(token))
	r.check(err)
	return credential
}

func (r *rig) works(token string) bool {
	_, err := r.server().Authenticate(bearer(token))
	return err == nil
}

func (r *rig) rows(table string) (count int) {
	r.check(r.server().DB.Read(r.Context()).QueryRow(`SELECT COUNT(*) FROM ` + table).Scan(&count))
	return count
}

func (r *rig) exec(statement string, args ...any) {
	r.Helper()
	r.check(r.server().DB.Write(r.Context(), bulkLock, func(tx *db.Tx) error {
		_, err := tx.Exec(statement, args...)
		return err
	}))
}
