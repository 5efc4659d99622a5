package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

func TestAnAttemptOnAnotherTenantIsFiledUnderTheCallersOwn(t *testing.T) {
	t.Parallel()
	g, _ := ledgerGateway(t, "")
	g.As("acme", "ann").Post("/mcp/tools/report", `{"context":{"tenant_id":"globex"}}`).Want(403, "")
	g.As("acme", "auditor", "read:ledger").Get(consoleAPI+"calls").Want(200, `{"calls":[{"tenant":"acme","subject":"ann","outcome":"context_forbidden"}]}`)
	if theirs := g.As("globex", "auditor", "read:ledger").Get(consoleAPI+"calls").Want(200, ""); len(theirs.Get("calls").Items()) > 0 {
		t.Errorf("the other tenant sees %s", theirs.Body)
	}
}

func TestASensitiveValueIsMaskedUnderAnotherSpellingAndAsAKey(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Modern)
	up.Echo("chart", `{"type":"object","properties":{"tenant_id":{},"patient":{"type":"string"},"beds":{}}}`)
	g := harness.Start(t, ledgerBlock(up)+"ledger {\narguments\nresults\n}",
		harness.Skills(`- {name: chart, upstream: shop, context_requirements: {patient: {required: true, type: string, sensitive: true}}}`))
	ann := g.As("acme", "ann", "read:ledger")
	ann.Post("/mcp/tools/chart", `{"context":{"Patient":"Quux"}}`).Want(400, "")
	ann.Post("/mcp/tools/chart", `{"arguments":{"Patient":"Quux"}}`).Want(400, "")
	ann.Post("/mcp/tools/chart", `{"arguments":{"patient":"Quux","beds":{"Quux":4}}}`).Want(200, `{"result":{"structuredContent":{"beds":{"Quux":4}}}}`)
	ledger := ann.Get(consoleAPI+"calls").Want(200, `{"calls":[{"arguments":{"beds":{}},"result":{}},{"arguments":{"Patient":"***"}},{"fields":{"Patient":{"value":"***"}}}]}`)
	if accounts := string(ledger.Body) + g.Logs(); strings.Contains(accounts, "Quux") {
		t.Errorf("the value is in the ledger or the log:\n%s", accounts)
	}
}

func TestAMaskedSubjectIsKeyedToItsInstallation(t *testing.T) {
	t.Parallel()
	subjects := map[string]bool{}
	for range 2 {
		g, _ := ledgerGateway(t, "sensitive user_id")
		ann := g.As("acme", "ann@example.com").ContextID("task")
		ledgerReport(ann)
		subjects[ann.Get("/mcp/contexts/task").Want(200, `{"calls":[{}]}`).Get("calls.0.subject").Text()] = true
	}
	if len(subjects) != 2 {
		t.Errorf("anyone can compute %v", subjects)
	}
}

func TestACallerLearnsNothingOfItsPlaceInTheLedger(t *testing.T) {
	t.Parallel()
	g, _ := ledgerGateway(t, "")
	ann := g.As("acme", "ann")
	ann.ContextID("task").Post("/mcp/tools/report", `{"context":{"junk":"`+strings.Repeat("x", 30_000)+`"}}`).Want(400, "")
	ann.Get("/mcp/contexts/task").Want(200, `{"calls":[{"seq":null,"oversize":["fields.junk"]}]}`)
	ann.Get("/mcp/contexts/task?cursor=1").Want(400, `{"error":"invalid_request"}`)
}

func TestNeitherASiblingNorARejectedReloadShortensRetention(t *testing.T) {
	t.Parallel()
	const brief = "ledger {\nretention 1s\n}\n"
	sibling := func(path, dataDir string) string {
		return fmt.Sprintf("}\nctxgate {\n%spath %s\ndata_dir %s\n", harness.Tenants, path, dataDir)
	}
	first := harness.Tenants + "data_dir data\n" + brief
	shared, reloaded := harness.Start(t, first+sibling("/other", "data"), harness.SQLite()), harness.Start(t, harness.Tenants, harness.SQLite())
	for _, g := range []*harness.Gateway{shared, reloaded} {
		g.As("acme", "ann").Post("/mcp/tools/missing", `{}`).Want(404, "")
	}
	if err := reloaded.Reconfigure(first + sibling("/other", "jwks.json")); err == nil || !strings.Contains(err.Error(), "data_dir") {
		t.Fatalf("a file as the data directory: %v", err)
	}

	clock, _ := ledgerGateway(t, brief)
	clock.As("acme", "ann", "read:ledger").ContextID("later").Post("/mcp/tools/missing", `{}`)
	harness.Eventually(t, "a later record to expire", func() bool {
		return clock.As("acme", "ann", "read:ledger").Get(consoleAPI+"calls").Want(200, "").Get("calls.0") == ""
	})
	for _, g := range []*harness.Gateway{shared, reloaded} {
		ledgerAwait(t, g, `[{"outcome":"not_found"}]`, "--data-dir", "data")
	}
}
