// Command sqltools times sqlite_query and sqlite_fts_search against the same
// safely scoped SQL, prepared once and run directly through database/sql.
//
//	go run -tags sqlite_fts5 ./bench/sqltools -rows 100000,1000000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/stats"
	"github.com/ctxgate/ctxgate/internal/sqlite"
	"github.com/ctxgate/ctxgate/internal/sqltools"
)

func main() {
	sizes := flag.String("rows", "100000", "table sizes, separated by commas")
	tenants := flag.Int("tenants", 100, "tenants that share the rows")
	budget := flag.Duration("time", 300*time.Millisecond, "time to spend on each workload")
	flag.Parse()
	for size := range strings.SplitSeq(*sizes, ",") {
		rows, err := strconv.Atoi(size)
		if err != nil || *tenants < 1 || rows < *tenants {
			log.Fatalf("-rows %q: give whole numbers, none below -tenants", size)
		}
		if err := run(context.Background(), dataset{rows, *tenants}, *budget); err != nil {
			log.Fatal(err)
		}
	}
}

func run(ctx context.Context, data dataset, budget time.Duration) error {
	directory, err := os.MkdirTemp("", "sqltools")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "bench.db")
	db, err := data.create(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	tools, err := sqltools.New(sqltools.Config{Grants: []sqltools.Grant{{
		Database: path, Everyone: true, TenantColumn: "tenant_id", TimeoutMS: 60_000,
		Tables: []sqltools.Table{{Name: "tickets"}, {Name: "customers"}, {Name: "tickets_fts"}},
	}}})
	if err != nil {
		return err
	}
	defer tools.Close()

	fmt.Printf("\n%d rows, %d tenants, %s; medians\n", data.rows, data.tenants, sqlite.Driver)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "workload\tcalls\tdirect\ttool\ttool/direct\ttool/(direct+empty call)")
	var empty time.Duration
	for i, w := range workloads {
		t, err := measure(ctx, w, data, db, tools, budget)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		direct, tool := stats.Median(t.direct).Round(100*time.Nanosecond), stats.Median(t.tool).Round(100*time.Nanosecond)
		if i == 0 {
			empty = tool
		}
		fmt.Fprintf(out, "%s\t%d\t%v\t%v\t%.2f\t%.2f\n", w.name, len(t.tool), direct, tool, float64(tool)/float64(direct), float64(tool)/float64(direct+empty))
	}
	return out.Flush()
}

type timings struct{ direct, tool []time.Duration }

// measure gives both sides the same calls, taking turns to go first, and checks that they agree.
func measure(ctx context.Context, w workload, data dataset, db *sqlite.DB, tools *sqltools.Tools, budget time.Duration) (t timings, err error) {
	stmt, err := db.Reader.PrepareContext(ctx, w.direct)
	if err != nil {
		return t, err
	}
	defer stmt.Close()
	const minCalls = 15
	for i, start := 0, time.Now(); i < minCalls || time.Since(start) < budget; i++ {
		c := w.call(data, i)
		var want, got []any
		var directErr, toolErr error
		sides := []func(){
			func() { t.direct = append(t.direct, timed(func() { want, directErr = c.runDirect(ctx, stmt) })) },
			func() { t.tool = append(t.tool, timed(func() { got, toolErr = c.runTool(ctx, tools) })) },
		}
		sides[i%2]()
		sides[1-i%2]()
		if err := errors.Join(directErr, toolErr); err != nil {
			return t, err
		}
		if w.ownRanking && len(got) != len(want) || !w.ownRanking && fmt.Sprint(got) != fmt.Sprint(want) {
			return t, fmt.Errorf("the tool gave %v and direct SQL %v", got, want)
		}
	}
	return t, nil
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}
