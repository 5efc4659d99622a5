package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/corpus"
	"github.com/ctxgate/ctxgate/bench/internal/memory"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// service is never called.
const service = "upstream tools http http://127.0.0.1:1 {\nregistrable\n}"

func definitions(text *corpus.Text) (all []string) {
	for _, definition := range text.Skills(*skills) {
		all = append(all, string(rawjson.From(definition).Bytes()))
	}
	return all
}

// startIdle starts a gateway without skills, and returns its resident memory.
func startIdle() (gateway, memory.Use, error) {
	g, err := prepare(service, "[]")
	if err != nil {
		return g, memory.Use{}, err
	}
	if err := g.Start(); err != nil {
		g.Close()
		return g, memory.Use{}, err
	}
	return g, memory.Of(g.PID()), nil
}

func benchRegistered(text *corpus.Text) error {
	g, idle, err := startIdle()
	if err != nil {
		return err
	}
	defer g.Close()
	all, start := definitions(text), time.Now()
	_, err = g.parallel(func(i int) bool { return i < len(all) }, func(c *client, i int) error { return c.post("register", "", all[i], `"ok"`) })
	if err != nil {
		return err
	}
	fmt.Printf("registering %d skills: %.1f s\n", len(all), time.Since(start).Seconds())
	if err := routeOnce(g, text); err != nil {
		return err
	}
	reportAtRest(g, idle)
	return route("registered", g, idle, text)
}

func benchSkillsFile(text *corpus.Text) error {
	g, idle, err := startIdle()
	if err != nil {
		return err
	}
	defer g.Close()
	if err := g.WriteFile("skills.yaml", "["+strings.Join(definitions(text), ",\n")+"]"); err != nil {
		return err
	}
	if err := g.Stop(); err != nil {
		return err
	}
	start := time.Now()
	if err := g.Start(); err != nil {
		return err
	}
	listening := time.Since(start)
	if err := routeOnce(g, text); err != nil {
		return err
	}
	fmt.Printf("starting with a file of %d skills: listening after %.2f s, first route after %.2f s and %.2f s of CPU\n",
		*skills, listening.Seconds(), time.Since(start).Seconds(), g.cpu().Seconds())
	reportAtRest(g, idle)
	return route("file", g, idle, text)
}

// benchEmpty shows how much of the time and memory any call takes.
func benchEmpty(text *corpus.Text) error {
	g, idle, err := startIdle()
	if err != nil {
		return err
	}
	defer g.Close()
	fmt.Println("with no skills:")
	return route("empty", g, idle, text)
}

func reportAtRest(g gateway, idle memory.Use) {
	time.Sleep(3 * time.Second) // an idle gateway returns spare memory within that
	fmt.Println("loaded and indexed, before traffic:", g.memoryAbove(idle))
}

func routeOnce(g gateway, text *corpus.Text) error {
	c, err := g.dial()
	if err != nil {
		return err
	}
	defer c.Close()
	return c.post("route", "", request(text), `"skill_id"`)
}

func request(text *corpus.Text) string {
	return `{"query":"` + text.Passage(2, 12) + " " + strings.Join(text.Query(), " ") + `"}`
}

func route(name string, g gateway, idle memory.Use, text *corpus.Text) error {
	requests := make([]string, 30**queries)
	for i := range requests {
		requests[i] = request(text)
	}
	send := func(c *client, i int) error { return c.post("route", "", requests[i%len(requests)], "[") }
	if _, err := g.parallel(func(i int) bool { return i < len(requests) }, send); err != nil {
		return err
	}
	return g.profiled(name, func() error {
		start, cpu := time.Now(), g.cpu()
		routes, err := g.parallel(func(int) bool { return time.Since(start) < *duration }, send)
		if err == nil {
			fmt.Printf("%.0f routes a second, %.0f µs of the gateway's CPU each; %s\n",
				float64(routes)/time.Since(start).Seconds(), microseconds(g.cpu()-cpu, routes), g.memoryAbove(idle))
		}
		return err
	})
}
