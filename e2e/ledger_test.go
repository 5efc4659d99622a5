package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/sqlite"
)

const ledgerSkills = `
- name: report
  upstream: shop
  context_requirements:
    tenant_id: {required: true, type: string}
    year:      {required: true, type: integer}
- {name: notes, search: {collection: notes}}
`

func ledgerGateway(t *testing.T, block string, options ...harness.Option) (*harness.Gateway, *harness.Upstream) {
	up := harness.NewUpstream(t, harness.Modern)
	up.Echo("report", `{"type":"object","properties":{"tenant_id":{"type":"string"},"year":{"type":"integer"},"note":{}}}`)
	return harness.Start(t, ledgerBlock(up)+block, append(options, harness.Skills(ledgerSkills))...), up
}

func ledgerBlock(up *harness.Upstream) string {
	return harness.Tenants + "upstream shop mcp " + up.URL + "\n"
}

func ledgerReport(c harness.Caller) harness.Reply {
	return c.Post("/mcp/tools/report", `{"arguments":{"year":2024,"note":"private"}}`)
}

func ledgerRun(t *testing.T, g *harness.Gateway, args ...string) string {
	t.Helper()
	out, err := g.Run(args...)
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return out
}

func ledgerExport(t *testing.T, g *harness.Gateway, flags ...string) harness.JSON {
	t.Helper()
	lines := strings.TrimSpace(ledgerRun(t, g, append([]string{"ledger", "export"}, flags...)...))
	return harness.JSON("[" + strings.ReplaceAll(lines, "\n", ",") + "]")
}

// ledgerAwait waits until the exported records match a pattern.
func ledgerAwait(t *testing.T, g *harness.Gateway, pattern string, flags ...string) {
	t.Helper()
	var records harness.JSON
	defer func() { t.Helper(); records.Want(t, pattern) }() // to show the difference
	harness.Eventually(t, "the records", func() bool { records = ledgerExport(t, g, flags...); return records.Has(pattern) })
}

func TestTraceShowsWhatWasAskedDecidedAndAnswered(t *testing.T) {
	t.Parallel()
	g, _ := ledgerGateway(t, "")
	ann := g.As("acme", "ann").ContextID("task-1")
	ann.Post("/mcp/tools/report", `{}`).Want(400, "")
	trace := ann.MCP(harness.Modern).Tool("report", `{"year":2024,"note":"private"}`).Get("result._meta.context_provenance.trace_id")
	ann.Post("/mcp/tools/notes", `{"query":"lamp"}`).Want(200, "")
	ledgerReport(g.As("globex", "ann").ContextID("task-1"))
	ledgerReport(g.As("acme", "bob").ContextID("task-2"))

	calls := `{"context_id":"task-1","calls":[
		{"door":"rest","skill":"report","outcome":"context_validation_failed","missing_fields":["year"],"stages":{"upstream":null}},
		{"door":"mcp","method":"tools/call","skill":"report","upstream":"shop","mode":"strict","outcome":"ok","trace_id":` + string(trace) + `,
		 "tenant":"acme","subject":"ann","credential":"token","applied_filters":["tenant_id","year"],"arguments":null,"result":null,
		 "fields":{"tenant_id":{"value":"acme","source":"claim"},"year":{"value":2024,"source":"argument"}},
		 "stages":{"identify":{},"decide":{},"upstream":{},"search":null}},
		{"skill":"notes","outcome":"ok","stages":{"search":{},"upstream":null}}]}`
	g.As("acme", "ann").Get("/mcp/contexts/task-1").Want(200, calls)
	g.As("acme", "bob").Get("/mcp/contexts/task-1").Want(404, "")
	harness.Check(t, g.Stop())

	harness.JSON(ledgerRun(t, g, "trace", "task-1", "--tenant", "acme", "--json")).Want(t, calls)
	harness.Contains(t, ledgerRun(t, g, "trace", "task-1"), "task-1  tenant acme, subject ann", "task-1  tenant globex, subject ann",
		"tools/call report  context_validation_failed", "missing year", `tenant_id = "acme" (claim)`, "year = 2024 (argument)", "upstream shop")
	harness.JSON(ledgerRun(t, g, "trace", "--tenant", "acme", "--skill", "report", "--since", "1d", "--json")).Want(t, `{"contexts":[
		{"context_id":"task-2","subject":"bob","calls":1},{"context_id":"task-1","calls":3,"refused":1,"skills":["report","notes"]}]}`)
	harness.Contains(t, ledgerRun(t, g, "trace", "--subject", "bob"), "CONTEXT", "task-2")
	harness.Contains(t, ledgerRun(t, g, "trace", "--until", "2020-01-02 03:04"), "No context matches")
	for want, args := range map[string][]string{
		"no such call": {"trace", "task-3"}, "such as 30m": {"trace", "--since", "lately"}, "holds no ledger": {"trace", "--data-dir", "other"},
	} {
		if out, err := g.Run(args...); err == nil || !strings.Contains(out, want) {
			t.Errorf("%v: %v, %s", args, err, out)
		}
	}
}

