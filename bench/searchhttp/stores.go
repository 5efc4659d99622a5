package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/corpus"
	"github.com/ctxgate/ctxgate/bench/internal/stats"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

const uploadBatch = 1000

// benchStores sends the same calls to a gateway on SQLite and to one on PostgreSQL, in turns.
func benchStores(text *corpus.Text) (err error) {
	url, drop, err := testdb.NewSchema()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, drop()) }()
	var s sides
	for i, block := range []string{"", "store postgres " + url} {
		if s[i].gateway, err = prepare(block, searchSkill); err != nil {
			return err
		}
		defer s[i].Close()
		if err := s[i].Start(); err != nil {
			return err
		}
		if s[i].client, err = s[i].dial(); err != nil {
			return err
		}
		defer s[i].client.Close()
	}
	return s.compare(text)
}

type sides [2]struct {
	gateway
	client *client
}

func (s *sides) compare(text *corpus.Text) error {
	lines, asked := make([]string, *documents), make([][]string, *queries)
	for i := range lines {
		lines[i] = string(rawjson.From(text.Document(i)).Bytes())
	}
	for i := range asked {
		asked[i] = text.Query()
	}
	batches := slices.Collect(slices.Chunk(lines, uploadBatch))
	upload := func(c *client, lines ...string) error {
		return c.post("collections/docs/documents", "bench", strings.Join(lines, "\n"), `"ok"`)
	}
	find := func(c *client, i int) error { return search(c, asked[i]) }
	fmt.Printf("%-34s %10s %10s %12s %12s\n", "ms: median, and gateway's mean CPU", "SQLite", "PostgreSQL", "CPU, SQLite", "PostgreSQL")
	return errors.Join(
		s.time(fmt.Sprint("upload of ", uploadBatch), len(batches), func(c *client, i int) error { return upload(c, batches[i]...) }),
		s.time(fmt.Sprint("first search of ", *documents), 1, find),
		s.time("search, cache filling", len(asked), find),
		s.time("search, warm", len(asked), find),
		s.time("upload of 1", len(asked), func(c *client, i int) error { return upload(c, lines[i%len(lines)]) }),
		s.time("upload of 1, then search", len(asked), func(c *client, i int) error { return errors.Join(upload(c, lines[i%len(lines)]), find(c, i)) }),
	)
}

func (s *sides) time(name string, count int, call func(c *client, i int) error) error {
	var took [2][]time.Duration
	cpu := [2]time.Duration{s[0].cpu(), s[1].cpu()}
	for i := range count {
		for side := range s {
			start := time.Now()
			if err := call(s[side].client, i); err != nil {
				return err
			}
			took[side] = append(took[side], time.Since(start))
		}
	}
	median := func(side int) float64 { return stats.Median(took[side]).Seconds() * 1e3 }
	used := func(side int) float64 { return microseconds(s[side].cpu()-cpu[side], count) / 1e3 }
	fmt.Printf("%-34s %10.2f %10.2f %12.2f %12.2f\n", name, median(0), median(1), used(0), used(1))
	return nil
}
