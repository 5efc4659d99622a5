// Command footprint measures the built gateway at rest, under the default
// set-up: its memory when idle, its time to start with many skills, and its
// memory for each idle stream. The baseline is Caddy's reverse_proxy in the same
// binary. Memory is RssAnon in /proc/PID/status, so it runs on Linux.
//
//	go run -tags sqlite_fts5,sqlite_math_functions ./bench/footprint
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/cputime"
	"github.com/ctxgate/ctxgate/bench/internal/memory"
	"github.com/ctxgate/ctxgate/bench/internal/mock"
)

var (
	run     = flag.String("run", "idle,start,streams", "the measurements to take")
	skills  = flag.Int("skills", 10_000, "skills in the file")
	rounds  = flag.Int("rounds", 5, "starts for each first request")
	streams = flag.Int("streams", 10_000, "idle streams")
	callers = flag.Int("callers", 1000, "users who share the streams, ten to a tenant")
	profile = flag.String("profile", "", "write the gateway's heap and goroutine profiles, with the streams open, to files that begin so")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	measurements := map[string]func() error{"idle": benchIdle, "start": benchStart, "streams": benchStreams}
	for name := range strings.SplitSeq(*run, ",") {
		if measurements[name] == nil {
			log.Fatalf("there is no measurement named %q", name)
		}
		if err := measurements[name](); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
		fmt.Println()
	}
}

// side prepares a process before an MCP upstream.
type side func(upstream string) (gateclient.Site, error)

func gateway(upstream string) (gateclient.Site, error) {
	return gateclient.Guarded("upstream shop mcp "+upstream, "")
}

// atRest is the private memory, in megabytes, once the process has gone quiet.
func atRest(site gateclient.Site) float64 {
	time.Sleep(3 * time.Second) // an idle gateway returns spare memory within that
	cputime.AwaitQuiet(site.PID())
	return memory.Of(site.PID()).Private
}

func callOf(tool string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{}}}`
}

func benchIdle() error {
	fmt.Printf("%-16s %12s %14s\n", "Private memory", "started", "after a call")
	if err := idle("gateway", gateway); err != nil {
		return err
	}
	return idle("reverse_proxy", gateclient.Baseline)
}

func idle(name string, prepare side) error {
	service := httptest.NewServer(&mock.Server{Tools: mock.Tools(10)})
	defer service.Close()
	site, err := prepare(service.URL)
	if err != nil {
		return err
	}
	defer site.Close()
	if err := site.Start(); err != nil {
		return err
	}
	started := atRest(site)
	if _, err := site.As("acme", "ann").Fetch("", callOf("tool_0"), mock.Served); err != nil {
		return err
	}
	fmt.Printf("%-16s %9.1f MB %11.1f MB\n", name, started, atRest(site))
	return nil
}
