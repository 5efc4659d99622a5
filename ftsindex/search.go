package ftsindex

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/ftsindex/internal/segment"
)

// Query is one search of a Store.
type Query struct {
	Collection string
	// Text is words, "phrases" and prefix*, of which a hit needs at least one.
	// If it is blank, every document that passes the filters is a hit of score
	// 1, newest first.
	Text string
	// Filters must all hold.
	Filters []Filter
	// Start and End, where not zero, keep documents with Start <= Time < End.
	Start, End time.Time
	// WithShared also searches the shared collection of the same name. A shared
	// document passes a filter or time range on a field that it lacks.
	WithShared bool
	Tuning
	// Limit is the most hits to return, after skipping Offset; 0 means DefaultLimit.
	Limit, Offset int
	// Explain fills in each hit's Terms.
	Explain bool
}

// Result is the answer to a Query.
type Result struct {
	// Hits are best first.
	Hits []Hit
	// TotalMatched counts after filters, and before threshold, offset and limit.
	TotalMatched int
	// RankTime is how long the search took before it fetched the hits' documents.
	RankTime time.Duration
}

// Hit is a document that a search found. As JSON, it is the Document alone.
type Hit struct {
	Document
	// Shared says that it came from the shared partition.
	Shared bool
	// Score is from 0 to 1.
	Score float64
	// Snippet is the passage that answers best, as plain text.
	Snippet string
	// Highlighted is that passage as HTML: escaped, with the matches in <mark>.
	Highlighted string
	Terms       []TermShare
}

// Search searches one partition's collection. If there is no such file or
// collection, it finds nothing and creates none.
func (s *Store) Search(ctx context.Context, p Partition, q Query) (Result, error) {
	run := search{store: s, Query: q, started: time.Now()}
	if err := run.prepare(); err != nil {
		return Result{}, err
	}
	partitions := []Partition{p}
	if q.WithShared && !p.shared {
		partitions = append(partitions, Shared())
	}
	err := s.current(ctx, partitions, func(partitions []Partition) error {
		err := s.withCursors(ctx, partitions, q.Collection, nil, run.on)
		if errors.Is(err, errStale) {
			if err = s.rebuildStale(ctx, partitions, q.Collection); err == nil {
				err = s.withCursors(ctx, partitions, q.Collection, nil, run.on)
			}
		}
		return err
	})
	if err != nil {
		return Result{}, fmt.Errorf("search collection %q: %w", q.Collection, err)
	}
	return run.result, nil
}

