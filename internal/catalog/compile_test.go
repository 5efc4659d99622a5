package catalog

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/policy"
)

// load makes the catalog of a skills file, before one http upstream.
func load(t *testing.T, skills string) (*Catalog, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "skills.yaml")
	if err := os.WriteFile(file, []byte(skills), 0o600); err != nil {
		t.Fatal(err)
	}
	definitions, err := skill.Load([]string{file})
	if err != nil {
		return nil, err
	}
	service := NewService(config.Upstream{Name: "shop", Kind: config.KindHTTP}, &upstream.Options{}, nil)
	return New(Options{Policy: &policy.Policy{Open: true}, Services: []*Service{service}, Definitions: definitions, Log: slog.New(slog.DiscardHandler)})
}

// manySkills takes three lines for each.
func manySkills(from, to int) string {
	var file strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&file, "- name: tool%d\n  path: /%[1]d\n  schema: {properties: {tenant_id: {type: string}, text: {type: string}}}\n", i)
	}
	return file.String()
}

func TestAMistakeDeepInALongFileNamesItsLine(t *testing.T) {
	for mistake, want := range map[string]string{
		"schema: {properties: {a: {type: text}}}":                "not a valid JSON Schema",
		"schema: {properties: {a: {pattern: '('}}}":              "JSON Schema",
		"schema: {required: [a, a]}":                             "not a valid JSON Schema",
		"schema: {properties: {a: {x-mcp-header: A}}}":           "x-mcp-header",
		`schema: '{"properties":{"a":{"x-mcp-he\u0061der":1}}}'`: "x-mcp-header",
		"path: /../a": "segment",
		"context_requirements: {a: {type: text}}": "is not known",
		"tags: a: b": "mapping values",
	} {
		_, err := load(t, manySkills(0, 500)+"- name: bad\n  "+mistake+"\n"+manySkills(500, 900))
		if err == nil || !strings.Contains(err.Error(), "skills.yaml:1502: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", mistake, err)
		}
	}
}

func TestASkillIsListedWithoutBeingCompiledForCalls(t *testing.T) {
	c, err := load(t, manySkills(0, 1))
	if err != nil {
		t.Fatal(err)
	}
	s := c.shared.Load().get(skill.Tool, "tool0")
	const want = `{"name":"tool0","inputSchema":{"properties":{"text":{"type":"string"}},"type":"object"}}`
	if listed := s.Listed(nil); string(listed) != want || s.compiled != nil {
		t.Errorf("it is listed as %s, and keeps %v", listed, s.compiled)
	}
}

func TestToolsPutWhileTheIndexIsMadeAreFound(t *testing.T) {
	c, err := load(t, manySkills(0, 400))
	if err != nil {
		t.Fatal(err)
	}
	tools := c.shared.Load().all(skill.Tool)
	changing := newShelf(tools[:200])
	var both sync.WaitGroup
	both.Go(func() { changing.searchIndex() })
	both.Go(func() {
		for i, tool := range tools[200:] {
			changing.put(tool.Name, tool)
			changing.put(tools[i].Name, nil)
		}
	})
	both.Wait()
	result, err := ftsindex.SearchMemory(ftsindex.MemoryQuery{Text: "text", Limit: 400}, changing.searchIndex())
	if err != nil || len(result.Hits) != 200 {
		t.Fatalf("%d were found: %v", len(result.Hits), err)
	}
	for _, hit := range result.Hits {
		if changing.get(skill.Tool, hit.ID) == nil {
			t.Errorf("%s is found, but was removed", hit.ID)
		}
	}
}
