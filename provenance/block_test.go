package provenance_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/policy"
	"github.com/ctxgate/ctxgate/provenance"
)

func TestABlockIsWrittenAsItsTagsSay(t *testing.T) {
	fields := policy.Fields{
		{Name: "year", Value: []byte("2024"), Source: policy.FromStored, Scope: "session", CoercedFrom: []byte(`"2024"`)},
		{Name: `é"`, Value: []byte(`{"a":[]}`), Source: policy.FromClaim},
	}
	full := provenance.Block{
		ContextID: `c\1`, Mode: policy.Adaptive, Skill: "a\nb", TraceID: "t", Fields: fields, Notes: fields[1:], AppliedFilters: []string{"year", `é"`},
		TimeRange: &policy.TimeRange{Start: time.Unix(0, 0).UTC(), End: time.Unix(9, 0).UTC()}, RelevanceThreshold: new(0.25), TotalMatched: new(0),
		Rerank: provenance.Reranked, SQL: []byte(`{"rows":1}`), Receipt: "r",
	}
	for member, value := range reflect.ValueOf(full).Fields() {
		if value.IsZero() {
			t.Errorf("give %s a value here", member.Name)
		}
	}
	for _, block := range []*provenance.Block{&full, {}} {
		if got, want := block.JSON(), rawjson.From(block).Bytes(); string(got) != string(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	var read provenance.Block
	if err := json.Unmarshal(full.JSON(), &read); err != nil || !reflect.DeepEqual(read, full) {
		t.Errorf("read back %+v (%v)", read, err)
	}
}
