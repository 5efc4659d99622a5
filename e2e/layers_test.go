package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// layerRules say which packages may not import which, as patterns of whole
// paths. The module's own packages begin with a slash.
var layerRules = []struct {
	packages, but  string
	banned, except string
	indirectly     bool
	reason         string
}{
	{packages: `/policy`, banned: `/.*`, except: `/internal/rawjson`, indirectly: true, reason: "the policy stands alone"},
	{packages: `/policy|/provenance`, banned: `os(/.*)?|net|net/http|database/sql|log(/.*)?`, reason: "they do no I/O"},
	{packages: `/ftsindex(/.*)?`, banned: `/.*`, except: `/ftsindex/.*|/internal/(sqlite|datafile)`, indirectly: true, reason: "the index knows nothing of the gateway"},
	{packages: `/provenance`, banned: `/.*`, except: `/policy|/internal/rawjson`, reason: "receipts can be verified without the gateway"},
	{packages: `/.*`, but: `/caddymodule|/internal/cli|/cmd/.*`, banned: `github.com/caddyserver/.*`, indirectly: true, reason: "the core works without Caddy"},
	{packages: `/.*`, but: `/internal/sqlite`, banned: `github.com/(mattn|ncruces)/go-sqlite3.*`, reason: "one package knows the drivers"},
	{packages: `/internal/gateway`, banned: `/internal/(app|router|mcpdoor|restdoor|upstream/(mcpclient|openapi).*)`, indirectly: true, reason: "the pipeline knows no door and no revision"},
	{packages: `/caddymodule`, banned: `/internal/cli`, indirectly: true, reason: "the module adds no commands to someone else's Caddy"},
	{packages: `/cmd/.*`, banned: `/(e2e|bench|examples)(/.*)?|/internal/testissuer`, indirectly: true, reason: "test code stays out of the binary"},
}

func TestImportsPointDownward(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-e", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "./...")
	list.Dir = harness.Path(t)
	out, err := list.Output()
	harness.Check(t, err)
	listing := strings.ReplaceAll(string(out), "github.com/ctxgate/ctxgate/", "/")
	whole := func(pattern string) func(string) bool { return regexp.MustCompile("^(" + pattern + ")$").MatchString }
	for _, rule := range layerRules {
		covers, exempt, banned, allowed := whole(rule.packages), whole(rule.but), whole(rule.banned), whole(rule.except)
		covered := false
		for line := range strings.Lines(listing) {
			columns := strings.Split(line, ";")
			name, imports := columns[0], columns[1]
			if !covers(name) || exempt(name) {
				continue
			}
			if covered = true; rule.indirectly {
				imports = columns[2]
			}
			for imported := range strings.FieldsSeq(imports) {
				if banned(imported) && !allowed(imported) {
					t.Errorf("%s must not import %s: %s", name, imported, rule.reason)
					break
				}
			}
		}
		if !covered {
			t.Errorf("no package matches %s", rule.packages)
		}
	}
}
