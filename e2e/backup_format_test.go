package e2e

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/sqlite"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

const backupNewer = "written by a newer release"

// backupDigests sums up the files under a folder, but for SQLite's shared memory and empty logs.
func backupDigests(t *testing.T, folder string) map[string][sha256.Size]byte {
	digests := map[string][sha256.Size]byte{}
	harness.Check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "-shm") {
			return err
		}
		content, err := os.ReadFile(path)
		if len(content) > 0 {
			digests[path] = sha256.Sum256(content)
		}
		return err
	}))
	return digests
}

func backupWantSame(t *testing.T, folder string, before map[string][sha256.Size]byte) {
	t.Helper()
	if diff := cmp.Diff(before, backupDigests(t, folder)); diff != "" {
		t.Errorf("files changed:\n%s", diff)
	}
}

// backupAlter runs a statement on the only file that matches a pattern, and names it.
func backupAlter(t *testing.T, pattern, statement string) (path string) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) != 1 {
		t.Fatalf("%s matches %v", pattern, paths)
	}
	file, err := sqlite.Open(paths[0], sqlite.Options{MustExist: true})
	harness.Check(t, err)
	result, err := file.Writer.Exec(statement)
	harness.Check(t, err)
	if rows, _ := result.RowsAffected(); rows != 1 {
		t.Fatalf("%s changed %d rows", statement, rows)
	}
	harness.Check(t, file.Close())
	return paths[0]
}

// backupWantRefusal tries the gateway, and the commands on a whole installation.
func backupWantRefusal(t *testing.T, g *harness.Gateway, file string) {
	t.Helper()
	backupFails(t, g, backupNewer, "run", "--config", "Caddyfile")
	backupFails(t, g, backupNewer, "backup", file)
	backupFails(t, g, backupNewer, "restore", file, "--replace")
}

func TestFilesOfANewerFormatAreRefusedUntouched(t *testing.T) {
	t.Parallel()
	for _, newer := range []struct{ file, owner string }{
		{"ctxgate.db", "db"}, {"ctxgate.db", "contexts"}, {"ctxgate.db", "oauth"}, {"ledger.db", "ledger"}, {"tenants/*.db", "ftsindex"},
	} {
		t.Run(newer.owner, func(t *testing.T) {
			t.Parallel()
			g := backupStart(t, harness.SQLite())
			ann, data := g.As("acme", "ann", "write:documents"), filepath.Join(g.Dir, "data")
			ann.Upload("notes", `[{"id":"a","text":"lamp"}]`)
			file := backupSave(t, g)
			harness.Check(t, g.Stop())
			path := backupAlter(t, filepath.Join(data, newer.file), `UPDATE schema_versions SET version = version + 1 WHERE owner = '`+newer.owner+`'`)
			before := backupDigests(t, data)
			backupFails(t, g, backupNewer, "tenant", "export", "acme")
			if newer.owner == "ftsindex" {
				backupFails(t, g, backupNewer, "backup", file)
				backupFails(t, g, backupNewer, "restore", file, "--replace")
			} else {
				backupWantRefusal(t, g, file)
			}
			backupWantSame(t, data, before)

			// These may change other files.
			before = backupDigests(t, path)
			if newer.owner == "ftsindex" {
				backupWantOneTenantRefused(t, g, ann)
			}
			backupFails(t, g, backupNewer, "tenant", "erase", "acme", "--yes")
			backupWantSame(t, path, before)
		})
	}
}

func backupWantOneTenantRefused(t *testing.T, g *harness.Gateway, tenant harness.Caller) {
	harness.Check(t, g.Start())
	found, stored := backupSearch(tenant), tenant.Post("/mcp/collections/notes/documents", `[{"id":"b","text":"x"}]`)
	if min(found.Status, stored.Status) < 500 {
		t.Errorf("the tenant got %s and %s", found.Body, stored.Body)
	}
	g.AwaitLog(backupNewer)
	backupSearch(g.As("globex", "bob")).Want(200, "")
	harness.Check(t, g.Stop())
}

func TestARunningGatewayStopsAtANewerReleasesMigration(t *testing.T) {
	t.Parallel()
	g := backupStart(t)
	ann := g.As("acme", "ann")
	ann.Post("/mcp/contexts", `{"id":"plan"}`).Want(200, "")
	ann.Get("/mcp/contexts/plan").Want(200, "")
	harness.Check(t, testdb.Open(t, db.Location{DataDir: filepath.Join(g.Dir, "data"), Postgres: g.Postgres}).Migrate(t.Context(), "contexts", "", `ALTER TABLE contexts ADD COLUMN later TEXT`))
	g.AwaitLog("a newer release has migrated the database")
	harness.AwaitAnswer(t, 503, func() harness.Reply { return g.Get("/mcp/readyz") })
	ann.Get("/mcp/contexts/plan").Want(503, `{"error":"unavailable"}`)
	ann.Post("/mcp/contexts", `{"id":"other"}`).Want(503, `{"error":"unavailable"}`)
}
