package main

import (
	"fmt"
	"time"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/cputime"
	"github.com/ctxgate/ctxgate/bench/internal/memory"
	"github.com/ctxgate/ctxgate/bench/internal/traffic"
)

// endpoint is a request below /mcp, and text that its answer must hold.
type endpoint struct{ path, body, holds string }

var endpoints = []endpoint{
	{path: "/readyz"},
	{path: "/console", holds: "<html"},
	{path: "/console/api/calls", holds: `"context_id"`},
	{path: "/console/api/calls?refused=true", holds: "fiscal_year"},
	{path: "/console/api/calls?context_id=" + traffic.TaskID(0), holds: user},
	{path: "/console/api/calls?subject=nobody"},
	{path: "/console/api/contexts", holds: `"context_id"`},
	{path: "/console/api/contexts?subject=" + user, holds: user},
	{path: "/console/api/series?since=1h", holds: `"calls"`},
	{path: "/console/api/skills", holds: "tool_0"},
	{path: "/console/api/explain", body: `{"skill":"tool_0"}`, holds: tenant},
	{path: "/contexts", holds: "stored-"},
	{path: "/contexts?query=audit", holds: `"score"`},
	{path: "/contexts/stored-0", holds: "USD"},
	{path: "/contexts", body: `{"metadata":{"currency":"USD"}}`, holds: `"context_id"`},
}

func (in *installation) measureEndpoints() (rows []row, err error) {
	admin := in.As(tenant, user, "admin")
	cputime.AwaitQuiet(in.PID())
	for _, e := range endpoints {
		name := "GET " + e.path
		if e.body != "" {
			name = "POST " + e.path
		}
		c, err := in.measureEndpoint(admin, e)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		rows = append(rows, row{name, c})
	}
	return rows, nil
}

// measureEndpoint gives the median wall time and, since the kernel counts a
// running thread's time only now and then, the gateway's mean CPU time.
func (in *installation) measureEndpoint(caller gateclient.Caller, e endpoint) (cost, error) {
	if err := memory.ResetPeak(in.PID()); err != nil {
		return cost{}, err
	}
	before, sent := cputime.Of(in.PID()), 0
	c, err := medianOf(*requests, func() (cost, error) {
		sent++
		began := time.Now()
		_, err := caller.Fetch(e.path, e.body, e.holds)
		return cost{wall: time.Since(began)}, err
	})
	c.cpu, c.peak = (cputime.Of(in.PID())-before)/time.Duration(sent), memory.Of(in.PID()).Peak
	return c, err
}
