package main

import (
	"fmt"
	"runtime"
	"strconv"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/corpus"
	"github.com/ctxgate/ctxgate/bench/internal/stats"
	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/beir"
)

// benchRouting uses generated skills, and then real ones if there are any.
func benchRouting() error {
	text, err := corpus.NewText(*textFile)
	if err != nil {
		return err
	}
	tools, requests := make([]ftsindex.Tool, *skills), make([]string, 10**queries)
	for i := range tools {
		tools[i] = text.Tool()
	}
	for i := range requests {
		requests[i] = text.Passage(4, 16)
	}
	fmt.Printf("\n%-22s %9s %9s %10s %9s\n", fmt.Sprintf("routing, %d skills", *skills), "build ms", "heap MB", "median ms", "p99 ms")
	if err := route("generated", tools, requests); err != nil {
		return err
	}
	if tools, requests, err = realTools(); err != nil || len(tools) == 0 {
		return err
	}
	return route("tool sets, repeated", tools, requests)
}

func realTools() (tools []ftsindex.Tool, requests []string, err error) {
	for _, dir := range setsIn("tools") {
		set, err := beir.Load(dir)
		if err != nil {
			return nil, nil, err
		}
		more, err := set.Tools()
		if err != nil {
			return nil, nil, err
		}
		tools = append(tools, more...)
		for _, q := range set.Queries {
			requests = append(requests, q.Text)
		}
	}
	return tools, requests, nil
}

func route(name string, tools []ftsindex.Tool, requests []string) error {
	before, start := heapBytes(), time.Now()
	entries := make([]ftsindex.Entry, *skills)
	for i := range entries {
		tool := tools[i%len(tools)]
		tool.ID = strconv.Itoa(i)
		entries[i] = tool.Entry()
	}
	index := ftsindex.NewMemory(entries...)
	built := time.Since(start)
	heap := heapBytes() - before
	runtime.KeepAlive(tools)

	var routes timings
	for _, request := range requests {
		start := time.Now()
		if _, err := ftsindex.SearchMemory(ftsindex.MemoryQuery{Text: request, Limit: 3}, index); err != nil {
			return err
		}
		routes.since(start)
	}
	fmt.Printf("%-22s %9.0f %9.1f %10.3f %9.3f\n", name, ms(built), heap/1e6, ms(stats.Median(routes)), ms(stats.Percentile(routes, 99)))
	return nil
}

// heapBytes collects twice, because pools survive one collection.
func heapBytes() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
