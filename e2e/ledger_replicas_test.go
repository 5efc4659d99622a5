//go:build postgres

package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func TestReplicasKeepOneLedger(t *testing.T) {
	t.Parallel()
	first := backupStart(t, harness.Postgres(testdb.Postgres(t)))
	replicas := []*harness.Gateway{first, first.Replica()}
	const calls = 100
	var callers sync.WaitGroup
	for i, g := range replicas {
		callers.Go(func() {
			for n := range calls {
				backupSearch(g.As(fmt.Sprint("tenant-", i), "ann").ContextID(fmt.Sprint(n))).Want(200, "")
			}
		})
	}
	callers.Wait()
	for i, g := range replicas {
		reader := replicas[1-i].As(fmt.Sprint("tenant-", i), "ann", "read:ledger")
		harness.Eventually(t, "the other replica's last call", func() bool { return reader.Get(fmt.Sprint("/mcp/contexts/", calls-1)).Get("calls.0") != "" })
		reader.Get(consoleAPI+"calls?context_id=7&skill=notes").Want(200, `{"calls":[{"outcome":"ok"}]}`)
		var want []string
		for n := range calls {
			want = append(want, fmt.Sprint(n))
		}
		if got := ledgerExport(t, g, "--tenant", fmt.Sprint("tenant-", i), "--skill", "notes").Each("context_id"); !slices.Equal(got, want) {
			t.Errorf("replica %d recorded %v", i, got)
		}
	}
	harness.Contains(t, ledgerRun(t, replicas[1], "trace", "7"), "tenant tenant-0", "tenant tenant-1")
	ledgerRun(t, replicas[1], "tenant", "erase", "tenant-0", "--yes")
	first.As("tenant-0", "ann").Get("/mcp/contexts/7").Want(404, "")
	first.As("tenant-1", "ann").Get("/mcp/contexts/7").Want(200, `{"calls":[{"skill":"notes"}]}`)
}
