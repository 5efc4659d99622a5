package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func TestRegistrationsAreCappedPerTenant(t *testing.T) {
	store := NewRegistrations(testdb.Open(t, testdb.Location(t)))
	full := make([]jsontext.Value, MaxRegistrations)
	for i := range full {
		full[i] = fmt.Appendf(nil, `{"id":"s%d"}`, i)
	}
	if err := store.Replace(t.Context(), "acme", full); err != nil {
		t.Fatal(err)
	}
	small, huge := jsontext.Value(`{}`), jsontext.Value(strings.Repeat(" ", MaxRegisteredBytes))
	for _, step := range []struct {
		tenant, id string
		definition jsontext.Value
		refused    bool
	}{
		{"acme", "new", small, true}, {"acme", "s1", small, false}, {"globex", "new", small, false},
		{"acme", "s1", nil, false}, {"acme", "new", small, false}, {"globex", "huge", huge, true},
	} {
		if _, err := store.put(t.Context(), step.tenant, step.id, step.definition); (err != nil) != step.refused || step.refused && !fault.Is(err, fault.RateLimited) {
			t.Errorf("%s %s: %v", step.tenant, step.id, err)
		}
	}
}

func TestTenantKeysAreBytes(t *testing.T) {
	store := NewRegistrations(testdb.Open(t, testdb.Location(t)))
	keys := []string{Everyone, "a", "A", "a\x00b", "a\xff", `\x61`}
	for _, key := range keys {
		if _, err := store.put(t.Context(), key, "one", jsontext.Value(`{}`)); err != nil {
			t.Fatal(err)
		}
	}
	counts, err := store.Counts(t.Context())
	for _, key := range keys {
		if counts[key] != 1 {
			t.Errorf("%q has %d: %v", key, counts[key], err)
		}
	}
	if _, err := store.put(t.Context(), "a", "one\x00", nil); !fault.Is(err, fault.NotFound) {
		t.Errorf("got %v", err)
	}
}
