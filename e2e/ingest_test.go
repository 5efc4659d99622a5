package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

const ingestSkills = `
- name: find
  search: {collection: orders, weights: {title: 0}}
  context_requirements: {year: {type: integer}, paid: {type: boolean}, time_range: {type: time_range}}`

// ingestRun runs a command that must succeed, with text on its standard input.
func ingestRun(t *testing.T, g *harness.Gateway, stdin, args string) string {
	t.Helper()
	command := g.Command(strings.Fields(args)...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", args, err, output)
	}
	if strings.ContainsAny(string(output), "\x1b\r\u009b\u202e") {
		t.Errorf("%s printed a control character: %q", args, output)
	}
	return string(output)
}

// ingestFails runs a command that must fail with these words.
func ingestFails(t *testing.T, g *harness.Gateway, args string, words ...string) {
	t.Helper()
	output, err := g.Run(strings.Fields(args)...)
	if harness.Contains(t, output, words...); err == nil {
		t.Errorf("%s succeeded: %s", args, output)
	}
}

// ingestPlace names the data without the configuration, where that can be done.
func ingestPlace(g *harness.Gateway) string {
	if g.Postgres != "" {
		return " --config Caddyfile"
	}
	return " --data-dir data"
}

func TestIngestLoadsEachFormatBesideARunningGateway(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Tenants+"time_zone Asia/Shanghai", harness.Skills(ingestSkills),
		harness.File("a.jsonl", `{"id":"j1","text":"lines"}`+"\n"+`{"id":"cut","text":"li`+"\n"+`{"id":"theirs","tenant_id":"globex"}`+"\n"+`{"id":"j2","text":"lines"}`),
		harness.File("a.csv", "ID;Text;Time;Year;Paid\r\nc1;cells;2025-03-14 00:30;2024;TRUE\r\nc2;cells;2025-03-14 09:00;2025;no\r\n"),
		harness.File("wiki/setup/pump.md", "# Pump\n\nPriming"))
	ann := g.As("acme", "ann")
	searchWant(t, ann, "find", searchFor("lines"), "")
	ingestFails(t, g, "ingest a.csv", "--tenant")
	ingestFails(t, g, "ingest --tenant acme a.jsonl a.csv wiki", "a.jsonl:2:", "a.jsonl:3:", "Stored 5 documents", "2 bad records")
	searchWant(t, ann, "find", searchFor("lines"), "j1 j2")
	searchWant(t, ann, "find", searchFor("priming"), "wiki/setup/pump.md").Want(200, `{"results":[{"title":"Pump"}]}`)
	searchWant(t, ann, "find", `{"context":{"year":2024,"paid":true}}`, "c1").Want(200, `{"results":[{"year":2024,"paid":true}]}`)
	searchWant(t, ann, "find", `{"context":{"time_range":{"start":"2025-03-13T16:00:00Z","end":"2025-03-13T17:00:00Z"}}}`, "c1")
	searchWant(t, g.As("globex", "bob"), "find", `{}`, "")

	ingestFails(t, g, "ingest --collection orders a.csv"+ingestPlace(g), "--tenant")
	ingestRun(t, g, "", "ingest --collection orders --tenant globex a.csv"+ingestPlace(g))
	ingestRun(t, g, "id,text,year,paid\nc3,cells,2024,TRUE\n", "ingest --collection orders --tenant initech"+ingestPlace(g))
	searchWant(t, g.As("initech", "ian"), "find", `{"context":{"year":2024,"paid":true}}`, "c3")
	ingestRun(t, g, `[{"id":"faq","text":"general"}]`, "ingest --shared -")
	searchWant(t, ann.Mode("adaptive"), "find", searchFor("general"), "faq")
}

func TestSearchFromTheTerminal(t *testing.T) {
	t.Parallel()
	g := harness.Prepare(t, harness.JWT, harness.Skills(ingestSkills))
	ingestRun(t, g, `{"id":"a","title":"Pump \u001b[2J\u009b\u202e","text":"valve leak","year":2024,"time":"2025-01-01"}
		{"id":"b","title":"Other","text":"pump valve","year":2025,"time":"2025-06-01"}`, "ingest")
	ingestFails(t, g, "search --tenant acme pump", "no tenants")
	ingestFails(t, g, "search --collection order pump", `"orders"`)
	harness.Contains(t, ingestRun(t, g, "", "search --explain valve leak"), "a  Pump", "%  leak", "%  valve", "2 shown, 2 matched")
	for args, ids := range map[string]string{
		"pump": "a b", "--skill find pump": "b", "--skill find --weight title=5 pump": "a b", "--filter year=2025 pump": "b",
		"--since 2025-02-01": "b", "--until 2025-02-01": "a", "--threshold 0.6 valve leak": "a", "-n 1 --offset 1 pump": "b",
	} {
		if got := strings.Join(harness.JSON(ingestRun(t, g, "", "search --json "+args)).Get("results").Each("id"), " "); got != ids {
			t.Errorf("%s found %q, want %q", args, got, ids)
		}
	}
	harness.JSON(ingestRun(t, g, "", "search --json --explain leak")).Want(t, `{"results":[{"explain":[{"term":"leak","share":1}]}]}`)
}

