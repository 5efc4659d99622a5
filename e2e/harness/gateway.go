// Package harness runs the built gateway for end-to-end tests, with callers
// before it and a recording upstream behind it.
//
//	up := harness.NewUpstream(t, harness.Modern)
//	up.Echo("find", `{"type":"object","properties":{"tenant_id":{"type":"string"}}}`)
//	g := harness.Start(t, harness.Tenants+"upstream shop mcp "+up.URL, harness.Skills(yaml))
//	ann := g.As("acme", "ann")
//	ann.Post("/mcp/tools/find", `{}`).Want(200, `{"context_provenance":{"mode":"strict"}}`)
//	ann.MCP(harness.Legacy).Tool("find", `{}`).Want(200, `{"result":{"structuredContent":{"tenant_id":"acme"}}}`)
package harness

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/testdb"
	"github.com/ctxgate/ctxgate/internal/testissuer"
)

// The iss and aud of a Gateway's tokens.
const (
	Issuer   = "https://login.test"
	Audience = "https://gateway.test/mcp"
)

// Beginnings of a ctxgate block.
const (
	// Open trusts every caller.
	Open = "auth none\n"
	// JWT accepts the tokens of Gateway.Issuer.
	JWT = "auth jwt {\nissuer " + Issuer + "\naudience " + Audience + "\njwks jwks.json\n}\n"
	// Tenants takes the tenant and the user from the tokens of Gateway.As.
	Tenants = JWT + "context tenant_id claim org_id\ncontext user_id claim sub\n"
)

// Claims are a token's claims.
type Claims = testissuer.Claims

// Gateway is a run of the binary that ends with the test. As a Caller it has no token.
type Gateway struct {
	*process.Process
	Caller
	Issuer *testissuer.Issuer

	// Postgres is the URL of its store, and empty on SQLite.
	Postgres string

	setup setup
}

type setup struct {
	process.Options
	site, block string
	sqlite      bool
	postgres    string
}

// Option adjusts a run.
type Option func(*setup)

// File puts a file beside the Caddyfile. One named Caddyfile replaces it.
func File(name, content string) Option { return func(s *setup) { s.Files[name] = content } }

// Skills writes skills.yaml and names it in the block.
func Skills(yaml string) Option {
	return func(s *setup) { s.Files["skills.yaml"], s.block = yaml, "\nskills skills.yaml" }
}

// Site adds directives to the site, beside the ctxgate block.
func Site(directives string) Option { return func(s *setup) { s.site += directives + "\n" } }

// Env adds NAME=VALUE pairs to the environment.
func Env(pairs ...string) Option { return func(s *setup) { s.Env = append(s.Env, pairs...) } }

// Args replaces `run --config Caddyfile`. In them {$PORT} stands for the port.
func Args(args ...string) Option { return func(s *setup) { s.Args = args } }

// SQLite keeps the gateway off PostgreSQL, for a test of its files.
func SQLite() Option { return func(s *setup) { s.sqlite = true } }

// Postgres names the gateway's store.
func Postgres(url string) Option { return func(s *setup) { s.postgres = url } }

// Start runs a gateway with this body of a ctxgate block. Its data_dir is "data".
// If CTXGATE_TEST_POSTGRES is set, its store is a fresh schema on that server.
func Start(t testing.TB, block string, options ...Option) *Gateway {
	t.Helper()
	g := Prepare(t, block, options...)
	Check(t, g.Start())
	return g
}

// Prepare writes a gateway's files without starting it, for tests of commands.
func Prepare(t testing.TB, block string, options ...Option) *Gateway {
	t.Helper()
	dependOnSources()
	g := &Gateway{Issuer: testissuer.New(Issuer, Audience)}
	g.setup.Files = map[string]string{"jwks.json": string(g.Issuer.JWKS())}
	for _, option := range options {
		option(&g.setup)
	}
	if g.setup.Files["Caddyfile"] == "" {
		if !g.setup.sqlite && g.setup.postgres == "" && g.setup.Args == nil && !strings.Contains(block, "store postgres") {
			g.setup.postgres = testdb.Location(t).Postgres
		}
		g.setup.Files["Caddyfile"] = g.setup.caddyfile(block)
	}
	g.prepare(t)
	return g
}

// Replica starts one more replica of g, with g's present Caddyfile and the files
// that it began with, but with ports and a data_dir of its own.
func (g *Gateway) Replica(options ...Option) *Gateway {
	g.t.Helper()
	replica := g.PrepareReplica(options...)
	Check(g.t, replica.Start())
	return replica
}

