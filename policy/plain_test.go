package policy

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices string) string {
	each := strings.Fields(choices)
	return each[g.IntN(len(each))]
}

const someNumbers = "0 1 -1 2 3 2.0 2.5 -0 1e1 1e9999 9223372036854775807 -9223372036854775808 4611686018427387903"

func (g generator) value(depth int) string {
	switch kind := g.IntN(6); {
	case kind < 2 && depth > 0:
		object := rawjson.Object()
		for range g.IntN(3) {
			object.Set(g.pick("a b c"), rawjson.Raw([]byte(g.value(depth-1))))
		}
		return string(object.Bytes())
	case kind == 2 && depth > 0:
		return g.pick("[] [1,1] [" + g.value(depth-1) + "] [" + g.value(depth-1) + "," + g.value(depth-1) + "]")
	case kind%2 == 0:
		return g.pick(someNumbers)
	}
	return g.pick(`null true false "" "a" "\u0061" "ab" "éé" "😀" "1" "2024-01-01"`)
}

func (g generator) schema(depth int) string {
	if depth == 0 {
		return g.pick(`true false {} {"type":"string"} {"type":"integer"} {"type":"null"}`)
	}
	schema, below := rawjson.Object(), func() string { return g.schema(depth - 1) }
	for range g.IntN(4) {
		keywords := [][2]string{
			{"type", g.pick(`"object" "string" "integer" "number" "array" "boolean" ["string","null"]`)},
			{"enum", g.pick(`["a","1"] [1,"éé",null] [[]]`)}, {"const", g.value(0)}, {"required", g.pick(`["a"] ["b","c"]`)},
			{"properties", `{"a":` + below() + `,"b":` + below() + `}`}, {"patternProperties", `{"^c":` + below() + `}`},
			{g.pick("anyOf anyOf oneOf allOf prefixItems items"), "[" + below() + "," + below() + "]"},
			{g.pick("additionalProperties additionalProperties items items not contains additionalItems unevaluatedProperties"), below()},
			{g.pick("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"), g.pick(someNumbers + " true")},
			{g.pick("minLength maxLength minItems maxItems minProperties maxProperties"), g.pick("0 1 2")},
			{"pattern", g.pick(`"^a" "b$" "^(?!a)"`)}, {"format", `"date"`}, {"uniqueItems", "true"}, {"$ref", `"#/properties/a"`},
		}
		keyword := keywords[g.IntN(len(keywords))]
		schema.Set(keyword[0], rawjson.Raw([]byte(keyword[1])))
	}
	return string(schema.Bytes())
}

func TestWhatIsPlainlyValidIsValid(t *testing.T) {
	g, accepted, refused := generator{rand.New(rand.NewPCG(3, 4))}, 0, 0
	for range 3000 {
		document := rawjson.Raw([]byte(g.schema(2)))
		if draft := g.pick("04 07 - -"); draft != "-" {
			document.Set("$schema", rawjson.String("http://json-schema.org/draft-"+draft+"/schema#"))
		}
		schema, err := compileSchema(document, g.IntN(2) == 0)
		if err != nil {
			continue
		}
		plain := plainOf(schema)
		for range 30 {
			value := rawjson.Raw([]byte(g.value(2)))
			broken := validate(schema, nil, value, true)
			if broken != nil {
				refused++
			}
			if plain.accepts(value) {
				if accepted++; broken != nil {
					t.Fatalf("%s accepted %s, but %s", document.Bytes(), value.Bytes(), describe(broken))
				}
			}
		}
	}
	if accepted < 10_000 || refused < 10_000 {
		t.Errorf("only %d values were accepted plainly, and %d refused", accepted, refused)
	}
}
