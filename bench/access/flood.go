package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/stats"
)

const (
	floodConnections = 64
	// onset is left unmeasured after a flood begins or ends.
	onset = 500 * time.Millisecond
	pause = 2 * time.Millisecond // between the quiet tenant's calls
)

func measureFloods() {
	fmt.Printf("\n%-44s %10s %10s %6s %16s\n", "One tenant's p99; another has 64 connections", "quiet", "in flood", "ratio", "flood's calls/s")
	measureFlood("limit tenant at 500/s", "limit tenant {\nrate 500/s\n}")
	measureFlood("default limits", "")
}

func measureFlood(name, limit string) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"ok":true}`)
	}))
	defer service.Close()
	upstream := "upstream shop http " + service.URL + " {\nbind tenant_id header X-Tenant\n}\n"
	gateway := must(gateclient.Guarded(upstream+limit, "- {name: find, description: Find orders, upstream: shop, path: /find}"))
	defer gateway.Close()
	must(0, gateway.Start())
	as := func(name string) tenant {
		caller := gateway.As(name, "user")
		caller.Client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: floodConnections}}
		return tenant{caller}
	}
	quiet, noisy := as("quiet"), as("noisy")
	var alone, beside []time.Duration
	var served int64
	for range *rounds {
		alone = append(alone, quiet.latencies()...)
		stop := noisy.flood()
		beside = append(beside, quiet.latencies()...)
		served += stop()
	}
	before, during := p99(alone), p99(beside)
	fmt.Printf("%-44s %7.2f ms %7.2f ms %6.2f %16.0f\n", name, before, during, during/before, float64(served)/(onset+*turn).Seconds()/float64(*rounds))
}

type tenant struct{ gateclient.Caller }

// call reports whether it was served, and not refused for its rate.
func (t tenant) call() bool {
	response, err := t.Open("/tools/find", "{}")
	if err != nil {
		log.Panic(err)
	}
	defer response.Body.Close()
	if body := must(io.ReadAll(response.Body)); response.StatusCode != http.StatusOK && response.StatusCode != http.StatusTooManyRequests {
		log.Panicf("HTTP %d: %s", response.StatusCode, body)
	}
	return response.StatusCode == http.StatusOK
}

func (t tenant) latencies() (all []time.Duration) {
	time.Sleep(onset)
	for end := time.Now().Add(*turn); time.Now().Before(end); time.Sleep(pause) {
		began := time.Now()
		if !t.call() {
			log.Panic("the quiet tenant was refused")
		}
		all = append(all, time.Since(began))
	}
	return all
}

// flood calls without pause, heeding no Retry-After, until it is stopped.
func (t tenant) flood() (stop func() (served int64)) {
	ctx, cancel := context.WithCancel(context.Background())
	var connections sync.WaitGroup
	var served atomic.Int64
	for range floodConnections {
		connections.Go(func() {
			for ctx.Err() == nil {
				if t.call() {
					served.Add(1)
				}
			}
		})
	}
	return func() int64 {
		cancel()
		connections.Wait()
		return served.Load()
	}
}

// p99 is in milliseconds.
func p99(latencies []time.Duration) float64 {
	return stats.Percentile(latencies, 99).Seconds() * 1000
}