// PrepareReplica is Replica without the start. Of the options, File and Env apply.
func (g *Gateway) PrepareReplica(options ...Option) *Gateway {
	g.t.Helper()
	caddyfile, err := os.ReadFile(filepath.Join(g.Dir, "Caddyfile"))
	Check(g.t, err)
	if !strings.Contains(string(caddyfile), "store postgres") {
		g.t.Fatalf("replicas need PostgreSQL: set %s", testdb.Variable)
	}
	replica := &Gateway{Issuer: g.Issuer, setup: g.setup}
	replica.setup.Files, replica.setup.Env = maps.Clone(g.setup.Files), slices.Clone(g.setup.Env)
	replica.setup.Files["Caddyfile"] = string(caddyfile)
	for _, option := range options {
		option(&replica.setup)
	}
	replica.prepare(g.t)
	return replica
}

func (g *Gateway) prepare(t testing.TB) {
	t.Helper()
	var err error
	g.Postgres = g.setup.postgres
	g.Process, err = process.New(g.setup.Options)
	Check(t, err)
	g.Caller = NewCaller(t, g.URL)
	t.Cleanup(func() {
		g.client.CloseIdleConnections()
		if err := g.Stop(); err != nil {
			t.Error(err)
		}
		logs := g.Logs()
		if strings.Contains(logs, "DATA RACE") || strings.Contains(logs, "panic: ") || strings.Contains(logs, "panic serving") {
			t.Errorf("the gateway raced or panicked:\n%s", logs)
		} else if t.Failed() {
			t.Logf("the end of the gateway's log:\n%s", logs[max(0, len(logs)-2000):])
		}
		Check(t, g.Close())
	})
}

func (s *setup) caddyfile(block string) string {
	if !strings.Contains(block, "data_dir ") {
		block += "\ndata_dir data"
	}
	if s.postgres != "" {
		block += "\nstore postgres " + s.postgres
	}
	return process.Caddyfile(s.site + "ctxgate {\n" + block + s.block + "\n}")
}

// started matches what `run` and `sidecar` print last as they start.
var started = regexp.MustCompile(`serving initial configuration|MCP is served at`)

// Start runs the gateway and waits until it has opened its data, which may be
// after it listens. It may follow Stop or Kill.
func (g *Gateway) Start() error {
	g.t.Helper()
	earlier := len(g.Logs())
	if err := g.Process.Start(); err != nil {
		return err
	}
	Eventually(g.t, "the gateway to start", func() bool { return started.MatchString(g.Logs()[earlier:]) })
	return nil
}

// Restart stops the gateway and starts it again.
func (g *Gateway) Restart() error {
	if err := g.Stop(); err != nil {
		return err
	}
	return g.Start()
}

// As is a caller whose token has these org_id, sub and scope claims.
func (g *Gateway) As(tenant, user string, scopes ...string) Caller {
	return g.AsClaims(Claims{"org_id": tenant, "sub": user, "scope": strings.Join(scopes, " ")})
}

// AsClaims is a caller whose token has these claims.
func (g *Gateway) AsClaims(claims Claims) Caller { return g.Bearer(g.Issuer.Token(claims)) }

// Run runs a command of the binary in the gateway's folder, and returns all
// that it printed. The error is an *exec.ExitError if it failed.
func (g *Gateway) Run(args ...string) (string, error) {
	out, err := g.Command(args...).CombinedOutput()
	return string(out), err
}

// AwaitLog waits for a line of the log that holds all the parts, and returns it.
func (g *Gateway) AwaitLog(parts ...string) (found string) {
	g.t.Helper()
	Eventually(g.t, "a log line with "+strings.Join(parts, ", "), func() bool {
		for found = range strings.Lines(g.Logs()) {
			if missing(found, parts) == nil {
				return true
			}
		}
		return false
	})
	return found
}

// Path is a path in the repository.
func Path(t testing.TB, parts ...string) string {
	t.Helper()
	dependOnSources()
	root, err := process.Root()
	Check(t, err)
	return filepath.Join(append([]string{root}, parts...)...)
}

// dependOnSources reads the module's folders, so that `go test` does not reuse
// a result after a change to code that only the binary holds.
var dependOnSources = sync.OnceFunc(func() {
	root, _ := process.Root() // building reports the error
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return err
	})
})

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition that gives no signal of its own.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// AwaitAnswer repeats a request until it is answered with the status, and returns that answer.
func AwaitAnswer(t testing.TB, status int, request func() Reply) (reply Reply) {
	t.Helper()
	Eventually(t, "the status "+strconv.Itoa(status), func() bool { reply = request(); return reply.Status == status })
	return reply
}

// Contains fails the test unless the text holds all the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	if absent := missing(text, parts); absent != nil {
		t.Errorf("%q is missing from:\n%s", absent, text)
	}
}

func missing(text string, parts []string) (absent []string) {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			absent = append(absent, part)
		}
	}
	return absent
}