// rebuildStale relies on the upkeep that every edit does.
func (s *Store) rebuildStale(ctx context.Context, partitions []Partition, name string) error {
	for _, p := range partitions {
		// Were this to end with the caller's patience, a large collection might never be rebuilt.
		if _, err := s.edit(context.WithoutCancel(ctx), p, name, false, func(*editor) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// withCursors runs fn with a cursor for each of the partitions that has the collection.
func (s *Store) withCursors(ctx context.Context, partitions []Partition, name string, cursors []*cursor, fn func([]*cursor) error) error {
	if len(partitions) == 0 {
		return fn(cursors)
	}
	p, exists := partitions[0], false
	err := s.files.use(ctx, p.fileName(), false, func(f *file) error {
		return f.read(ctx, func(r *reader) error {
			v, err := s.view(ctx, f, r, p, name)
			if exists = v != nil; !exists || err != nil {
				return err
			}
			return s.withCursors(ctx, partitions[1:], name, append(cursors, &cursor{view: v, ctx: ctx, store: s, file: f, reader: r, partition: p}), fn)
		})
	})
	if exists || err != nil {
		return err
	}
	return s.withCursors(ctx, partitions[1:], name, cursors, fn)
}

// search is a Query in progress.
type search struct {
	Query
	store   *Store
	started time.Time
	result  Result
}

func (s *search) prepare() (err error) {
	if s.Limit, err = checkSearch(s.Text, s.Tuning, s.Limit, s.Offset); err != nil {
		return err
	}
	for _, f := range s.Filters {
		if _, err := f.terms(); err != nil {
			return err
		}
	}
	return checkCollectionName(s.Collection)
}

func (s *search) on(cursors []*cursor) error {
	w := newWorkspace()
	defer workspaces.Put(w)
	for _, c := range cursors {
		c.space = w
	}
	if strings.TrimSpace(s.Text) == "" {
		return s.list(cursors)
	}
	scorer, err := s.scorer(cursors)
	if err != nil {
		return err
	}
	ranked, total := scorer.top(w, s.Offset+s.Limit)
	ranked = ranked[min(s.Offset, len(ranked)):]
	if err := s.fetch(cursors, ranked, total); err != nil {
		return err
	}
	marker := newMarker(scorer)
	for i, c := range ranked {
		hit := &s.result.Hits[i]
		hit.Score = scorer.score(c.value)
		hit.Snippet, hit.Highlighted = marker.snippet(hit.Document)
		if s.Explain {
			hit.Terms = scorer.explain(c)
		}
	}
	return nil
}

func (s *search) scorer(cursors []*cursor) (*scorer, error) {
	r := s.over(DocumentDefaults())
	r.idf = s.store.idf
	clauses := s.store.vocabulary.ParseQuery(s.Text)
	weigher := newWeigher(r, cursors)
	sources := make([]source, len(cursors))
	for i, c := range cursors {
		accept, err := c.filter(&s.Query)
		if err != nil {
			return nil, c.file.blame(err)
		}
		sources[i] = source{documents: c.documents, accept: accept, matches: make([][]match, len(clauses))}
		for j, clause := range clauses {
			if sources[i].matches[j], err = weigher.clause(c, clause); err != nil {
				return nil, c.file.blame(err)
			}
		}
	}
	return newScorer(r, clauses, sources), nil
}

// list finds the newest documents. Those of one time, or of none, go by when they were written.
func (s *search) list(cursors []*cursor) error {
	newest, total := newBest(s.Offset+s.Limit), 0
	for i, c := range cursors {
		accept, err := c.filter(&s.Query)
		if err != nil {
			return c.file.blame(err)
		}
		for n := c.next; n > 0; n-- {
			if doc := n - 1; c.size(doc) > 0 && (accept == nil || accept(doc)) {
				total++
				newest.offer(candidate{float64(c.time(doc)), i, ^doc}) // inverted, so that the last written wins a tie
			}
		}
	}
	listed := newest.sorted()
	listed = listed[min(s.Offset, len(listed)):]
	for i := range listed {
		listed[i].doc = ^listed[i].doc
	}
	if err := s.fetch(cursors, listed, total); err != nil {
		return err
	}
	for i := range s.result.Hits {
		hit := &s.result.Hits[i]
		hit.Score = 1
		hit.Snippet, hit.Highlighted = new(marker).snippet(hit.Document)
	}
	return nil
}

// fetch fills the result with the candidates' documents.
func (s *search) fetch(cursors []*cursor, candidates []candidate, total int) error {
	s.result = Result{Hits: make([]Hit, len(candidates)), TotalMatched: total, RankTime: time.Since(s.started)}
	for i, c := range cursors {
		places := map[uint32]*Hit{}
		nums := []byte{'['}
		for j, candidate := range candidates {
			if candidate.source == i {
				places[candidate.doc] = &s.result.Hits[j]
				nums = append(strconv.AppendUint(nums, uint64(candidate.doc), 10), ',')
			}
		}
		if len(places) == 0 {
			continue
		}
		nums[len(nums)-1] = ']'
		err := c.reader.each(c.sql(selectDocuments+`WHERE num IN (SELECT value FROM json_each(?))`), []any{string(nums)}, func(rows *sql.Rows) error {
			d, err := scanDocument(rows)
			if hit := places[d.num]; err == nil && hit != nil {
				*hit = Hit{Document: d.Document, Shared: c.partition.shared}
				delete(places, d.num)
			}
			return err
		})
		if err == nil && len(places) > 0 {
			err = segment.ErrDamaged
		}
		if err != nil {
			return c.file.blame(err)
		}
	}
	return nil
}
