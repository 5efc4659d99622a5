package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/cputime"
	"github.com/ctxgate/ctxgate/bench/internal/stats"
	"github.com/ctxgate/ctxgate/bench/internal/traffic"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/ledger"
)

// measureCost gives the whole process's CPU time for each record at a steady
// rate, with packing and indexing, less that of pacing the same loop idly.
func measureCost(ctx context.Context, book *ledger.Ledger, calls *traffic.Traffic, rate, seconds int) error {
	records := make([]*ledger.Record, rate*seconds)
	for i := range records {
		records[i] = calls.Next()
	}
	cputime.AwaitQuiet(os.Getpid()) // the ledger packs what it was filled with
	var refused error
	idle := paced(records, rate, func(*ledger.Record) {})
	busy := paced(records, rate, func(r *ledger.Record) {
		refused = errors.Join(refused, book.Admit())
		book.Append(r)
	})
	_, err := book.End(ctx)
	fmt.Printf("CPU for a record at %d a second: %.1f us\n", rate, (busy-idle).Seconds()*1e6/float64(len(records)))
	return errors.Join(refused, err)
}

func paced(records []*ledger.Record, rate int, handle func(*ledger.Record)) time.Duration {
	const ticks = 200 // a second
	runtime.GC()
	before := cputime.Of(os.Getpid())
	ticker := time.NewTicker(time.Second / ticks)
	defer ticker.Stop()
	for burst := range slices.Chunk(records, max(rate/ticks, 1)) {
		<-ticker.C
		for _, r := range burst {
			handle(r)
		}
	}
	return cputime.Of(os.Getpid()) - before
}

// timed prints the median and the 90th percentile of some runs.
func timed(name string, runs int, work func(run int) error) error {
	took := make([]time.Duration, runs)
	for i := range took {
		began := time.Now()
		if err := work(i); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		took[i] = time.Since(began)
	}
	ms := func(p int) float64 { return stats.Percentile(took, p).Seconds() * 1e3 }
	fmt.Printf("%-48s best %6.1f ms  median %6.1f ms  p90 %6.1f ms\n", name, ms(0), ms(50), ms(90))
	return nil
}

func expect(got, want int, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("found %d, not %d", got, want)
	}
	return err
}

func measureQueries(ctx context.Context, book *ledger.Ledger, calls *traffic.Traffic) error {
	tenant, whole := ledger.OfTenant("", "tenant-7"), ledger.Filter{Since: calls.Began, Until: time.Now().Add(time.Second)}
	return errors.Join(
		timed("one context's 20 calls", traffic.Tasks, func(run int) error {
			page, err := book.Calls(ctx, ledger.Filter{ContextID: traffic.TaskID(run)}, 0, 0)
			return expect(len(page.Records), traffic.CallsPerTask, err)
		}),
		timed("a tenant's latest 20 contexts", 10, func(int) error {
			found, err := book.Contexts(ctx, tenant, 20)
			return expect(len(found), 20, err)
		}),
		timed("the latest 100 refusals", 10, func(int) error {
			page, err := book.Recent(ctx, ledger.Filter{Refused: true}, 0, 100)
			return expect(len(page.Records), 100, err)
		}),
		timed("a chart of every record", 3, func(int) error {
			series, err := book.Series(ctx, whole, whole.Until.Sub(whole.Since)/100)
			counted := 0
			for _, interval := range series {
				counted += interval.Calls
			}
			return expect(counted, calls.Count, err)
		}),
	)
}

// measureCommand times the real binary, from its start to its exit.
func measureCommand(dir string) error {
	binary, err := process.Binary()
	if err != nil {
		return err
	}
	config := filepath.Join(dir, "Caddyfile")
	if err := os.WriteFile(config, fmt.Appendf(nil, ":8080 {\n\tctxgate {\n\t\tauth none\n\t\tdata_dir %q\n\t}\n}\n", dir), 0o600); err != nil {
		return err
	}
	return errors.Join(
		timed("`ctxgate trace ID`, 20 calls", traffic.Tasks, func(run int) error {
			out, err := exec.Command(binary, "trace", traffic.TaskID(run), "--config", config).Output()
			return expect(bytes.Count(out, []byte("tools/call")), traffic.CallsPerTask, err)
		}),
		timed("`ctxgate version`, which is start-up alone", traffic.Tasks, func(int) error { return exec.Command(binary, "version").Run() }),
	)
}
