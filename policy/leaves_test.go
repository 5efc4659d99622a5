package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

func TestSharedLeavesJudgeAsTheSchemasOwn(t *testing.T) {
	g, shared, refused := generator{rand.New(rand.NewPCG(11, 12))}, 0, 0
	reasons := func(broken []violation) (all []string) {
		for _, one := range broken {
			all = append(all, fmt.Sprint(one.path, one.missing, len(one.reason))) // a reason lists names in any order
		}
		return slices.Sorted(slices.Values(all))
	}
	for range 1500 {
		document := rawjson.Raw([]byte(g.schema(1)))
		document.Child("properties").Set("a", rawjson.Raw([]byte(g.schema(1)))).Set("c", rawjson.Raw([]byte(g.schema(2))))
		if a, kind := document.At("properties", "a"), g.pick("string integer array -"); a.IsObject() && kind != "-" {
			a.Set("type", rawjson.String(kind))
		}
		if draft := g.pick("04 07 - -"); draft != "-" {
			document.Set("$schema", rawjson.String("http://json-schema.org/draft-"+draft+"/schema#"))
		}
		own, err := compileSchema(document, false)
		if err != nil {
			continue
		}
		b := (&Rules{policy: &Policy{}, spec: Spec{Schema: document.Bytes()}}).callBinder()
		if a := b.schema.Properties["a"]; a != nil && a.Location == outlineRoot {
			shared++
		}
		for range 20 {
			value := rawjson.Raw([]byte(g.value(1)))
			value = rawjson.Object().Set(g.pick("a c"), value)
			want := reasons(validate(own, plainOf(own), value, b.costly))
			if got := reasons(validate(b.schema, b.plain, value, b.costly)); !slices.Equal(got, want) {
				t.Fatalf("%s says of %s: %q, want %q", document.Bytes(), value.Bytes(), got, want)
			}
			refused += min(len(want), 1)
		}
	}
	if shared < 150 || refused < 2000 {
		t.Errorf("only %d leaves were shared, and %d values refused", shared, refused)
	}
}
