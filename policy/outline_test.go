package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// describeShape lists all that a binder reads of a schema, other than to validate.
func describeShape(root *jsonschema.Schema) (lines []string) {
	places := func(schemas []*jsonschema.Schema) (locations []string) {
		for _, s := range schemas {
			locations = append(locations, s.Location)
		}
		return locations
	}
	for _, s := range reachable(shape{root}, subschemas) {
		one := shape{s}
		lines = append(lines, fmt.Sprint(s.Location, typesOf(one), one.names(), one.freeForm(), places(branches(s)), places(unnamedParts(s))))
	}
	slices.Sort(lines)
	return lines
}

// outlinesTruly reports whether the schema has an outline.
func outlinesTruly(t *testing.T, text []byte) bool {
	document, err := parseSchema(text)
	if err != nil {
		return false
	}
	outlined := outline(document, outlineRoot)
	if outlined == nil {
		return false
	}
	compiled, err := compileSchema(document, false)
	if err != nil {
		t.Fatalf("%s has an outline, but: %v", text, err)
	}
	if got, want := describeShape(outlined), describeShape(compiled); !slices.Equal(got, want) {
		t.Fatalf("%s is outlined as\n%q, and compiled as\n%q", text, got, want)
	}
	return true
}

const (
	someKeywords = `type properties additionalProperties items allOf anyOf oneOf title description format $comment uniqueItems
		deprecated readOnly writeOnly minLength maxLength minItems maxItems minProperties maxProperties minimum maximum
		exclusiveMinimum exclusiveMaximum required enum pattern examples default const x-own $schema $id $ref not`
	someOperands = `"string" "text" "(" "(?!a)" "" true false null 0 3 -1 1.5 2.0 1e9999 99999999999 {} [] ["string","null"]
		["string","string"] ["a","\u0061"] [1,2] [1,1.0] [0,-0] [null,null] [1e9999] [[]] {"a":1} {"$id":"#"} [{}]`
	someDrafts = `"https://json-schema.org/draft/2020-12/schema" "https://json-schema.org/draft/2020-12/schema#" "other"
		"http://json-schema.org/draft-07/schema#" "http://json-schema.org/draft-07/schema" "http://json-schema.org/draft-04/schema#"`
)

// roughSchema gives keywords operands that may not suit them.
func (g generator) roughSchema(depth int) *rawjson.Node {
	schema := rawjson.Object()
	if g.IntN(2) == 0 {
		schema.Set(g.pick(someKeywords), rawjson.Raw([]byte(g.pick(someOperands))))
	}
	if g.IntN(5-depth*2) == 0 && g.IntN(2) == 0 {
		schema.Set("$schema", rawjson.Raw([]byte(g.pick(someDrafts))))
	}
	for range g.IntN(depth + 1) {
		switch keyword := g.pick("properties properties additionalProperties items allOf anyOf oneOf"); keyword {
		case "properties":
			schema.Child(keyword).Set(g.pick("a a/b ~0 50% 名 #? $id type"), g.roughSchema(depth-1))
		case "additionalProperties", "items":
			schema.Set(keyword, g.roughSchema(depth-1))
		default:
			schema.Set(keyword, rawjson.Array(g.roughSchema(depth-1), rawjson.Object()))
		}
	}
	return schema
}

func TestWhatHasAnOutlineCompilesToTheSameShape(t *testing.T) {
	g, outlined := generator{rand.New(rand.NewPCG(7, 8))}, 0
	const tries = 30_000
	for range tries {
		if outlinesTruly(t, g.roughSchema(2).Bytes()) {
			outlined++
		}
	}
	if outlined < tries/10 || outlined > tries*9/10 {
		t.Errorf("%d of %d schemas had an outline", outlined, tries)
	}
}

func FuzzWhatHasAnOutlineCompilesToTheSameShape(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(9, 10))}
	for range 100 {
		f.Add([]byte(g.roughSchema(2).Bytes()))
	}
	f.Fuzz(func(t *testing.T, text []byte) { outlinesTruly(t, text) })
}
