// Command scaling looks for work that grows faster than its input. It sends the
// built gateway each kind of request at three sizes, each ten times the last,
// and prints the processor time that the gateway used. It reads /proc, so it
// runs on Linux.
//
//	go run -tags sqlite_fts5,sqlite_math_functions ./bench/scaling
package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/cputime"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
)

var (
	run   = flag.String("run", "", "a regular expression that chooses workloads by name")
	least = flag.Duration("for", 150*time.Millisecond, "processor time to spend on each size, at least")
)

func main() {
	flag.Parse()
	chosen := regexp.MustCompile(*run)
	service := httptest.NewServer(http.HandlerFunc(serveUpstream))
	defer service.Close()
	fmt.Printf("%-44s %7s %9s %9s %9s %7s %7s\n", "ms of CPU for", "n", "n", "10n", "100n", "growth", "growth")
	for _, w := range workloads {
		if !chosen.MatchString(w.name) {
			continue
		}
		costs, err := w.measure(service.URL)
		if err != nil {
			log.Fatalf("%s: %v", w.name, err)
		}
		fmt.Printf("%-44s %7d %9.2f %9.2f %9.2f %7.1f %7.1f\n", w.name, w.least, costs[0], costs[1], costs[2], costs[1]/costs[0], costs[2]/costs[1])
	}
}

// workload is one way in which input grows.
type workload struct {
	name  string
	least int
	// job makes the requests for a size.
	job func(n int) job
}

// job is requests to measure, after some that set the scene. Each round has a
// tenant of its own if fresh is set.
type job struct {
	before, measured []request
	fresh            bool
}

// request is a POST below /mcp that must be answered with the status, and a
// body that holds the text.
type request struct {
	path, body string
	status     int
	holds      string
}

// measure gives the milliseconds for each size, on a gateway of its own.
func (w workload) measure(upstreamURL string) (costs []float64, err error) {
	g, err := gateclient.Trusting(strings.ReplaceAll(block, "URL", upstreamURL), skills)
	if err != nil {
		return nil, err
	}
	defer g.Close()
	if err := g.Start(); err != nil {
		return nil, err
	}
	for i, n := range []int{w.least, w.least, 10 * w.least, 100 * w.least} {
		cost, err := w.job(n).cost(g, fmt.Sprint("size", i))
		if err != nil {
			return nil, fmt.Errorf("at %d: %w", n, err)
		}
		costs = append(costs, cost.Seconds()*1000)
	}
	return slices.Delete(costs, 0, 1), nil // the first only warms the gateway up
}

// cost is the mean processor time of a round.
func (j job) cost(g *process.Process, tenant string) (time.Duration, error) {
	if !j.fresh { // the first round compiles schemas and fills caches
		j.before = append(j.before, j.measured...)
	}
	if err := send(g, tenant, j.before); err != nil {
		return 0, err
	}
	start := cputime.Of(g.PID())
	for rounds := time.Duration(1); ; rounds++ {
		if j.fresh {
			tenant = fmt.Sprintf("%.5s-%d", tenant, rounds)
		}
		if err := send(g, tenant, j.measured); err != nil {
			return 0, err
		}
		if used := cputime.Of(g.PID()) - start; used >= *least {
			return used / rounds, nil
		}
	}
}

func send(g *process.Process, tenant string, requests []request) error {
	for _, r := range requests {
		post, err := http.NewRequest(http.MethodPost, g.URL+"/mcp"+r.path, strings.NewReader(r.body))
		if err != nil {
			return err
		}
		post.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "X-Mcp-Context": {`{"tenant_id":"` + tenant + `"}`}}
		answer, err := http.DefaultClient.Do(post)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(answer.Body)
		if answer.Body.Close(); err != nil {
			return err
		} else if answer.StatusCode != r.status || !bytes.Contains(body, []byte(r.holds)) {
			return fmt.Errorf("/mcp%s answered %d, not %d with %s: %.500s", r.path, answer.StatusCode, r.status, r.holds, body)
		}
	}
	return nil
}
