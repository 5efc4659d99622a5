package policy

import (
	"slices"
	"sync"

	"github.com/maypok86/otter/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// leaf is the schema of a property that has no properties of its own. Without
// their descriptions most are alike, and a compiled one takes a kilobyte, so
// skills share them.
type leaf struct {
	schema *jsonschema.Schema
	plain  *plainSchema
}

const (
	// recentLeafBytes bounds the leaves that are kept for sharing: their text, and leafBytes each.
	recentLeafBytes = 1 << 20
	leafBytes       = 1 << 10
)

var recentLeaves = sync.OnceValue(func() *otter.Cache[string, leaf] {
	return otter.Must(&otter.Options[string, leaf]{
		MaximumWeight: recentLeafBytes,
		Weigher:       func(text string, _ leaf) uint32 { return uint32(leafBytes + len(text)) },
	})
})

// shareLeaves puts shared leaves into a document's schema and its plain form,
// which may be nil. The schema then has no true locations.
func shareLeaves(document *rawjson.Node, schema *jsonschema.Schema, plain *plainSchema) {
	if plain == nil {
		plain = new(plainSchema)
	}
	for _, property := range document.Get("properties").Members() {
		own := schema.Properties[property.Name]
		if own == nil { // an old draft ignores what stands beside a $ref
			return
		}
		shared, ok := leafOf(property.Value, outlinedDrafts[own.DraftVersion])
		if !ok {
			shareLeaves(property.Value, own, plain.properties[property.Name])
			continue
		}
		if schema.Properties[property.Name] = shared.schema; plain.properties != nil {
			plain.properties[property.Name] = shared.plain
		}
	}
}

// leafOf takes only what has an outline, which means the same wherever it stands,
// and is no object, since makeObject tells their places apart by their schemas.
func leafOf(property *rawjson.Node, draft string) (_ leaf, ok bool) {
	hasProperties := func(s *jsonschema.Schema) bool { return s.Properties != nil }
	if kind := property.Get("type").Text(); draft == "" || kind == "" || kind == "object" || property.Get("properties") != nil {
		return leaf{}, false
	} else if outlined := outline(property, ""); outlined == nil || slices.ContainsFunc(reachable(shape{outlined}, subschemas), hasProperties) {
		return leaf{}, false
	}
	bare := property.Copy(1).Set("$schema", rawjson.String(draft))
	bare.DeleteFunc(func(m rawjson.Member) bool { return m.Name == "default" || slices.Contains(annotations, m.Name) })
	text := string(bare.Bytes())
	shared, found := recentLeaves().GetIfPresent(text)
	if !found {
		shared.schema, _ = compileSchema(bare, false) // what has an outline compiles
		shared.plain = plainOf(shared.schema)
		recentLeaves().Set(text, shared)
	}
	return shared, true
}
