//go:build postgres

package e2e

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

var documentsSteps = flag.Int("document-steps", 40, "writes by each of the concurrent writers of documents")

func documentsReplicas(t *testing.T, url string, count int) []*harness.Gateway {
	t.Helper()
	replicas := []*harness.Gateway{harness.Start(t, harness.Tenants, documentsSkill, harness.Postgres(url))}
	for len(replicas) < count {
		replicas = append(replicas, replicas[0].Replica())
	}
	return replicas
}

func documentsWriter(g *harness.Gateway, tenant string) harness.Caller {
	return g.As(tenant, "ann", "write:documents", "admin").Mode("adaptive")
}

// documentsOwner is the only writer of some documents, so it knows what each search must find.
type documentsOwner struct {
	t       *testing.T
	random  *rand.Rand
	callers []harness.Caller
	word    string
	// query says whether its documents are shared.
	query string
	held  map[string]int
}

func (o *documentsOwner) any() harness.Caller { return o.callers[o.random.IntN(len(o.callers))] }

func (o *documentsOwner) write(step int) {
	id := fmt.Sprint(o.word, "-", o.random.IntN(8))
	if _, held := o.held[id]; held && o.random.IntN(2) == 0 {
		o.any().Do("DELETE", "/mcp/collections/kb/documents/"+id+o.query, "").Want(200, "")
		delete(o.held, id)
		return
	}
	text := o.word + strings.Repeat(" valve", o.random.IntN(3))
	o.any().Post("/mcp/collections/kb/documents"+o.query, fmt.Sprintf(`{"id":%q,"text":%q,"step":%d}`, id, text, step)).Want(200, "")
	o.held[id] = step
}

func (o *documentsOwner) verify() {
	hits := o.any().Post("/mcp/tools/find", searchFor(o.word)).Want(200, "").Get("results")
	same := len(hits.Items()) == len(o.held)
	for _, hit := range hits.Items() {
		step, held := o.held[hit.Get("id").Text()]
		same = same && held && string(hit.Get("step")) == strconv.Itoa(step)
	}
	if !same {
		o.t.Errorf("%s found %s, want %v", o.word, hits, o.held)
	}
}

func TestEverySearchSeesEveryAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	replicas := documentsReplicas(t, testdb.Postgres(t), 3)
	var writers sync.WaitGroup
	var steps atomic.Int64
	for seed, word := range []string{"amber", "birch", "cedar", "dune", "elm", "fern"} {
		o := &documentsOwner{t: t, random: rand.New(rand.NewPCG(7, uint64(seed))), word: word, held: map[string]int{}}
		for _, g := range replicas {
			o.callers = append(o.callers, documentsWriter(g, "acme"))
		}
		if seed < 2 {
			o.query = "?shared=true"
		}
		writers.Go(func() {
			for step := 0; step < *documentsSteps && !t.Failed(); step++ {
				o.write(step)
				o.verify()
				if steps.Add(1)%50 == 0 {
					_ = os.RemoveAll(filepath.Join(replicas[2].Dir, "data")) // fails if a new file has appeared meanwhile
				}
			}
		})
	}
	writers.Wait()

	// One of them has not followed the writes, and so builds its index in one go.
	var first harness.JSON
	for _, g := range append(replicas, replicas[0].Replica()) {
		hits := documentsWriter(g, "acme").Post("/mcp/tools/find", `{"query":"valve amber elm","limit":100}`).Want(200, "").Get("results")
		if first = cmp.Or(first, hits); hits != first || len(hits.Items()) == 0 {
			t.Errorf("replicas rank differently:\n%s\n%s", first, hits)
		}
		harness.Contains(t, documentsRun(t, g, "tenant", "check"), "Checked 2 index files")
	}
}

func TestCommandsAndReplicasShareTheDocuments(t *testing.T) {
	t.Parallel()
	replicas := documentsReplicas(t, testdb.Postgres(t), 2)
	ann := documentsWriter(replicas[1], "acme")
	searchWant(t, ann, "find", searchFor("valve"), "")
	const exact = `{"id":"a\u0000b","text":"valve \u0000 zinc","big":1.50e400,"serial":184467440737095516150}`
	harness.Check(t, replicas[0].WriteFile("in.jsonl", exact))
	ingestFails(t, replicas[0], "ingest --data-dir data --collection kb --tenant acme in.jsonl", "PostgreSQL", "--config")
	documentsRun(t, replicas[0], "ingest", "--tenant", "acme", "in.jsonl")
	harness.Contains(t, string(searchWant(t, ann, "find", searchFor("valve"), "a\x00b").Body), `"big":1.50e400,"serial":184467440737095516150`)
	harness.Contains(t, documentsRun(t, replicas[0], "tenant", "export", "acme", "--collection", "kb"), exact)

	documentsRun(t, replicas[0], "tenant", "backup", "acme", "acme.zip")
	ann.Upload("kb", `[{"id":"later","text":"valve"}]`)
	harness.Contains(t, documentsRun(t, replicas[0], "search", "--tenant", "acme", "valve"), "later", "2 matched")
	searchWant(t, ann, "find", searchFor("valve"), "later a\x00b")
	documentsRun(t, replicas[0], "tenant", "restore", "acme", "acme.zip", "--yes")
	searchWant(t, ann, "find", searchFor("valve"), "a\x00b")
}

