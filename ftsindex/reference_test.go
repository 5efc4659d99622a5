package ftsindex

import (
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// twin applies every change to a Store and to an ordinary FTS5 table.
type twin struct {
	*testing.T
	random *rand.Rand
	stores [2]*Store // on one directory, as two processes would be
	plain  *sqlite.DB
}

// fts5Rarity is the inverse document frequency of bm25().
func fts5Rarity(documents, holding float64) float64 {
	if idf := math.Log((documents - holding + 0.5) / (holding + 0.5)); idf > 0 {
		return idf
	}
	return 1e-6
}

func TestRankingAgreesWithFTS5(t *testing.T) {
	for seed, documents := range []int{8, 60, 2500} {
		t.Run(fmt.Sprint(documents), func(t *testing.T) {
			tw := newTwin(t, uint64(seed))
			for range 30 {
				tw.change(documents)
				for range 3 {
					tw.compare()
				}
			}
			check(t, verify(t, tw.stores[0]))
		})
	}
}

func newTwin(t *testing.T, seed uint64) *twin {
	dir := t.TempDir()
	plain, err := sqlite.Open(filepath.Join(dir, "plain"), sqlite.Options{})
	check(t, err)
	t.Cleanup(func() { plain.Close() })
	_, err = plain.Writer.Exec(`CREATE VIRTUAL TABLE docs USING fts5(title, text)`)
	check(t, err)
	tw := &twin{T: t, random: rand.New(rand.NewPCG(seed, 0)), plain: plain}
	for i := range tw.stores {
		tw.stores[i] = openStore(t, dir, Options{})
		tw.stores[i].idf = fts5Rarity
	}
	return tw
}

// words are some far commoner than others, and none has a stem or parts.
func (tw *twin) words(most int) []string {
	words := make([]string, tw.random.IntN(most+1))
	for i := range words {
		words[i] = fmt.Sprint(int(math.Pow(60, tw.random.Float64())))
	}
	return words
}

// change writes or deletes some documents. Each belongs to the group id % 3.
func (tw *twin) change(documents int) {
	var docs []Document
	var ids []string
	deleting := tw.random.IntN(4) == 0
	check(tw, tw.plain.Write(tw.Context(), func(tx *sql.Tx) (err error) {
		for n := 1 + tw.random.IntN(documents/(1+tw.random.IntN(8))); n > 0 && err == nil; n-- {
			id := tw.random.IntN(documents)
			d := Document{ID: fmt.Sprint(id), Title: strings.Join(tw.words(3), " "), Text: strings.Join(tw.words(20), " ")}
			d.Fields = map[string]jsontext.Value{"group": fmt.Append(nil, id%3)}
			if docs, ids = append(docs, d), append(ids, d.ID); deleting {
				_, err = tx.Exec(`DELETE FROM docs WHERE rowid = ?`, id)
			} else {
				_, err = tx.Exec(`REPLACE INTO docs (rowid, title, text) VALUES (?, ?, ?)`, id, d.Title, d.Text)
			}
		}
		return err
	}))
	var err error
	if store := tw.stores[tw.random.IntN(2)]; deleting {
		_, err = store.Delete(tw.Context(), acme, "c", ids...)
	} else {
		_, err = store.Upsert(tw.Context(), acme, "c", docs)
	}
	check(tw, err)
}

func (tw *twin) compare() {
	words := slices.Compact(slices.Sorted(slices.Values(append(tw.words(4), fmt.Sprint(1+tw.random.IntN(70))))))
	titleWeight, group := float64(1+tw.random.IntN(3)), tw.random.IntN(6)
	q := Query{Text: strings.Join(words, " "), Limit: 1 + tw.random.IntN(40)}
	q.Tuning = Tuning{K1: new(1.2), B: new(0.75), Weights: map[string]float64{"title": titleWeight}}
	if group < 3 {
		q.Filters = []Filter{{"group", fmt.Append(nil, group)}}
	}
	want, ordered := tw.reference(words, titleWeight, group)
	got := ask(tw, tw.stores[tw.random.IntN(2)], acme, q)
	if got.TotalMatched != len(want) || len(got.Hits) != min(len(want), q.Limit) {
		tw.Fatalf("%+v: %d hits of %d, but FTS5 matched %d", q, len(got.Hits), got.TotalMatched, len(want))
	}
	// Undoing the score's curve leaves BM25, up to a factor that is the same for every hit.
	share := func(score float64) float64 { return math.Sqrt(score / (1 - score)) }
	for i, hit := range got.Hits {
		ours := share(hit.Score) / share(got.Hits[0].Score) * ordered[0]
		if math.Abs(ours/want[hit.ID]-1) > 1e-5 || math.Abs(ours/ordered[i]-1) > 1e-5 {
			tw.Fatalf("%+v: hit %d has BM25 %v, but FTS5 gives it %v and that place %v", q, i, ours, want[hit.ID], ordered[i])
		}
	}
}

func (tw *twin) reference(words []string, titleWeight float64, group int) (byID map[string]float64, ordered []float64) {
	const query = `SELECT rowid, -bm25(docs, ?2, 1) FROM docs(?1) WHERE ?3 >= 3 OR rowid % 3 = ?3 ORDER BY 2 DESC`
	rows, err := tw.plain.Reader.Query(query, strings.Join(words, " OR "), titleWeight, group)
	check(tw, err)
	defer rows.Close()
	byID = map[string]float64{}
	for rows.Next() {
		var id string
		var score float64
		check(tw, rows.Scan(&id, &score))
		byID[id], ordered = score, append(ordered, score)
	}
	check(tw, rows.Err())
	return byID, ordered
}