func TestTraceFollowsCallsAndKeepsTheirTextOffTheTerminal(t *testing.T) {
	t.Parallel()
	g, _ := ledgerGateway(t, "ledger {\narguments\nresults\n}")
	const steering = "\x1b[2J\u009b\u202e\r"
	ann := g.As("acme"+steering, "ann"+steering).ContextID("task-1")
	follow := g.Command("trace", "task-1", "--follow", "--json")
	pipe, err := follow.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, follow.Start())
	t.Cleanup(func() { _ = follow.Process.Kill() })
	lines := bufio.NewScanner(pipe)
	for year := range 2 {
		arguments := fmt.Sprintf(`{"year":%d,"note":%s}`, year, harness.Marshal(steering))
		ann.Post("/mcp/tools/report", `{"arguments":`+arguments+`}`).Want(200, "")
		lines.Scan()
		harness.JSON(lines.Text()).Want(t, `{"arguments":`+arguments+`,"result":{"structuredContent":`+arguments+`}}`)
	}
	harness.Check(t, follow.Process.Signal(os.Interrupt))
	harness.Check(t, follow.Wait())
	for _, args := range [][]string{{"trace", "task-1"}, {"trace", "task-1", "--json"}, {"trace"}, {"trace", "--json"}, {"ledger", "export"}} {
		if out := ledgerRun(t, g, args...); strings.ContainsAny(out, "\x1b\u009b\u202e\r") || !strings.Contains(out, "[2J") {
			t.Errorf("%v printed %q", args, out)
		}
	}
}

// ledgerCall is a call that was answered.
type ledgerCall struct{ began, ended time.Time }

// ledgerLoad calls from several clients, runs during once they are under way,
// and returns the answered calls that the ledger lacks afterwards.
func ledgerLoad(t *testing.T, g *harness.Gateway, during func()) map[string]ledgerCall {
	var (
		mu      sync.Mutex
		callers sync.WaitGroup
	)
	answered, ann, started := map[string]ledgerCall{}, g.As("acme", "ann"), time.Now()
	for caller := range 4 {
		callers.Go(func() {
			for i := 0; ; i++ {
				id, began := fmt.Sprint("load-", caller, "-", i), time.Now()
				response, err := ann.ContextID(id).Open(context.Background(), http.MethodPost, "/mcp/tools/notes", `{"query":"lamp"}`)
				if err != nil {
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				if response.Body.Close(); response.StatusCode != http.StatusOK {
					t.Errorf("status %d", response.StatusCode)
					return
				}
				mu.Lock()
				answered[id] = ledgerCall{began, time.Now()}
				mu.Unlock()
			}
		})
	}
	harness.Eventually(t, "the load", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(answered) > 200 && time.Since(started) > 400*time.Millisecond
	})
	during()
	callers.Wait()
	for _, id := range ledgerExport(t, g).Each("context_id") {
		delete(answered, id)
	}
	return answered
}

func TestNoRecordIsLostInAShutdownUnderLoad(t *testing.T) {
	t.Parallel()
	g, _ := ledgerGateway(t, "")
	if lost := ledgerLoad(t, g, func() { harness.Check(t, g.Stop()) }); len(lost) > 0 {
		t.Errorf("%d records were lost at shutdown", len(lost))
	}
}

