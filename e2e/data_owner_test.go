//go:build unix

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// As root this stands for an operator who forgets `sudo -u ctxgate`. Any other user is the folder's owner.
func TestCommandsLeaveOnlyFilesOfTheDataFoldersOwner(t *testing.T) {
	t.Parallel()
	g := harness.Prepare(t, "auth keys\ncontext tenant_id claim tenant_id", harness.SQLite(), harness.File("notes.jsonl", `{"id":"a","text":"lamp"}`))
	home, owner := t.TempDir(), os.Geteuid()
	if owner == 0 {
		owner = 54321
		harness.Check(t, os.Chown(home, owner, owner))
	}
	run := func(data string, args ...string) {
		t.Helper()
		if out, err := g.Run(append(args, "--data-dir", filepath.Join(home, data))...); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
	}
	run("first/data", "ingest", "--tenant", "acme", "--collection", "notes", "notes.jsonl")
	run("first/data", "backup", "all.backup")
	run("second", "restore", "all.backup")
	run("first/data", "tenant", "backup", "acme", "acme.zip")
	index, _ := filepath.Glob(filepath.Join(home, "first", "data", "tenants", "*.db"))
	harness.Check(t, os.WriteFile(index[0], []byte("a damaged file, which a restore replaces with a new one"), 0o600))
	run("first/data", "tenant", "restore", "acme", "acme.zip", "--yes")

	harness.Check(t, filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
		if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != owner {
			t.Errorf("%s is not its folder's owner's", path)
		}
		return err
	}))
}
