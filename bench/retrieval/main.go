// Command retrieval measures search quality through the built gateway. It loads
// a BEIR folder into one tenant over HTTP, answers the set's queries, and checks
// that a second tenant finds nothing of it.
//
//	go run ./bench/retrieval [FOLDER]
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/beir"
)

const batchSize = 1000

func main() {
	log.SetFlags(0)
	floor := flag.Float64("min", 0, "fail if nDCG@10 is below this")
	flag.Parse()
	if err := run(cmp.Or(flag.Arg(0), "../shared/data/docs/scifact"), *floor); err != nil {
		log.Fatal(err)
	}
}

func run(folder string, floor float64) (err error) {
	set, err := beir.Load(folder)
	if err != nil {
		return err
	}
	gateway, err := gateclient.Guarded("", "[{name: find, search: {collection: corpus}}]")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gateway.Close()) }()
	if err := gateway.Start(); err != nil {
		return err
	}
	owner, stranger := tenant{gateway.As("owner", "bench", "write:documents")}, tenant{gateway.As("stranger", "bench")}

	began := time.Now()
	if err := owner.load(set.Corpus); err != nil {
		return err
	}
	fmt.Printf("loaded %d documents in %.1f s\n", len(set.Corpus), time.Since(began).Seconds())
	quality, _, err := owner.ask(set.Queries)
	if err != nil {
		return err
	}
	_, leaked, err := stranger.ask(set.Queries)
	if err != nil {
		return err
	}
	fmt.Printf("nDCG@10 over %d queries: %.4f\nmatches for a second tenant: %d\n", len(set.Queries), quality, leaked)
	if leaked > 0 {
		return errors.New("a second tenant found the first one's documents")
	} else if quality < floor {
		return fmt.Errorf("nDCG@10 is below %v", floor)
	}
	return nil
}

// tenant calls the gateway with one tenant's token.
type tenant struct{ gateclient.Caller }

type document struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Text  string `json:"text"`
}

func (t tenant) load(corpus []ftsindex.Document) error {
	for batch := range slices.Chunk(corpus, batchSize) {
		var documents []document
		for _, d := range batch {
			documents = append(documents, document{d.ID, d.Title, d.Text})
		}
		if err := t.post("/collections/corpus/documents", documents, &struct{}{}); err != nil {
			return err
		}
	}
	return nil
}

// ask gives the mean nDCG@10 of the queries, and how many documents they matched in all.
func (t tenant) ask(queries []beir.Query) (quality float64, matched int, err error) {
	type search struct {
		Query string `json:"query"`
		Limit int    `json:"limit"`
	}
	for _, query := range queries {
		var answer struct {
			Results    []document `json:"results"`
			Provenance struct {
				Matched int `json:"total_matched"`
			} `json:"context_provenance"`
		}
		if err := t.post("/tools/find", search{query.Text, 10}, &answer); err != nil {
			return 0, 0, fmt.Errorf("query %s: %w", query.ID, err)
		}
		var ranked []string
		for _, hit := range answer.Results {
			ranked = append(ranked, hit.ID)
		}
		quality += query.Score(ranked).NDCG10 / float64(len(queries))
		matched += max(answer.Provenance.Matched, len(ranked))
	}
	return quality, matched, nil
}

func (t tenant) post(path string, body, answer any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	if data, err = t.Fetch(path, string(data), ""); err != nil {
		return err
	}
	return json.Unmarshal(data, answer)
}
