package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

var documentsSkill = harness.Skills(`[{name: find, search: {collection: kb}}]`)

// documentsRun runs a command that must succeed.
func documentsRun(t *testing.T, g *harness.Gateway, args ...string) string {
	t.Helper()
	out, err := g.Run(args...)
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, out)
	}
	return out
}

// documentsFilesWith lists the files below a folder that hold the text.
func documentsFilesWith(dir, text string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*")) // the pattern is sound
	return slices.DeleteFunc(paths, func(path string) bool {
		content, _ := os.ReadFile(path) // one that is gone holds nothing
		return !bytes.Contains(content, []byte(text))
	})
}

// documentsDamages are ways to spoil a file that is closed.
var documentsDamages = map[string]func(content []byte) []byte{
	"header":    func(c []byte) []byte { return append(bytes.Repeat([]byte("?"), 100), c[100:]...) },
	"pages":     func(c []byte) []byte { return append(c[:4096], bytes.Repeat([]byte("?"), len(c)-4096)...) },
	"last half": func(c []byte) []byte { return c[:len(c)/2] },
}

// documentsSpoil damages the one file of a data_dir that holds the text.
func documentsSpoil(t *testing.T, g *harness.Gateway, text string, damage func([]byte) []byte) (path string, content []byte) {
	t.Helper()
	paths := documentsFilesWith(filepath.Join(g.Dir, "data"), text)
	if len(paths) != 1 {
		t.Fatalf("%q is in %q", text, paths)
	}
	content, err := os.ReadFile(paths[0])
	harness.Check(t, err)
	content = damage(content)
	harness.Check(t, os.WriteFile(paths[0], content, 0o600))
	return paths[0], content
}

func TestADamagedFileCostsOnlyItsTenantUntilRestored(t *testing.T) {
	t.Parallel()
	for name, damage := range documentsDamages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := harness.Start(t, harness.Tenants, documentsSkill, harness.SQLite())
			g.As("acme", "ann", "write:documents").Upload("kb", `[{"id":"a","text":"zinc valve"}]`)
			g.As("globex", "bob", "write:documents").Upload("kb", `[{"id":"b","text":"brass valve"}]`)
			documentsRun(t, g, "tenant", "backup", "acme", "acme.zip")
			harness.Check(t, g.Stop())
			path, damaged := documentsSpoil(t, g, "zinc valve", damage)
			harness.Check(t, g.Start())

			ann := g.As("acme", "ann", "write:documents")
			for _, reply := range []harness.Reply{
				ann.Post("/mcp/tools/find", searchFor("valve")),
				ann.Post("/mcp/collections/kb/documents", `[{"id":"c"}]`),
				ann.Do("DELETE", "/mcp/collections/kb/documents/a", ""),
			} {
				harness.Contains(t, reply.Want(503, `{"error":"unavailable"}`).Get("message").Text(), "this tenant's documents is damaged", "ctxgate tenant restore")
			}
			searchWant(t, g.As("globex", "bob"), "find", searchFor("valve"), "b")
			documentsRun(t, g, "tenant", "check", "globex")
			for command, part := range map[string]string{"check": "ctxgate tenant restore", "list": "globex"} {
				out, err := g.Run("tenant", command)
				if harness.Contains(t, out, filepath.Base(path), part); err == nil {
					t.Errorf("tenant %s succeeded", command)
				}
			}

			documentsRun(t, g, "tenant", "restore", "acme", "acme.zip", "--yes")
			searchWant(t, ann, "find", searchFor("valve"), "a")
			harness.Contains(t, documentsRun(t, g, "tenant", "check"), "Checked 2 index files")
			aside, _ := filepath.Glob(path + ".damaged-*[0-9]")
			if len(aside) != 1 {
				t.Fatalf("the damaged file is kept as %q", aside)
			} else if kept, _ := os.ReadFile(aside[0]); !bytes.Equal(kept, damaged) {
				t.Error("the damaged file was changed")
			}
			documentsRun(t, g, "tenant", "erase", "acme", "--yes")
			if aside, _ = filepath.Glob(path + ".damaged-*"); len(aside) > 0 {
				t.Errorf("erasing left %q", aside)
			}
		})
	}
}
