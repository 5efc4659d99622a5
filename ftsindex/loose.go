package ftsindex

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// looseTerms takes postings in the order of their entries. Those of all terms
// lie in one list, so that adding one seldom allocates.
type looseTerms struct {
	numbers map[string]uint32
	chains  []chain // by number
	links   []link
}

// chain is the place of a term's last link, and how many it has.
type chain struct{ last, length int32 }

// link is a posting, its term's number, and the place of that term's one before.
type link struct {
	posting  fieldPosting
	term     uint32
	previous int32
}

// count adds one occurrence, in the latest entry.
func (l *looseTerms) count(term string, p fieldPosting) {
	number, known := l.numbers[term]
	if !known {
		if l.numbers == nil {
			l.numbers = map[string]uint32{}
		}
		number = uint32(len(l.chains))
		l.numbers[strings.Clone(term)], l.chains = number, append(l.chains, chain{})
	}
	if c := &l.chains[number]; c.length == 0 || l.links[c.last].posting&^maxCount != p&^maxCount {
		l.links = append(l.links, link{p, number, c.last})
		c.last, c.length = int32(len(l.links)-1), c.length+1
	} else if l.links[c.last].posting.count() < maxCount {
		l.links[c.last].posting++
	}
}

func (l *looseTerms) get(term string) []fieldPosting {
	number, known := l.numbers[term]
	if !known {
		return nil
	}
	postings, at := make([]fieldPosting, l.chains[number].length), l.chains[number].last
	for i := len(postings) - 1; i >= 0; i-- {
		postings[i], at = l.links[at].posting, l.links[at].previous
	}
	return postings
}

func (l *looseTerms) pack() packedTerms {
	type sortable struct {
		head   uint64 // the first bytes, which settle most comparisons without a look at the text
		text   string
		number uint32
	}
	terms, size := make([]sortable, 0, len(l.numbers)), 0
	for text, number := range l.numbers {
		var head [8]byte
		copy(head[:], text)
		terms, size = append(terms, sortable{binary.BigEndian.Uint64(head[:]), text, number}), size+len(text)
	}
	slices.SortFunc(terms, func(a, b sortable) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return strings.Compare(a.text, b.text)
	})
	packed, next, end := newPacked(len(terms), size, len(l.links)), make([]uint32, len(terms)), uint32(0)
	for _, term := range terms {
		next[term.number], end = end, end+uint32(l.chains[term.number].length)
		packed.text = append(packed.text, term.text...)
		packed.ends = append(packed.ends, termEnd{uint32(len(packed.text)), end})
	}
	packed.postings = packed.postings[:end]
	for _, link := range l.links {
		packed.postings[next[link.term]] = link.posting
		next[link.term]++
	}
	return packed
}
