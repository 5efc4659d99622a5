//go:build install

package install

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// driverTags select the cgo driver. The tests build with these alone, or with
// no flags, since any other set would compile every dependency once more.
const driverTags = "-tags=sqlite_fts5,sqlite_math_functions"

const (
	cgoDriver  = "github.com/mattn/go-sqlite3"
	pureDriver = "github.com/ncruces/go-sqlite3"
)

// newTools is an MCP server whose tool takes a tenant.
func newTools(t *testing.T) *harness.Upstream {
	tools := harness.NewUpstream(t, harness.Modern)
	tools.Echo("find", `{"type":"object","properties":{"tenant_id":{"type":"string"}}}`)
	return tools
}

// mainJob is what every installation must do for a caller of the tenant acme.
func mainJob(acme harness.Caller) {
	acme.MCP(harness.Modern).Tool("find", `{}`).Want(200, `{"result":{"structuredContent":{"tenant_id":"acme"}}}`)
	acme.Post("/mcp/tools/find", `{}`).Want(200, `{"context_provenance":{"mode":"strict","fields":{"tenant_id":{"value":"acme"}}}}`)
	acme.Post("/mcp/tools/find", `{"context":{"tenant_id":"globex"}}`).Want(403, `{"error":"context_forbidden"}`)
	upload(acme)
	search(acme)
}

func upload(acme harness.Caller) {
	acme.Upload("library", `[{"id":"1","title":"Desk lamp"},{"id":"2","title":"Office chair"}]`)
}

// search finds what upload stored, with the skill of packaging/skills.yaml.
func search(acme harness.Caller) {
	acme.Post("/mcp/tools/search_documents", `{"query":"lamp"}`).Want(200, `{"results":[{"id":"1"}],"total_matched":1}`)
}

// keyFor is the command that makes a tenant's API key.
func keyFor(tenant string) []string {
	return []string{"keys", "create", "--owner", "me", "--tenant", tenant, "--scopes", "read:skills,invoke:*,write:documents"}
}

// command is a program that runs in dir, with these variables beside the test's own.
func command(dir string, env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	return cmd
}

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaints)
	}
	return strings.TrimSpace(string(out))
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return output(t, exec.Command(program, args...))
}

// refused runs a command that must fail, and say these things.
func refused(t *testing.T, cmd *exec.Cmd, parts ...string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if harness.Contains(t, string(out), parts...); err == nil {
		t.Errorf("%s succeeded", cmd)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(content)
}