func TestATenantIsExportedBackedUpErasedAndRestored(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Tenants+"auth keys", harness.Skills(ingestSkills))
	ann, bob := g.As("acme", "ann", "write:documents", "write:skills"), g.As("globex", "bob", "write:documents", "write:skills")
	for word, caller := range map[string]harness.Caller{"wombat": ann, "ferret": bob} {
		caller.Upload("orders", `[{"id":"a","text":"`+word+`","year":2024}]`)
		caller.Post(registerPath, `{"id":"`+word+`"}`).Want(200, "")
		caller.ContextID(word).Post("/mcp/tools/find", `{"context":{"year":2024}}`).Want(200, "")
	}
	harness.Check(t, g.Restart()) // every call is then in the ledger
	harness.JSON(ingestRun(t, g, "", "tenant list --json")).Want(t, `[{"tenant":"acme","documents":1,"contexts":1,"skills":1,"collections":{"orders":1}},{"tenant":"globex"}]`)
	harness.Contains(t, ingestRun(t, g, "", "tenant list"+ingestPlace(g)), "acme", "orders")
	harness.Contains(t, ingestRun(t, g, "", "tenant terms acme"), "wombat")
	harness.JSON(ingestRun(t, g, "", "tenant export acme --collection orders")).Equal(t, `{"id":"a","text":"wombat","year":2024}`)
	exported := ingestRun(t, g, "", "tenant export --tenant acme")
	harness.Contains(t, exported, `{"collection":"orders","document":{"id":"a"`, `{"skill":{"id":"wombat"}}`, `{"context":{"context_id":"wombat"`, `{"call":`)
	if strings.Contains(exported, "ferret") {
		t.Errorf("another tenant's data is in %s", exported)
	}
	ingestFails(t, g, "tenant backup acem acme.zip", "has no data")
	ingestRun(t, g, "", "tenant backup acme acme.zip")
	ingestFails(t, g, "tenant restore globex acme.zip --yes", `of tenant "acme"`)
	ingestFails(t, g, "tenant restore acme acme.zip", "--yes")
	ingestFails(t, g, "tenant erase acme", "--yes")
	searchWant(t, ann, "find", `{}`, "a")

	for _, tenant := range []string{"acme", "globex"} {
		ingestRun(t, g, "", "keys create --owner bot --field user_id=bot --tenant "+tenant)
	}
	routeWant(t, ann, searchFor("wombat"), "wombat")
	ann.Get("/mcp/contexts/wombat").Want(200, "") // which writes out the ledger
	harness.Contains(t, ingestRun(t, g, "yes\n", "tenant erase acme"), "Erased 1 document, 1 context and 1 registered skill")
	harness.Check(t, filepath.WalkDir(filepath.Join(g.Dir, "data"), func(path string, _ os.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "wombat") {
			t.Errorf("%s still holds the tenant's text", path)
		}
		return err
	}))
	for line := range strings.Lines(ingestRun(t, g, "", "keys list")) {
		if strings.Contains(line, "revoked") != strings.Contains(line, "acme") {
			t.Errorf("after the erasure: %s", line)
		}
	}
	has := func(caller harness.Caller, word string, want bool) func() bool {
		return func() bool {
			routed, known := caller.Post("/mcp/route", searchFor(word)).Body.Items(), caller.Get("/mcp/contexts/"+word).Status == 200
			return len(routed) > 0 == want && known == want
		}
	}
	searchWant(t, ann, "find", `{}`, "")
	harness.Eventually(t, "the gateway forgets the tenant", has(ann, "wombat", false))
	harness.Eventually(t, "the other tenant is whole", has(bob, "ferret", true))
	searchWant(t, bob, "find", `{}`, "a")

	ingestRun(t, g, "", "tenant restore acme acme.zip")
	exported, _, _ = strings.Cut(exported, `{"call":`)
	if again, _, _ := strings.Cut(ingestRun(t, g, "", "tenant export acme"), `{"call":`); again != exported {
		t.Errorf("restored\n%s\nwant\n%s", again, exported)
	}
	searchWant(t, ann, "find", searchFor("wombat"), "a")
	harness.Eventually(t, "the gateway has the tenant again", has(ann, "wombat", true))
}

func TestARealmsTenantIsApartFromItsNamesake(t *testing.T) {
	t.Parallel()
	g := harness.Prepare(t, harness.Open)
	ingestRun(t, g, `{"id":"ours"}`, "ingest --data-dir data --collection c --tenant acme")
	ingestRun(t, g, `{"id":"theirs"}`, "ingest --data-dir data --collection c --tenant acme --realm partner")
	for tenant, id := range map[string]string{"acme": "ours", "acme --realm default": "ours", "acme --realm partner": "theirs", "partner:acme": "theirs"} {
		harness.JSON(ingestRun(t, g, "", "tenant export --data-dir data --collection c "+tenant)).Equal(t, `{"id":"`+id+`"}`)
	}
}

func TestEvalScoresAndSweepsABEIRFolder(t *testing.T) {
	t.Parallel()
	g := harness.Prepare(t, harness.Open,
		harness.File("set/corpus.jsonl", `{"_id":"a","title":"The pump","text":"other"}`+"\n"+`{"_id":"b","title":"The other","text":"pump"}`),
		harness.File("set/queries.jsonl", `{"_id":"q","text":"pump"}`), harness.File("set/qrels/test.tsv", "query-id\tcorpus-id\tscore\nq\tb\t1\n"))
	harness.Contains(t, ingestRun(t, g, "", "eval set"), "2 documents", "0.6309")
	harness.Contains(t, ingestRun(t, g, "", "eval set --as tools --weight name=0"), "2 tools", "1.0000")
	harness.JSON(ingestRun(t, g, "", "eval set --json --k1 0.5 --weight title=2,0.5")).
		Want(t, `{"trials":[{"ndcg@10":1,"k1":0.5,"b":0.75,"weights":{"title":0.5}},{"weights":{"title":2}}]}`)
	if trials := harness.JSON(ingestRun(t, g, "", "eval set --json --sweep")).Get("trials").Items(); len(trials) != 27 {
		t.Errorf("tried %d settings", len(trials))
	}
	ingestFails(t, g, "eval .", "not a BEIR folder")
}
