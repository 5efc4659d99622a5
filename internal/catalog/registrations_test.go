package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
)

func TestRegistrationsAreCappedPerTenant(t *testing.T) {
	database, err := db.Open(t.Context(), db.Location{DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	store, err := OpenRegistrations(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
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
