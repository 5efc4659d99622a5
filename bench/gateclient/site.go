package gateclient

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/testissuer"
)

const (
	issuer, audience = "https://login.test", "https://gateway.test/mcp"

	login = "auth jwt {\nissuer " + issuer + "\naudience " + audience + "\njwks jwks.json\n}\n" +
		"context tenant_id claim org_id\ncontext user_id claim sub\n"
)

// Trusting prepares a gateway that trusts every caller, with these directives
// and this skills.yaml. The caller starts and closes it.
func Trusting(directives, skills string) (*process.Process, error) {
	return prepare("auth none\n"+directives, map[string]string{"skills.yaml": skills})
}

func prepare(directives string, files map[string]string) (*process.Process, error) {
	if files["skills.yaml"] != "" {
		directives += "\nskills skills.yaml"
	}
	files["Caddyfile"] = process.Caddyfile("ctxgate {\ndata_dir data\n" + directives + "\n}")
	return process.New(process.Options{Files: files})
}

// Site is a process whose callers have tokens.
type Site struct {
	*process.Process
	issuer *testissuer.Issuer
}

// Guarded is Trusting with the default set-up: JWT, claim binding and the ledger.
func Guarded(directives, skills string) (Site, error) {
	signer := testissuer.New(issuer, audience)
	p, err := prepare(login+directives, map[string]string{"skills.yaml": skills, "jwks.json": string(signer.JWKS())})
	return Site{p, signer}, err
}

// Baseline prepares Caddy's reverse_proxy, from the same binary.
func Baseline(upstream string) (Site, error) {
	p, err := process.New(process.Options{Files: map[string]string{"Caddyfile": process.Caddyfile("reverse_proxy " + upstream)}})
	return Site{p, testissuer.New(issuer, audience)}, err
}

// Caller sends requests to paths below /mcp.
type Caller struct {
	Client *http.Client
	Header http.Header
	url    string
}

// As is a user of a tenant.
func (s Site) As(tenant, subject string, scopes ...string) Caller {
	token := s.issuer.Token(testissuer.Claims{"org_id": tenant, "sub": subject, "scope": strings.Join(scopes, " ")})
	return Caller{http.DefaultClient, http.Header{
		"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}, s.URL + "/mcp"}
}

// Open sends a POST or, without a body, a GET.
func (c Caller) Open(path, body string) (*http.Response, error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.Header
	return c.Client.Do(request)
}

// Fetch is Open for a whole answer, which must be a success that holds the text.
func (c Caller) Fetch(path, body, holds string) ([]byte, error) {
	response, err := c.Open(path, body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode >= http.StatusMultipleChoices || !bytes.Contains(answer, []byte(holds))) {
		err = fmt.Errorf("/mcp%s answered %d, and should hold %s: %.500s", path, response.StatusCode, holds, answer)
	}
	return answer, err
}

// SaveProfile writes one of the admin endpoint's profiles, such as heap?gc=1, to a file.
func SaveProfile(p *process.Process, profile, file string) error {
	answer, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/debug/pprof/%s", p.AdminPort, profile))
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}