func TestAKilledGatewayLosesOnlyItsLastMomentAndNoReceipt(t *testing.T) {
	t.Parallel()
	g, _ := ledgerGateway(t, "")
	var receipt harness.JSON
	lost := ledgerLoad(t, g, func() {
		receipt = ledgerReport(g.As("acme", "ann").With("X-MCP-Receipt", "true")).Get("context_provenance.receipt")
		g.Kill()
	})
	for _, early := range lost {
		for _, late := range lost {
			if apart := late.began.Sub(early.ended); apart > 100*time.Millisecond {
				t.Fatalf("calls %v apart were both lost", apart)
			}
		}
	}
	harness.Check(t, g.Start())
	ledgerReport(g.As("acme", "ann")).Want(200, "")
	ledgerAwait(t, g, `[{"receipt":`+string(receipt)+`},{"receipt":null}]`, "--skill", "report")
}

func TestCallsAreRefusedWhileTheLedgerCannotBeWritten(t *testing.T) {
	t.Parallel()
	g, up := ledgerGateway(t, "", harness.SQLite())
	ann := g.As("acme", "ann")
	ledgerReport(ann).Want(200, "")
	ledgerAwait(t, g, `[{}]`)
	file, err := sqlite.Open(filepath.Join(g.Dir, "data", ledger.FileName), sqlite.Options{MustExist: true})
	harness.Check(t, err)
	defer file.Close()
	lock, err := file.Writer.Begin()
	harness.Check(t, err)

	harness.Eventually(t, "a refusal", func() bool { return ledgerReport(ann).Status != 200 })
	ran := len(up.Calls())
	ledgerReport(ann).Want(503, `{"error":"unavailable"}`)
	ann.MCP(harness.Modern).Tool("report", `{"year":2024}`).Refusal().Want(t, `{"error":"unavailable"}`)
	if len(up.Calls()) != ran {
		t.Error("a call ran that could not be recorded")
	}
	harness.Contains(t, metricsScrape(t, g), "ctxgate_ledger_backlog_records "+strconv.Itoa(ran-1)+"\n", `ctxgate_refusals_total{code="unavailable"} 3`)

	harness.Check(t, lock.Rollback())
	harness.Eventually(t, "recovery", func() bool { return ledgerReport(ann).Status == 200 })
	ledgerAwait(t, g, `[`+strings.Repeat(`{"outcome":"ok"},`, ran)+`{"outcome":"ok"}]`)
}

func TestTheLedgerKeepsItsRecordsOverAReloadUntilTheyExpire(t *testing.T) {
	t.Parallel()
	g, up := ledgerGateway(t, "")
	ann := g.As("acme", "ann")
	ledgerReport(ann)
	harness.Check(t, g.Reconfigure(ledgerBlock(up)+"ledger {\narguments\n}"))
	ledgerReport(ann)
	ledgerAwait(t, g, `[{"arguments":null},{"arguments":{"note":"private"}}]`)
	if err := g.Reconfigure(ledgerBlock(up) + "ledger {\nmax_size 5\n}"); err == nil || !strings.Contains(err.Error(), "at least 1MB") {
		t.Errorf("a size of 5 bytes: %v", err)
	}
	harness.Check(t, g.Reconfigure(ledgerBlock(up)+"ledger {\nretention 1s\n}"))
	harness.Eventually(t, "the records to expire", func() bool { return ledgerExport(t, g) == "[]" })
}

func TestAGatewayWithTheLedgerOffKeepsNone(t *testing.T) {
	t.Parallel()
	g, _ := ledgerGateway(t, "ledger off", harness.SQLite())
	ledgerReport(g.As("acme", "ann")).Want(200, "")
	if out, err := g.Run("ledger", "export"); err == nil || !strings.Contains(out, "ledger off") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestAnOwnerPagesThroughItsCallsEvenUnderAMintedID(t *testing.T) {
	t.Parallel()
	g, _ := ledgerGateway(t, "")
	ann := g.As("acme", "ann")
	minted := "/mcp/contexts/" + ledgerReport(ann).Get("context_id").Text()
	ann.Get(minted).Want(200, `{"scope":"request","calls":[{"skill":"report"}],"next_cursor":null}`)
	g.As("globex", "ann").Get(minted).Want(404, "")

	const page = 1000
	for range page + 1 {
		ann.ContextID("long").Post("/mcp/tools/notes", `{"query":"lamp"}`)
	}
	first := ann.Get("/mcp/contexts/long")
	if calls := len(first.Get("calls").Items()); calls != page {
		t.Errorf("the first page has %d calls", calls)
	}
	ann.Get("/mcp/contexts/long?cursor="+first.Get("next_cursor").Text()).Want(200, `{"calls":[{"skill":"notes"}],"next_cursor":null}`)
}
