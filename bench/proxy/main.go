// Command proxy measures the gateway's CPU time per call, beside that of
// Caddy's reverse_proxy in the same binary before the same mock. The two take
// turns, and each figure is over all the rounds, since a median could miss the garbage collections. It needs Linux's /proc.
// The rows on PostgreSQL run if CTXGATE_TEST_POSTGRES names a server.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"time"

	"github.com/ctxgate/ctxgate/internal/testdb"
)

var (
	only    = flag.String("only", "", "run the workloads whose name matches this pattern")
	rounds  = flag.Int("rounds", 15, "turns of each side")
	turn    = flag.Duration("turn", 300*time.Millisecond, "length of a turn")
	profile = flag.String("profile", "", "write profiles of the gateway to files that begin so")
	soak    = flag.Duration("soak", 0, "instead, keep one gateway at full load for this long")
	asChild = flag.Bool("stdio", false, "be the stdio upstream")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if *asChild {
		serveStdio(os.Stdin, os.Stdout)
		return
	}
	if *soak > 0 {
		if err := workloads[0].soak(*soak); err != nil {
			log.Fatal(err)
		}
		return
	}
	fmt.Printf("%-44s %12s %14s %7s %9s\n", "CPU per call, 16 connections", "gateway", "baseline", "ratio", "calls/s")
	for _, w := range workloads {
		if !regexp.MustCompile(*only).MatchString(w.name) || w.postgres && os.Getenv(testdb.Variable) == "" {
			continue
		}
		if err := w.run(); err != nil {
			log.Fatalf("%s: %v", w.name, err)
		}
	}
}

func (w workload) run() error {
	service, store := startMock(w), ""
	defer service.Close()
	if w.postgres {
		url, drop, err := testdb.NewSchema()
		if err != nil {
			return err
		}
		defer func() { _ = drop() }()
		store = "store postgres " + url
	}
	gateway, err := w.startGateway(service.URL, store)
	if err != nil {
		return err
	}
	defer gateway.Close()
	if w.againstSmall {
		service = startMock(w.small())
		defer service.Close()
	}
	baseline, err := w.startBaseline(service.URL)
	if err != nil {
		return err
	}
	defer baseline.Close()

	var ours, theirs sample
	for round := range *rounds + 1 {
		a, err := gateway.measure(*turn)
		if err != nil {
			return err
		}
		b, err := baseline.measure(*turn)
		if err != nil {
			return err
		}
		if round > 0 { // the first warms both up
			ours, theirs = ours.plus(a), theirs.plus(b)
		}
	}
	fmt.Printf("%-44s %9.0f µs %11.0f µs %7.2f %9.0f\n", w.name, ours.microseconds(), theirs.microseconds(), ours.microseconds()/theirs.microseconds(), ours.perSecond())
	if *profile != "" {
		return gateway.profile(*profile)
	}
	return nil
}
