//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// faultCheckFiles runs the integrity check of every tenant's index.
func faultCheckFiles(t *testing.T, g *harness.Gateway) {
	t.Helper()
	out, err := g.Run("tenant", "check")
	if err != nil || !strings.Contains(out, "all sound") || strings.Contains(out, "Checked 0") {
		t.Errorf("tenant check: %v\n%s", err, out)
	}
}

// faultLimitFiles has every write fail that would reach past this size of a file, as on a full disk.
func faultLimitFiles(t *testing.T, g *harness.Gateway, size uint64) {
	t.Helper()
	harness.Check(t, unix.Prlimit(g.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

// faultWrites are a write of each kind, under a name.
func faultWrites(c harness.Caller, name string) map[string]func() harness.Reply {
	return map[string]func() harness.Reply{
		"documents": func() harness.Reply {
			return c.Post("/mcp/collections/notes/documents", retrievalCopies(name, 3, name))
		},
		"context": func() harness.Reply { return c.Post("/mcp/contexts", `{"id":"`+name+`"}`) },
		"skill":   func() harness.Reply { return c.Post("/mcp/register", `{"id":"`+name+`"}`) },
	}
}

func TestAFullDiskRefusesWritesServesReadsAndRecovers(t *testing.T) {
	t.Parallel()
	_, shop := accessShop(t, "find")
	g := harness.Start(t, harness.Tenants+shop+"\nledger off", harness.Skills(killSkills), harness.SQLite())
	ann, newcomer := g.As("acme", "ann", "write:documents", "write:skills"), g.As("globex", "bob", "write:documents", "write:skills")
	for _, write := range faultWrites(ann, "before") {
		write().Want(200, "")
	}
	wantStored := func(c harness.Caller, name string, stored bool) {
		t.Helper()
		got := []bool{
			len(retrievalSearch(c, "notes", name).Want(200, "").Get("results").Items()) == 3,
			c.Get("/mcp/contexts/"+name).Status == 200,
			len(c.Post("/mcp/route", searchFor(name)).Want(200, "").Body.Items()) == 1,
		}
		if strings.Contains(fmt.Sprint(got), fmt.Sprint(!stored)) {
			t.Errorf("the documents, context and skill named %s are there: %v; want %v", name, got, stored)
		}
	}

	faultLimitFiles(t, g, 0)
	for _, c := range []harness.Caller{ann, newcomer} {
		for kind, write := range faultWrites(c, "during") {
			harness.Contains(t, kind+": "+write().Want(503, `{"error":"unavailable"}`).Get("message").Text(), "disk")
		}
	}
	wantStored(ann, "during", false)
	wantStored(ann, "before", true)
	ann.Post("/mcp/tools/find", `{}`).Want(200, "")

	faultLimitFiles(t, g, unix.RLIM_INFINITY)
	for _, c := range []harness.Caller{ann, newcomer} {
		for _, write := range faultWrites(c, "after") {
			write().Want(200, "")
		}
		wantStored(c, "after", true)
		wantStored(c, "during", false)
	}
	g.Kill()
	harness.Check(t, g.Start())
	wantStored(ann, "before", true)
	wantStored(ann, "during", false)
	wantStored(newcomer, "after", true)
	faultCheckFiles(t, g)
}

func TestAFullDiskLetsNoCallRunUnrecorded(t *testing.T) {
	t.Parallel()
	up, shop := accessShop(t, "find")
	g := harness.Start(t, harness.Tenants+shop, harness.SQLite())
	ann := g.As("acme", "ann")
	find := func() harness.Reply { return ann.Post("/mcp/tools/find", `{}`) }
	find().Want(200, "")

	faultLimitFiles(t, g, 0)
	harness.Contains(t, harness.AwaitAnswer(t, 503, find).Want(503, `{"error":"unavailable"}`).Get("message").Text(), "ledger")
	faultLimitFiles(t, g, unix.RLIM_INFINITY)
	harness.AwaitAnswer(t, 200, find)
	harness.Check(t, g.Stop())
	if recorded := strings.Count(accessRun(t, g, "ledger export"), `"outcome":"ok"`); recorded != len(up.Calls()) {
		t.Errorf("%d calls ran and %d are recorded", len(up.Calls()), recorded)
	}
}

func TestAnUploadThatFillsTheDiskIsStoredWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Tenants, harness.Skills(killSkills), harness.SQLite())
	ann, bob := g.As("acme", "ann", "write:documents"), g.As("globex", "bob", "write:documents")
	ann.Upload("notes", `[{"id":"first","text":"valve"}]`)
	large := retrievalCopies("d", 2000, strings.Repeat("valve ", 500))

	faultLimitFiles(t, g, 3<<20)
	ann.Post("/mcp/collections/notes/documents", large).Want(503, `{"error":"unavailable"}`)
	retrievalSearch(ann, "notes", "valve").found(t, "first")
	bob.Upload("notes", `[{"id":"small","text":"valve"}]`)

	faultLimitFiles(t, g, unix.RLIM_INFINITY)
	ann.Upload("notes", large)
	retrievalSearch(ann, "notes", "valve").Want(200, `{"total_matched":2001}`)
	faultCheckFiles(t, g)
}