func TestAnErasedTenantLeavesEveryReplica(t *testing.T) {
	t.Parallel()
	replicas := documentsReplicas(t, testdb.Postgres(t), 3)
	documentsWriter(replicas[0], "acme").Upload("kb", `[{"id":"a","text":"zinc valve"}]`)
	documentsWriter(replicas[0], "globex").Upload("kb", `[{"id":"b","text":"brass valve"}]`)
	holds := func(g *harness.Gateway, text string) bool {
		return len(documentsFilesWith(filepath.Join(g.Dir, "data"), text)) > 0
	}
	for _, g := range replicas {
		searchWant(t, g.As("acme", "ann"), "find", searchFor("valve"), "a")
		searchWant(t, g.As("globex", "bob"), "find", searchFor("valve"), "b")
		if !holds(g, "zinc valve") {
			t.Fatal("a replica answered without an index")
		}
	}
	replicas[2].Kill()
	documentsRun(t, replicas[0], "tenant", "erase", "acme", "--yes")
	documentsWriter(replicas[0], "acme").Upload("kb", `[{"id":"new","text":"a new valve"}]`)
	harness.Check(t, replicas[2].Start())
	for _, g := range replicas {
		harness.Eventually(t, "the erased tenant's files to go", func() bool { return !holds(g, "zinc valve") })
		if !holds(g, "brass valve") {
			t.Error("another tenant's index went too")
		}
		searchWant(t, g.As("acme", "ann"), "find", searchFor("valve"), "new")
	}
}

func TestAReplicaRebuildsADamagedOrForeignIndex(t *testing.T) {
	t.Parallel()
	g := documentsReplicas(t, testdb.Postgres(t), 1)[0]
	documentsWriter(g, "acme").Upload("kb", `[{"id":"a","text":"zinc valve"}]`)
	searchWant(t, g.As("acme", "ann"), "find", searchFor("valve"), "a")
	for _, damage := range documentsDamages {
		harness.Check(t, g.Stop())
		documentsSpoil(t, g, "zinc valve", damage)
		harness.Check(t, g.Start())
		searchWant(t, g.As("acme", "ann"), "find", searchFor("valve"), "a")
	}

	harness.Check(t, g.Stop())
	other := harness.Start(t, harness.Tenants+"data_dir "+filepath.Join(g.Dir, "data"), documentsSkill, harness.Postgres(testdb.Postgres(t)))
	searchWant(t, other.As("acme", "ann"), "find", searchFor("valve"), "")
	documentsWriter(other, "acme").Upload("kb", `[{"id":"b","text":"brass valve"}]`)
	searchWant(t, other.As("acme", "ann"), "find", searchFor("valve"), "b")
}

func TestNoSearchIsAnsweredWithoutPostgreSQL(t *testing.T) {
	t.Parallel()
	server := testdb.StartServer(t)
	ann := documentsWriter(documentsReplicas(t, server.URL, 1)[0], "acme")
	ann.Upload("kb", `[{"id":"a","text":"valve"}]`)
	searchWant(t, ann, "find", searchFor("valve"), "a")
	server.Crash()
	ann.Post("/mcp/tools/find", searchFor("valve")).Want(503, `{"error":"unavailable"}`)
	ann.Post("/mcp/collections/kb/documents", `[{"id":"b","text":"valve"}]`).Want(503, `{"error":"unavailable"}`)
	server.Start()
	harness.AwaitAnswer(t, 200, func() harness.Reply { return ann.Post("/mcp/tools/find", searchFor("valve")) }).Want(200, `{"results":[{"id":"a"}]}`)
}

