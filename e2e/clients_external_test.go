//go:build external

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// clientsInstall packs the TypeScript package and installs it in a new project
// outside the checkout. The compiler and the SDKs are found in the folder above.
func clientsInstall(t *testing.T) (project string) {
	dir := t.TempDir()
	source, project := filepath.Join(dir, "source"), filepath.Join(dir, "project")
	harness.Check(t, os.Symlink(filepath.Join(harness.NodeDir(t), "node_modules"), filepath.Join(dir, "node_modules")))
	harness.Check(t, os.CopyFS(filepath.Join(source, "src"), os.DirFS(harness.Path(t, "clients", "typescript", "src"))))
	clientsCopy(t, source, "clients/typescript/package.json", "clients/typescript/tsconfig.json")
	archive := strings.TrimSpace(clientsRun(t, source, nil, "npm", "pack", "--silent", "--offline"))
	harness.Contains(t, clientsBlocks(t, "docs/clients.md", "sh")[0], archive)

	harness.Check(t, os.Mkdir(project, 0o700))
	harness.Check(t, os.WriteFile(filepath.Join(project, "package.json"), []byte(`{"type":"module"}`), 0o600))
	clientsRun(t, project, nil, "npm", "install", "--offline", "--no-audit", filepath.Join(source, archive))
	return project
}

func clientsCopy(t *testing.T, dir string, files ...string) {
	for _, file := range files {
		harness.Check(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), []byte(clientsRead(t, file)), 0o600))
	}
}

func TestPackedTypeScriptHelpersWorkWithTheOfficialClients(t *testing.T) {
	t.Parallel()
	project := clientsInstall(t)
	up := harness.NewUpstream(t, harness.Modern)
	up.Echo("report", `{"type":"object","properties":{"tenant_id":{},"fiscal_year":{},"city":{},"currency":{}}}`)
	g := harness.Start(t, harness.Tenants+"upstream books mcp "+up.URL, harness.Skills(clientsSkills))
	gateway, token := g.URL+"/mcp", g.As("acme", "ann").Token()

	t.Run("contexts", func(t *testing.T) {
		elsewhere := harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/mcp/moved" {
				http.Redirect(w, r, "/outside", http.StatusTemporaryRedirect)
			} else {
				fmt.Fprint(w, r.Header)
			}
		})
		clientsCopy(t, project, "e2e/node/context-client.ts")
		harness.Contains(t, clientsRun(t, project, nil, "node", "context-client.ts", gateway, token, elsewhere.URL), "passed")
	})

	t.Run("examples in the docs", func(t *testing.T) {
		examples := clientsBlocks(t, "docs/clients.md", "ts")
		if len(examples) != 2 {
			t.Fatalf("the page has %d programs, and this test runs two", len(examples))
		}
		harness.Check(t, os.WriteFile(filepath.Join(project, "agent.ts"), []byte(examples[0]), 0o600))
		harness.Check(t, os.WriteFile(filepath.Join(project, "page.ts"), []byte(examples[1]), 0o600))
		clientsRun(t, project, nil, filepath.Join(harness.NodeDir(t), "node_modules", ".bin", "tsc"),
			"--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext", "--types", "node", "agent.ts", "page.ts")
		env := []string{"GATEWAY=" + gateway, "TOKEN=" + token}
		harness.Contains(t, clientsRun(t, project, env, "node", "agent.ts"), `"fiscal_year":2024`, `"tenant_id":"acme"`)
		harness.Contains(t, clientsRun(t, project, env, "node", "--input-type=module", "-e", `import { report } from "./page.ts";
			console.log(JSON.stringify(await report(process.env.GATEWAY, process.env.TOKEN, 2019)))`), `"fiscal_year":2019`, `"audit-2019"`)
	})
}
