package main

import (
	"fmt"
	"net/http/httptest"
	"time"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/corpus"
	"github.com/ctxgate/ctxgate/bench/internal/cputime"
	"github.com/ctxgate/ctxgate/bench/internal/memory"
	"github.com/ctxgate/ctxgate/bench/internal/mock"
	"github.com/ctxgate/ctxgate/bench/internal/stats"
)

// first is the first request that a new process gets.
type first struct {
	name              string
	site              gateclient.Site
	path, body, holds string

	wall, cpu, peak []float64
}

func benchStart() error {
	text, err := corpus.NewText("")
	if err != nil {
		return err
	}
	all := text.Skills(*skills)
	file, err := corpus.SkillsFile(all)
	if err != nil {
		return err
	}
	service := httptest.NewServer(&mock.Server{})
	defer service.Close()
	site, err := gateclient.Guarded("upstream tools http "+service.URL+" {\nbind tenant_id header X-Tenant\n}", file)
	if err != nil {
		return err
	}
	defer site.Close()
	baseline, err := gateclient.Baseline(service.URL)
	if err != nil {
		return err
	}
	defer baseline.Close()

	last := all[len(all)-1]
	fmt.Printf("%-44s %9s %9s %14s\n", fmt.Sprintf("Start to answer, %d skills, %.1f MB of YAML", len(all), float64(len(file))/1e6), "wall", "CPU", "peak resident")
	return compareStarts([]*first{
		{name: "tools/call", site: site, body: callOf(last.Name), holds: mock.Served},
		{name: "tools/list", site: site, body: `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, holds: `"inputSchema"`},
		{name: "a route", site: site, path: "/route", body: `{"query":"` + last.Description + `"}`, holds: last.Name},
		{name: "reverse_proxy, a call", site: baseline, body: callOf(last.Name), holds: mock.Served},
	})
}

func compareStarts(requests []*first) error {
	for range *rounds {
		for _, f := range requests {
			if err := f.measure(); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
		}
	}
	for _, f := range requests {
		fmt.Printf("%-44s %7.2f s %7.2f s %11.0f MB\n", f.name, stats.Median(f.wall), stats.Median(f.cpu), stats.Median(f.peak))
	}
	return nil
}

func (f *first) measure() error {
	caller, began := f.site.As("acme", "ann"), time.Now()
	if err := f.site.Start(); err != nil {
		return err
	}
	if _, err := caller.Fetch(f.path, f.body, f.holds); err != nil {
		return err
	}
	f.wall = append(f.wall, time.Since(began).Seconds())
	f.cpu, f.peak = append(f.cpu, cputime.Of(f.site.PID()).Seconds()), append(f.peak, memory.Of(f.site.PID()).Peak)
	caller.Client.CloseIdleConnections()
	return f.site.Stop()
}
