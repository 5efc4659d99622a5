package ftsindex

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

var acme = Tenant("acme")

func openStore(t testing.TB, dir string, opts Options) *Store {
	t.Helper()
	s, err := Open(dir, opts)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func newStore(t testing.TB) *Store { return openStore(t, t.TempDir(), Options{}) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func verify(t testing.TB, s *Store) error {
	_, err := s.Check(t.Context(), acme)
	return err
}

// put stores documents in the collection "c": each is JSON, or "id: text".
func put(t testing.TB, s *Store, p Partition, lines ...string) {
	t.Helper()
	docs := make([]Document, len(lines))
	for i, line := range lines {
		if !strings.HasPrefix(line, "{") {
			docs[i].ID, docs[i].Text, _ = strings.Cut(line, ": ")
			continue
		}
		var err error
		docs[i], err = ParseDocument([]byte(line), nil)
		check(t, err)
	}
	_, err := s.Upsert(t.Context(), p, "c", docs)
	check(t, err)
}

func ask(t testing.TB, s *Store, p Partition, q Query) Result {
	t.Helper()
	q.Collection = "c"
	result, err := s.Search(t.Context(), p, q)
	check(t, err)
	return result
}

func idsOf(r Result) (ids []string) {
	for _, hit := range r.Hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

// expect checks the hits' ids, which want lists in order, divided by spaces.
func expect(t testing.TB, s *Store, p Partition, q Query, want string) {
	t.Helper()
	if got := idsOf(ask(t, s, p, q)); !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("%q with filters %s found %q, want %q", q.Text, q.Filters, got, want)
	}
}

func wantInputError(t testing.TB, err error, mention string) {
	t.Helper()
	if input, ok := errors.AsType[*InputError](err); !ok || !strings.Contains(input.Message, mention) {
		t.Errorf("got %v, want an InputError about %q", err, mention)
	}
}
