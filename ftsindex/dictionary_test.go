package ftsindex

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestPackingKeepsEveryTermAndPosting(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	var d dictionary
	want := map[string][]fieldPosting{}
	for doc := range 400 {
		for _, n := range random.Perm(150)[:random.IntN(4)] {
			term, p := fmt.Sprint(n), fieldPosting(doc<<8|1)
			d.loose.count(term, p)
			want[term] = append(want[term], p)
		}
		d.tidy()
		prefix := fmt.Sprint(random.IntN(20))
		if parts := d.get(prefix); !slices.Equal(slices.Concat(parts[:]...), want[prefix]) {
			t.Fatalf("%s has %v, want %v", prefix, parts, want[prefix])
		}
		terms := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(term string) bool { return !strings.HasPrefix(term, prefix) })
		if got := slices.Sorted(d.withPrefix(prefix)); !slices.Equal(got, terms) {
			t.Fatalf("%s* is %v, want %v", prefix, got, terms)
		}
	}
}

func TestManyEntriesAtOnceRankAsOneByOne(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	entries, single := make([]Entry, 2*largeBatch), NewMemory()
	for i := range entries {
		entries[i] = Entry{ID: fmt.Sprint(random.IntN(1500)), Name: fmt.Sprint(random.IntN(300)), Description: fmt.Sprint(random.Perm(40)[:random.IntN(9)])}
		single.Put(entries[i])
	}
	bulk := NewMemory(entries[:10]...)
	bulk.Put(entries[10:]...)
	for range 50 {
		query := MemoryQuery{Text: fmt.Sprint(random.IntN(300), random.IntN(40)), Limit: 100}
		_, got := route(t, query, bulk)
		_, want := route(t, query, single)
		if len(want.Hits) == 0 || !slices.EqualFunc(got.Hits, want.Hits, func(a, b MemoryHit) bool { return a.ID == b.ID && a.Score == b.Score }) {
			t.Fatalf("%q: got %v, want %v", query.Text, got.Hits, want.Hits)
		}
	}
}

func TestAFieldOfNoWeightMatchesNothing(t *testing.T) {
	index := NewMemory(Entry{ID: "a", Name: "boiler"}, Entry{ID: "b", Description: "boiler"})
	query := MemoryQuery{Text: "boiler", Tuning: Tuning{Weights: map[string]float64{"name": 0}}}
	if _, got := route(t, query, index); len(got.Hits) != 1 || got.Hits[0].ID != "b" {
		t.Errorf("found %v", got.Hits)
	}
}
