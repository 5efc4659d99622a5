package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/corpus"
	"github.com/ctxgate/ctxgate/bench/internal/cputime"
	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

const searchSkill = `[{"name": "find", "search": {"collection": "docs"}, "context_requirements": {"tenant_id": {"required": true, "type": "string"}}}]`

// turn is how many queries each side answers before the other, so that a busy machine slows both alike.
const turn = 25

func benchSearch(text *corpus.Text) error {
	g, err := prepare("", searchSkill)
	if err != nil {
		return err
	}
	defer g.Close()
	bare, err := corpus.OpenBare(filepath.Join(g.Dir, "bare.db"))
	if err != nil {
		return err
	}
	defer bare.Close()
	if err := load(g, bare, text); err != nil {
		return err
	}
	if err := g.Start(); err != nil {
		return err
	}
	c, err := g.dial()
	if err != nil {
		return err
	}
	defer c.Close()
	all := make([][]string, *queries)
	for i := range all {
		all[i] = text.Query()
	}
	fmt.Printf("%-22s %13s %13s %7s %12s %15s\n", "top 10, mean µs", "bare FTS5", "whole call", "faster", "FTS5's CPU", "gateway's CPU")
	for _, round := range []string{"cache filling", "warm"} {
		if err := compare(round, g, c, bare, all); err != nil {
			return err
		}
	}
	if *profile == "" {
		return nil
	}
	end := time.Now().Add(*duration)
	return g.profiled("search", func() (err error) {
		for i := 0; time.Now().Before(end) && err == nil; i++ {
			err = search(c, all[i%len(all)])
		}
		return err
	})
}

func load(g gateway, bare corpus.Bare, text *corpus.Text) error {
	var lines bytes.Buffer
	docs := make([]ftsindex.Document, *documents)
	for i := range docs {
		docs[i] = text.Document(i)
		lines.Write(append(rawjson.From(docs[i]).Bytes(), '\n'))
	}
	ingest, start := g.Command("ingest", "--tenant", "bench"), time.Now()
	ingest.Stdin = &lines
	if output, err := ingest.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	ours, start := time.Since(start), time.Now()
	for batch := range slices.Chunk(docs, 5000) {
		if err := bare.Insert(context.Background(), batch); err != nil {
			return err
		}
	}
	fmt.Printf("ctxgate ingest of %d documents: %.2f s, bare FTS5 %.2f s\n", len(docs), ours.Seconds(), time.Since(start).Seconds())
	return nil
}

func search(c *client, words []string) error {
	return c.post("tools/find", "bench", `{"query":"`+strings.Join(words, " ")+`"}`, `"snippet"`)
}

func compare(round string, g gateway, c *client, bare corpus.Bare, all [][]string) error {
	var spent, used [2]time.Duration
	cpu := g.cpu()
	for some := range slices.Chunk(all, turn) {
		for side, ask := range []func([]string) error{bare.Rank, func(words []string) error { return search(c, words) }} {
			start, own := time.Now(), cputime.Of(os.Getpid())
			for _, words := range some {
				if err := ask(words); err != nil {
					return err
				}
			}
			spent[side] += time.Since(start)
			used[side] += cputime.Of(os.Getpid()) - own
		}
	}
	theirs, ours := microseconds(spent[0], len(all)), microseconds(spent[1], len(all))
	fmt.Printf("%-22s %13.0f %13.0f %6.1fx %12.0f %15.0f\n", round, theirs, ours, theirs/ours, microseconds(used[0], len(all)), microseconds(g.cpu()-cpu, len(all)))
	return nil
}