// documentsExample starts one of the Caddyfiles of examples/replicas.
func documentsExample(t *testing.T, caddyfile string, env ...string) *harness.Gateway {
	t.Helper()
	options := []harness.Option{harness.Env(env...)}
	for name, from := range map[string]string{"Caddyfile": caddyfile, "skills.yaml": "skills.yaml"} {
		content, err := os.ReadFile(harness.Path(t, "examples", "replicas", from))
		harness.Check(t, err)
		options = append(options, harness.File(name, strings.Replace(string(content), "{$SITE:http://:8080}", "http://:{$PORT}", 1)))
	}
	return harness.Start(t, "", options...)
}

func TestTheBalancerSpreadsTenantsOverReplicas(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	var replicas []*harness.Gateway
	var addresses []string
	for range 3 {
		g := documentsExample(t, "Caddyfile", "DATABASE_URL="+url)
		replicas, addresses = append(replicas, g), append(addresses, strings.TrimPrefix(g.URL, "http://"))
	}
	balancer := documentsExample(t, "balancer.Caddyfile", "REPLICAS="+strings.Join(addresses, " "))
	indexes := func() (counts []int) {
		for _, g := range replicas {
			files, _ := filepath.Glob(filepath.Join(g.Dir, "data-*", "index", "*.db"))
			counts = append(counts, len(files))
		}
		return counts
	}

	const count = 16
	tenants := map[string]harness.Caller{}
	for i := range count {
		name := fmt.Sprint("tenant", i)
		key, err := replicas[0].Command("keys", "create", "--owner", "me", "--tenant", name, "--scopes", strings.Join(apikeys.DefaultScopes, ",")+",write:documents").Output()
		harness.Check(t, err)
		tenants[name] = balancer.Bearer(strings.TrimSpace(string(key)))
		tenants[name].With("X-Tenant-ID", name).Upload("notes", `[{"id":"`+name+`","text":"valve"}]`)
	}
	searchAll := func(hint func(name string) string) {
		for name, caller := range tenants {
			searchWant(t, caller.With("X-Tenant-ID", hint(name)), "find", searchFor("valve"), name)
		}
	}
	own := func(name string) string { return name }
	searchAll(own)
	searchAll(own)
	if held := indexes(); held[0]+held[1]+held[2] != count || slices.Max(held) == count {
		t.Errorf("the replicas hold %v indexes of %d tenants", held, count)
	}
	searchAll(func(string) string { return "" })
	searchAll(func(string) string { return "tenant0" })
	replicas[0].Kill()
	// A request that is sent on a dead connection may have run, so no balancer repeats it.
	harness.Eventually(t, "the balancer to close its ends", func() bool {
		const closeWait = "08"
		sockets, _ := os.ReadFile("/proc/net/tcp") // only Linux tells
		return !strings.Contains(string(sockets), fmt.Sprintf(":%04X %s ", replicas[0].Port, closeWait))
	})
	searchAll(own)
}

func TestCommandsLeaveNoIndexWhereNoReplicaWouldRemoveIt(t *testing.T) {
	t.Parallel()
	g := documentsReplicas(t, testdb.Postgres(t), 1)[0]
	documentsWriter(g, "acme").Upload("kb", `[{"id":"a","text":"valve`+strings.Repeat(" ", 1<<18)+`"}]`)
	machine := t.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := g.Command(append(args, "--tenant", "acme", "--config", "Caddyfile", "--data-dir", filepath.Join(machine, "data"))...)
		cmd.Env = append(cmd.Env, "TMPDIR="+machine)
		return cmd
	}
	wantNothingLeft := func(after string) {
		if left, _ := os.ReadDir(machine); len(left) > 0 {
			t.Errorf("%s left %v", after, left)
		}
	}
	for _, args := range [][]string{{"search", "valve"}, {"tenant", "export"}, {"tenant", "terms"}} {
		out, err := command(args...).Output()
		harness.Check(t, err)
		harness.Contains(t, string(out), "valv")
		wantNothingLeft(fmt.Sprint(args))
	}
	for name, cutShort := range map[string]func(*exec.Cmd, io.Closer) error{
		"a closed pipe": func(_ *exec.Cmd, out io.Closer) error { return out.Close() },
		"an interrupt":  func(cmd *exec.Cmd, _ io.Closer) error { return cmd.Process.Signal(os.Interrupt) },
	} {
		cmd := command("tenant", "export")
		out, err := cmd.StdoutPipe()
		harness.Check(t, errors.Join(err, cmd.Start()))
		_, err = out.Read(make([]byte, 1)) // the rest is more than a pipe holds
		harness.Check(t, errors.Join(err, cutShort(cmd, out)))
		if cmd.Wait() == nil {
			t.Errorf("the export succeeded despite %s", name)
		}
		wantNothingLeft(name)
	}
}
