//go:build postgres

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

// outageLoad is what the callers of one test have met.
type outageLoad struct {
	t *testing.T
	// Only a request that overlaps the kill may lose its connection.
	killBegun, killDone atomic.Bool
	rounds, unavailable atomic.Int64
}

// post returns a successful answer, or "" after a clear refusal.
func (l *outageLoad) post(c harness.Caller, path, body string) harness.JSON {
	afterKill := l.killDone.Load()
	response, err := c.Open(context.Background(), http.MethodPost, path, body)
	var content []byte
	if err == nil {
		defer response.Body.Close()
		content, err = io.ReadAll(response.Body)
	}
	if err != nil || response.StatusCode == http.StatusBadGateway && len(content) == 0 { // the balancer's own
		if afterKill || !l.killBegun.Load() {
			l.t.Errorf("%s broke off: %v", path, err)
		}
		return ""
	}
	answer := harness.JSON(content)
	for answer = range harness.Events(strings.NewReader(string(content))) {
	}
	switch refusal := (harness.Reply{Body: answer}).Refusal(); {
	case response.StatusCode == http.StatusOK && refusal == "" && answer.Get("error") == "":
		return answer
	case refusal.Has(`{"error":"unavailable"}`) && (response.StatusCode == http.StatusServiceUnavailable ||
		response.Header.Get("Content-Type") == "text/event-stream"): // whose status had been sent
		l.unavailable.Add(1)
	default:
		l.t.Errorf("%s answered %d %s", path, response.StatusCode, answer)
	}
	return ""
}

// work pins a context, calls under it in both eras, uploads and searches, and
// checks every answer that it gets.
func (l *outageLoad) work(ctx context.Context, c harness.Caller, tenant string, sessions []harness.Session) {
	for i := 0; ctx.Err() == nil && !l.t.Failed(); i++ {
		word := fmt.Sprintf("w%dx", i)
		project := tenant + word
		want := `{"result":{"structuredContent":{"tenant_id":"` + tenant + `","project":"` + project + `"}}}`
		whole := true
		check := func(answer harness.JSON, pattern string) bool {
			if whole = whole && answer != ""; answer != "" {
				answer.Want(l.t, pattern)
			}
			return answer != ""
		}
		if check(l.post(c.ContextID(word), "/mcp/tools/echo", `{"context":{"project":"`+project+`"}}`), want) {
			for _, session := range sessions {
				caller, body := session.Request("1", "tools/call", `{"name":"echo"}`)
				check(l.post(caller.ContextID(word), "/mcp", body), want)
			}
		}
		if check(l.post(c, "/mcp/collections/notes/documents", `[{"id":"`+project+`","text":"`+word+`"}]`), `{"status":"ok"}`) {
			found := l.post(c, "/mcp/tools/notes", `{"arguments":{"query":"`+word+`"}}`)
			if check(found, `{}`) && !slices.Equal(found.Get("results").Each("id"), []string{project}) {
				l.t.Errorf("%s searched for %s and got %s", tenant, word, found)
			}
		}
		if whole {
			l.rounds.Add(1)
		}
	}
}

func (l *outageLoad) await(what string, counter *atomic.Int64, more int64) {
	l.t.Helper()
	enough := counter.Load() + more
	harness.Eventually(l.t, what, func() bool { return l.t.Failed() || counter.Load() >= enough })
}

func TestReplicasUnderLoadSurviveAKillAndADatabaseRestart(t *testing.T) {
	t.Parallel()
	postgres, up := testdb.StartServer(t), harness.NewUpstream(t, harness.Legacy)
	up.Echo("echo", `{"type":"object","properties":{"tenant_id":{"type":"string"},"project":{"type":"string"}}}`)
	set := startReplicas(t, 3, harness.Tenants+"limit tenant {\nrate 10000/s\nconcurrency 1000\n}\nupstream shop mcp "+up.URL,
		harness.Skills(lifecycleSkills), harness.Postgres(postgres.URL))
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	loads := make([]outageLoad, 6)
	for i := range loads {
		tenant := fmt.Sprint("tenant", i)
		c := set.as(tenant, "ann", "write:documents")
		set.turn.Store(int64(i)) // each replica begins with some of the sessions
		sessions := []harness.Session{c.MCP(harness.Legacy), c.MCP(harness.Modern)}
		loads[i].t = t
		callers.Go(func() { loads[i].work(ctx, c, tenant, sessions) })
	}
	each := func(do func(*outageLoad)) {
		for i := range loads {
			do(&loads[i])
		}
	}
	works := func(l *outageLoad) { l.await("every tenant to be served", &l.rounds, 3) }
	awaitReadiness := func(status int) {
		for _, g := range set.all[1:] {
			harness.Eventually(t, "readiness to change", func() bool { return g.Get("/mcp/readyz").Status == status })
			g.Get("/mcp/healthz").Want(http.StatusOK, "")
		}
	}
	each(works)
	each(func(l *outageLoad) { l.killBegun.Store(true) })
	set.all[0].Kill()
	each(func(l *outageLoad) { l.killDone.Store(true) })
	for _, end := range []func(){postgres.Crash, postgres.Stop} {
		end()
		awaitReadiness(http.StatusServiceUnavailable)
		each(func(l *outageLoad) { l.await("refusals", &l.unavailable, 3) })
		postgres.Start()
		awaitReadiness(http.StatusOK)
		each(works)
	}
	harness.Check(t, set.all[0].Start())
	each(works)
}
