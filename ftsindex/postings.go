package ftsindex

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/ftsindex/internal/segment"
)

// posting counts a term in a document's text (First), and in its title or the
// other field that the term belongs to (Others).
type posting = segment.Posting

const postingBytes = 8

// postingList has every posting of the documents that were there after a
// write, and perhaps some of documents deleted before it.
type postingList struct {
	postings []posting
	written  int64
	next     uint32
}

func (l *postingList) bytes() int { return cap(l.postings) * postingBytes }

// countInstance counts one occurrence, in the last document or a later one.
func countInstance(postings []posting, doc uint32, inText bool) []posting {
	if len(postings) == 0 || postings[len(postings)-1].Row != doc {
		postings = append(postings, posting{Row: doc})
	}
	count := &postings[len(postings)-1].Others
	if inText {
		count = &postings[len(postings)-1].First
	}
	if *count < math.MaxUint16 {
		*count++
	}
	return postings
}

// cursor reads one collection at one snapshot, for one search.
type cursor struct {
	*view
	ctx       context.Context
	store     *Store
	file      *file
	reader    *reader
	partition Partition
	space     *workspace
}

// postings returns a term's postings in document order.
func (c *cursor) postings(term string) ([]posting, error) {
	return c.cachedPostings(term, func(old postingList) ([]posting, error) {
		if postings, ok := c.completed(term, old); ok {
			return postings, nil
		}
		return c.readTerm(term)
	})
}

// cachedPostings returns the list cached under name if it is current, and
// otherwise has read make it, from the older or empty list.
func (c *cursor) cachedPostings(name string, read func(old postingList) ([]posting, error)) ([]posting, error) {
	key := cacheKey{c.partition, c.epoch, name}
	var old postingList
	entry, _ := c.store.cache.GetIfPresent(key)
	list, _ := entry.(*postingList)
	newer := list != nil && list.written > c.written
	if list != nil && !newer {
		old = *list
	}
	if old.next == c.next {
		return old.postings, nil
	}
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	postings, err := read(old)
	if err == nil && !newer {
		key = cacheKey{c.partition, c.epoch, strings.Clone(name)} // which may be part of a long query
		c.store.cache.Set(key, &postingList{postings, c.written, c.next})
	}
	return postings, err
}

// cutNumber takes the first number of a list divided by commas.
func cutNumber(list []byte) (n uint32, rest []byte) {
	for i, digit := range list {
		if digit == ',' {
			return n, list[i+1:]
		}
		n = 10*n + uint32(digit-'0')
	}
	return n, nil
}

// prefixPostings merges the postings of every term that a name such as "boil*" stands for.
// SQLite joins the occurrences into one row, which is faster than a row for each.
func (c *cursor) prefixPostings(name string) ([]posting, error) {
	const query = `SELECT group_concat(doc), group_concat(col, '') FROM postings_@ WHERE term >= ? AND term < ?`
	prefix := strings.TrimSuffix(name, "*")
	return c.cachedPostings(name, func(postingList) (postings []posting, err error) {
		var docs, columns []byte
		_, err = c.reader.one(c.sql(query), []any{prefix, prefix + "\U0010FFFF"}, &docs, &columns)
		for _, column := range columns {
			var doc uint32
			doc, docs = cutNumber(docs)
			postings = countInstance(postings, doc, column == 'b')
		}
		return mergePostings(postings), err
	})
}

// phrasePostings counts a phrase once in the title and once in the text at most.
func (c *cursor) phrasePostings(phrase string) ([]posting, error) {
	return c.cachedPostings(phrase, func(postingList) (postings []posting, err error) {
		for _, columns := range []string{"b", "{h x}"} {
			var docs []byte
			if _, err := c.reader.one(c.sql(`SELECT group_concat(rowid) FROM terms_@(?)`), []any{columns + `:"` + phrase + `"`}, &docs); err != nil {
				return nil, err
			}
			for len(docs) > 0 {
				var doc uint32
				doc, docs = cutNumber(docs)
				postings = countInstance(postings, doc, columns == "b")
			}
		}
		return mergePostings(postings), nil
	})
}

// mergePostings sorts postings and leaves one for each document.
func mergePostings(postings []posting) []posting {
	slices.SortFunc(postings, func(a, b posting) int { return cmp.Compare(a.Row, b.Row) })
	add := func(a, b uint16) uint16 { return a + min(b, math.MaxUint16-a) }
	merged := postings[:0]
	for _, p := range postings {
		if last := len(merged) - 1; last >= 0 && merged[last].Row == p.Row {
			merged[last] = posting{Row: p.Row, First: add(merged[last].First, p.First), Others: add(merged[last].Others, p.Others)}
		} else {
			merged = append(merged, p)
		}
	}
	return merged
}
