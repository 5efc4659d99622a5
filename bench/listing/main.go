// Command listing puts real tool definitions behind the built gateway, one
// upstream for each server, and checks that all are listed as they were. It
// then times tools/list for a legacy client.
//
//	go run ./bench/listing [-copies N] [FILE]
package main

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/mock"
	"github.com/ctxgate/ctxgate/bench/internal/stats"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/policy"
)

var copies = flag.Int("copies", 1, "how many upstreams stand for each server")

func main() {
	flag.Parse()
	if err := run(cmp.Or(flag.Arg(0), "../shared/data/mcp-tools.jsonl")); err != nil {
		log.Fatal(err)
	}
}

func run(file string) error {
	servers, err := read(file)
	if err != nil {
		return err
	}
	var upstreams strings.Builder
	mux, want := http.NewServeMux(), map[string]*rawjson.Node{}
	service := httptest.NewServer(mux)
	defer service.Close()
	for i, tools := range slices.Repeat(servers, *copies) {
		name := fmt.Sprint("s", i)
		mux.Handle("/"+name, &mock.Server{Tools: tools})
		fmt.Fprintf(&upstreams, "upstream %s mcp %s/%[1]s {\nprefix %[1]s_\n}\n", name, service.URL)
		for _, tool := range tools {
			want[name+"_"+tool.Get("name").Text()] = tool
		}
	}
	g, err := gateclient.Start(upstreams.String())
	if err != nil {
		return err
	}
	defer g.Close()
	listed, pages, err := g.Tools()
	// A list waits only so long for upstreams, which on a busy machine is not enough for hundreds.
	for deadline := time.Now().Add(time.Minute); err == nil && len(listed) < len(want) && time.Now().Before(deadline); {
		time.Sleep(time.Second)
		listed, pages, err = g.Tools()
	}
	if err != nil {
		return err
	}
	fmt.Printf("%d upstreams have %d tools, of which %d are listed in %d pages\n", len(servers)**copies, len(want), len(listed), len(pages))
	if err := compare(want, listed); err != nil {
		return fmt.Errorf("%w\n%s", err, g.Logs())
	}
	return timeList(g, pages)
}

// read groups the tools by server.
func read(file string) (servers [][]*rawjson.Node, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	places := map[string]int{}
	for line := range bytes.Lines(bytes.TrimSpace(data)) {
		tool, err := rawjson.Parse(line, 1)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		server := tool.Take("server").Text() + " " + tool.Take("source").Text()
		if _, known := places[server]; !known {
			places[server], servers = len(servers), append(servers, nil)
		}
		tool.Delete("origin")
		servers[places[server]] = append(servers[places[server]], tool)
	}
	return servers, nil
}

// compare allows one difference: a schema's tenant argument may be hidden.
func compare(want map[string]*rawjson.Node, listed []*rawjson.Node) (failures error) {
	intact, hidden := 0, 0
	for _, got := range listed {
		name := got.Get("name").Text()
		original := want[name].Clone().Set("name", got.Get("name"))
		delete(want, name)
		switch {
		case rawjson.Equal(got, original):
			intact++
		case rawjson.Equal(withoutTenant(got), withoutTenant(original)):
			hidden++
		default:
			failures = errors.Join(failures, fmt.Errorf("%s\n\tis listed as\n%s", original.Bytes(), got.Bytes()))
		}
	}
	for name := range want {
		failures = errors.Join(failures, fmt.Errorf("%s is not listed", name))
	}
	fmt.Printf("%d are intact, and %d more but for their tenant argument\n", intact, hidden)
	return failures
}

func withoutTenant(node *rawjson.Node) *rawjson.Node {
	node.Get("properties").DeleteFunc(func(m rawjson.Member) bool { return policy.SameName(m.Name, policy.TenantField) })
	node.Get("required").DeleteFunc(func(m rawjson.Member) bool { return policy.SameName(m.Value.Text(), policy.TenantField) })
	node.DeleteFunc(func(m rawjson.Member) bool { return m.Name == "required" && string(m.Value.Bytes()) == "[]" })
	for _, member := range node.Members() {
		withoutTenant(member.Value)
	}
	return node
}

func timeList(g *gateclient.Gateway, pages []*rawjson.Node) error {
	times := make([]time.Duration, 21)
	for i := range times {
		start := time.Now()
		for _, params := range pages {
			if _, err := g.Post(mcp.ListTools, params); err != nil {
				return err
			}
		}
		times[i] = time.Since(start)
	}
	fmt.Printf("the whole list takes %v (median of %d)\n", stats.Median(times).Round(100*time.Microsecond), len(times))
	return nil
}
