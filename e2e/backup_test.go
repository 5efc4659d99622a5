package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/provenance"
)

const backupBlock = harness.Tenants + "auth keys\nsensitive user_id\n"

func backupStart(t *testing.T, options ...harness.Option) *harness.Gateway {
	g := harness.Start(t, backupBlock, append(options, harness.Skills("- {name: notes, search: {collection: notes}}"))...)
	g.Get("/mcp/jwks.json").Want(200, "") // which makes its first key
	return g
}

func backupFails(t *testing.T, g *harness.Gateway, message string, args ...string) {
	t.Helper()
	if out, err := g.Run(args...); err == nil || !strings.Contains(out, message) {
		t.Errorf("%v: %v, want a failure with %q:\n%s", args, err, message, out)
	}
}

func backupSave(t *testing.T, g *harness.Gateway) (file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "all.backup")
	ledgerRun(t, g, "backup", file)
	return file
}

func backupSearch(c harness.Caller) harness.Reply {
	return c.Post("/mcp/tools/notes", `{"query":"lamp"}`)
}

// backupData is one of everything that an installation keeps, marked with a word.
// Any two differ in content alone: their ids and the counts of their writes are equal.
type backupData struct {
	word, key      string
	found, receipt harness.JSON
	signer         string
}

func backupFill(t *testing.T, g *harness.Gateway, word string) (d backupData) {
	d.word = word
	ann := g.As("acme", "ann", "write:documents", "write:skills")
	ann.Upload("notes", `[{"id":"b","text":"lamp `+word+`"},{"id":"a","text":"lamp `+word+`","n":7340012345678901233,"time":"2026-05-14T09:30:00+08:00"}]`)
	g.As("only-"+word, "bob", "write:documents").Upload("notes", `[{"id":"a","text":"lamp"}]`)
	ann.Post("/mcp/contexts", `{"id":"plan","metadata":{"topic":"`+word+`"}}`).Want(200, "")
	ann.Post(registerPath, `{"id":"skill","description":"`+word+`"}`).Want(200, "")
	d.key = accessRun(t, g, "keys create --owner job --tenant acme")
	ledgerRun(t, g, "disable", "tenant", "off-"+word)
	d.receipt = backupSearch(ann.ContextID("task").With("X-MCP-Receipt", "true")).Want(200, "").Body
	d.found, d.signer = d.receipt.Get("results"), g.Get("/mcp/jwks.json").Get("keys.0.kid").Text()
	d.want(t, g)
	return d
}

// want also fills every cache of the gateway with the data.
func (d backupData) want(t *testing.T, g *harness.Gateway) {
	t.Helper()
	ann, keys := g.As("acme", "ann"), g.Get("/mcp/jwks.json")
	if keys.Want(200, `{"keys":[{"kid":"`+d.signer+`"}]}`); !strings.Contains(string(d.found), d.word) {
		t.Fatalf("found %s", d.receipt)
	}
	signed := backupSearch(ann.With("X-MCP-Receipt", "true")).Want(200, "")
	signed.Get("results").Equal(t, string(d.found))
	for _, answer := range []harness.JSON{d.receipt, signed.Body} {
		if _, err := provenance.Verify([]byte(answer), []byte(keys.Body)); err != nil {
			t.Errorf("a receipt: %v", err)
		}
	}
	backupSearch(g.As("only-"+d.word, "bob")).Want(200, `{"results":[{"id":"a"}]}`)
	harness.Eventually(t, "the gateway to notice a restore", func() bool {
		return ann.Get("/mcp/contexts/plan").Body.Has(`{"notes":{"topic":"` + d.word + `"}}`)
	})
	ann.Get("/mcp/contexts/task").Want(200, `{"calls":[{"receipt":`+string(d.receipt.Get("context_provenance.receipt"))+`}]}`)
	routeWant(t, ann, searchFor(d.word), "skill")
	backupSearch(g.Bearer(d.key)).Want(200, "")
	harness.Eventually(t, "the switch", func() bool { return backupSearch(g.As("off-"+d.word, "bob")).Status == 403 })
}

func (d backupData) wantGone(t *testing.T, g *harness.Gateway) {
	t.Helper()
	backupSearch(g.As("only-"+d.word, "bob")).Want(200, `{"results":[]}`)
	routeWant(t, g.As("acme", "ann"), searchFor(d.word), "")
	backupSearch(g.Bearer(d.key)).Want(401, "")
	backupSearch(g.As("off-"+d.word, "bob")).Want(200, "")
}

func TestARunningGatewayServesAnotherInstallationsBackupAtOnce(t *testing.T) {
	t.Parallel()
	source, target := backupStart(t), backupStart(t)
	saved, replaced := backupFill(t, source, "copper"), backupFill(t, target, "silver")
	file := backupSave(t, source)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	backupFails(t, target, "--replace", "restore", file)
	replaced.want(t, target)

	harness.Contains(t, ledgerRun(t, target, "restore", file, "--replace"), "Restored 3 documents, 2 contexts, 1 registered skill and 1 API key")
	saved.want(t, target)
	replaced.wantGone(t, target)
	harness.Check(t, target.Restart())
	saved.want(t, target)
}

