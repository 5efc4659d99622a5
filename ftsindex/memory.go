package ftsindex

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ctxgate/ctxgate/ftsindex/analysis"
)

// Entry is what a Memory indexes. It keeps the ID and the terms, not the text.
type Entry struct {
	ID                                         string
	Name, Description, Tags, Parameters, Hints string
	// Needs lists what a searcher must hold to know of the entry; see [MemoryQuery.Holds].
	Needs []string
}

var entryFields = [...]string{"name", "description", "tags", "parameters", "hints"}

const fieldCount = len(entryFields)

func (e Entry) texts() [fieldCount]string {
	return [...]string{e.Name, e.Description, e.Tags, e.Parameters, e.Hints}
}

// Memory is an index of entries in memory, safe for concurrent use. Search it with [SearchMemory].
type Memory struct {
	order uint64 // several are locked in this order

	mu      sync.RWMutex
	entries []storedEntry // by number; a replacement gets a new one
	// lengths are the words in each field of each entry. They are read for every
	// posting, and apart from the entries they stay in the processor's cache.
	lengths [][fieldCount]uint16
	numbers map[string]uint32
	terms   dictionary
	// groups are the totals of the entries with the same needs, which groupOf numbers.
	groups  []group
	groupOf map[string]uint32
}

type group struct {
	needs   []string
	entries int
	// words and filled are, for each field, its words in all entries and how many entries have it.
	words, filled [fieldCount]int
}

type storedEntry struct {
	id    string
	live  bool
	group uint32
}

// fieldPosting says how often one field of an entry holds a term. From the top
// it has 24 bits for the entry's number, 3 for the field and 5 for the count,
// past which repeating a word changes no ranking.
type fieldPosting uint32

const maxCount = 1<<5 - 1

// MaxEntries is the most that a Memory holds; Put panics beyond it.
const MaxEntries = 1 << 22

func (p fieldPosting) doc() uint32   { return uint32(p >> 8) }
func (p fieldPosting) field() uint32 { return uint32(p>>5) & 7 }
func (p fieldPosting) count() uint32 { return uint32(p & maxCount) }

var memories atomic.Uint64

// NewMemory returns an index of the entries.
func NewMemory(entries ...Entry) *Memory {
	m := &Memory{order: memories.Add(1), numbers: map[string]uint32{}, groupOf: map[string]uint32{}}
	m.Put(entries...)
	return m
}

// Len returns the number of entries.
func (m *Memory) Len() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.numbers)
}

// Put adds entries, replacing those with the same IDs. Many at once are quicker than one by one.
func (m *Memory) Put(entries ...Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for batch := range slices.Chunk(entries, MaxEntries) { // so that numbers fit a posting
		first := len(m.entries)
		m.lengths = append(m.lengths, make([][fieldCount]uint16, len(batch))...)
		m.index(batch, first)
		for i, entry := range batch {
			if m.remove(entry.ID); len(m.numbers) == MaxEntries {
				panic("ftsindex: a Memory is full")
			}
			m.entries = append(m.entries, storedEntry{id: entry.ID, live: true, group: m.groupFor(entry.Needs)})
			m.numbers[entry.ID] = uint32(first + i)
			m.tally(uint32(first+i), 1)
		}
		m.compact()
	}
}

// largeBatch is how many entries are worth indexing in two halves at once.
const largeBatch = 1000

// index records the terms and lengths of entries numbered from first.
func (m *Memory) index(entries []Entry, first int) {
	if len(entries) < largeBatch {
		m.analyse(&m.terms, entries, first)
		m.terms.tidy()
		return
	}
	half, packed := len(entries)/2, make(chan packedTerms)
	go func() {
		var later dictionary
		m.analyse(&later, entries[half:], first+half)
		packed <- later.pack()
	}()
	m.analyse(&m.terms, entries[:half], first)
	earlier := m.terms.pack()
	m.terms = dictionary{packed: earlier.joined(<-packed)}
}

func (m *Memory) analyse(into *dictionary, entries []Entry, first int) {
	const bytesPerPosting = 5 // a little under what text has
	size := 0
	for _, entry := range entries {
		size += len(entry.Description) + len(entry.Parameters)
	}
	into.loose.links = slices.Grow(into.loose.links, size/bytesPerPosting)
	var terms []string
	for i, entry := range entries {
		for field, text := range entry.texts() {
			terms, m.lengths[first+i][field] = entryTerms(terms[:0], text)
			for _, term := range terms {
				into.loose.count(term, fieldPosting((first+i)<<8|field<<5|1))
			}
		}
	}
}

func entryTerms(terms []string, text string) (_ []string, length uint16) {
	for token := range analysis.Tokens(text) {
		terms = append(terms, token.Term)
		if !token.Kind.Derived() && length < math.MaxUint16 {
			length++
		}
	}
	return terms, length
}

func (m *Memory) groupFor(needs []string) uint32 {
	key := fmt.Sprintf("%q", needs)
	number, known := m.groupOf[key]
	if !known {
		number = uint32(len(m.groups))
		m.groups, m.groupOf[key] = append(m.groups, group{needs: needs}), number
	}
	return number
}

func (m *Memory) tally(doc uint32, sign int) {
	g := &m.groups[m.entries[doc].group]
	g.entries += sign
	for field, length := range m.lengths[doc] {
		g.words[field] += sign * int(length)
		g.filled[field] += sign * int(min(length, 1))
	}
}

// Delete removes entries by ID, and returns how many there were.
func (m *Memory) Delete(ids ...string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.numbers)
	for _, id := range ids {
		m.remove(id)
	}
	m.compact()
	return before - len(m.numbers)
}

func (m *Memory) remove(id string) {
	if doc, ok := m.numbers[id]; ok {
		m.tally(doc, -1)
		m.entries[doc] = storedEntry{}
		delete(m.numbers, id)
	}
}

// compact numbers the entries afresh once most numbers are of removed ones.
func (m *Memory) compact() {
	if len(m.entries) <= 2*len(m.numbers) {
		return
	}
	old, lengths, renumbered := m.entries, m.lengths, make([]uint32, len(m.entries))
	m.entries, m.lengths = make([]storedEntry, 0, len(m.numbers)), make([][fieldCount]uint16, 0, len(m.numbers))
	groups := m.groups
	m.groups, m.groupOf = nil, map[string]uint32{}
	for doc, entry := range old {
		if entry.live {
			entry.group = m.groupFor(groups[entry.group].needs)
			renumbered[doc] = uint32(len(m.entries))
			m.numbers[entry.id] = renumbered[doc]
			m.entries, m.lengths = append(m.entries, entry), append(m.lengths, lengths[doc])
			m.tally(renumbered[doc], 1)
		}
	}
	m.terms.edit(func(postings []fieldPosting) []fieldPosting {
		kept := postings[:0]
		for _, p := range postings {
			if old[p.doc()].live {
				kept = append(kept, fieldPosting(renumbered[p.doc()]<<8)|p&0xff)
			}
		}
		return kept
	})
}