func TestLoginsOutliveARestore(t *testing.T) {
	t.Parallel()
	g := oauthStart(t, "", "")
	empty, client := backupSave(t, g.Gateway), g.client()
	token := g.exchange(client, g.consent(client).LogIn())
	file := backupSave(t, g.Gateway)
	ledgerRun(t, g.Gateway, "restore", empty, "--replace")
	g.refresh(client, token.RefreshToken).Want(400, `{"error":"invalid_grant"}`)
	ledgerRun(t, g.Gateway, "restore", file, "--replace")
	g.Bearer(g.refresh(client, token.RefreshToken).Want(200, "").Get("access_token").Text()).Post("/mcp/tools/find", `{}`).Want(200, oauthTenant("acme"))
}

// backupWriters each store a pair of documents and then a context, again and
// again until stop. acknowledged gives the number of rounds that each has ended.
func backupWriters(g *harness.Gateway) (acknowledged func() []int64, stop func()) {
	var (
		rounds  [3]atomic.Int64
		stopped atomic.Bool
		writers sync.WaitGroup
	)
	for i := range rounds {
		writers.Go(func() {
			ann := g.As(fmt.Sprint("writer-", i), "ann", "write:documents")
			for n := 0; !stopped.Load(); n++ {
				ann.Upload("notes", fmt.Sprintf(`[{"id":"a%d","text":"lamp"},{"id":"b%[1]d","text":"lamp"}]`, n))
				ann.Post("/mcp/contexts", fmt.Sprintf(`{"id":"c%d"}`, n)).Want(200, "")
				rounds[i].Add(1)
			}
		})
	}
	return func() []int64 { return []int64{rounds[0].Load(), rounds[1].Load(), rounds[2].Load()} }, func() { stopped.Store(true); writers.Wait() }
}

func TestBackupAndRestoreWorkUnderConcurrentWrites(t *testing.T) {
	t.Parallel()
	g, fresh := backupStart(t), harness.Prepare(t, backupBlock)
	saved := backupFill(t, g, "copper")
	acknowledged, stop := backupWriters(g)
	defer stop()
	harness.Eventually(t, "writes", func() bool { return slices.Min(acknowledged()) >= 5 })
	before, file := acknowledged(), backupSave(t, g)
	ledgerRun(t, g, "restore", file, "--replace")
	stop()
	saved.want(t, g)

	ledgerRun(t, fresh, "restore", file)
	var checked int
	for _, tenant := range harness.JSON(ledgerRun(t, fresh, "tenant", "list", "--json")).Items() {
		var i, documents, contexts int64
		if _, err := fmt.Sscanf(fmt.Sprint(tenant.Get("tenant").Text(), " ", tenant.Get("documents"), " ", tenant.Get("contexts")), "writer-%d %d %d", &i, &documents, &contexts); err != nil {
			continue
		}
		oneInstant := documents/2 == contexts || documents/2 == contexts+1
		if checked++; contexts < before[i] || documents%2 != 0 || documents/2 < contexts || g.Postgres != "" && !oneInstant {
			t.Errorf("after %d rounds the backup has %s", before[i], tenant)
		}
	}
	if checked != len(before) {
		t.Errorf("the backup has %d of the writers", checked)
	}
}

func TestABadBackupChangesNothing(t *testing.T) {
	t.Parallel()
	g := backupStart(t)
	file := backupSave(t, g)
	kept := backupFill(t, g, "copper")
	whole, err := os.ReadFile(file)
	harness.Check(t, err)
	flipped := slices.Clone(whole)
	flipped[len(whole)/2] ^= 1
	for _, bad := range [][2]string{
		{string(whole[:len(whole)-1]), "cut short or damaged"}, {string(flipped), "cut short or damaged"},
		{"", "not a file that `ctxgate backup` wrote"}, {strings.Replace(string(whole), "backup 1\n", "backup 2\n", 1), "newer release"},
	} {
		harness.Check(t, g.WriteFile("bad", bad[0]))
		backupFails(t, g, bad[1], "restore", "bad", "--replace")
	}
	kept.want(t, g)

	backupFails(t, g, "is not a backup", "backup", "Caddyfile")
	backupFails(t, g, "holds no data", "backup", file, "--data-dir", "mistyped")
	after, err := os.ReadFile(file)
	if left, _ := os.ReadDir(filepath.Dir(file)); err != nil || !slices.Equal(after, whole) || len(left) != 1 {
		t.Errorf("a failed backup changed the earlier one, or left %v: %v", left, err)
	}
}
