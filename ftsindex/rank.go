package ftsindex

import (
	"cmp"
	"math"
	"slices"
)

// windowSize is how many documents are scored at a time: few enough for their
// sums to stay in the processor's nearest cache.
const windowSize = 2048

// candidate is a document and the value that it is ordered by.
type candidate struct {
	value  float64
	source int
	doc    uint32
}

// compareCandidates puts the highest value first; of equal ones, the one written first.
func compareCandidates(x, y candidate) int {
	if x.value != y.value {
		return cmp.Compare(y.value, x.value)
	}
	return cmp.Or(cmp.Compare(x.source, y.source), cmp.Compare(x.doc, y.doc))
}

// best keeps the first few of many candidates.
type best struct {
	size int
	kept []candidate
	last candidate // anything after this is out
}

func newBest(size int) *best {
	return &best{size: size, last: candidate{value: math.Inf(-1)}, kept: make([]candidate, 0, min(2*size, 64))}
}

func (b *best) offer(c candidate) {
	if compareCandidates(c, b.last) > 0 {
		return
	}
	if b.kept = append(b.kept, c); len(b.kept) == 2*b.size {
		b.last = b.sorted()[b.size-1]
	}
}

func (b *best) sorted() []candidate {
	slices.SortFunc(b.kept, compareCandidates)
	b.kept = b.kept[:min(len(b.kept), b.size)]
	return b.kept
}

// top returns the best size documents that reach the threshold, and how many matched at all.
func (s *scorer) top(w *workspace, size int) (ranked []candidate, total int) {
	best := newBest(size)
	var pending [][]match
	for i, src := range s.sources {
		pending = append(pending[:0], src.matches...)
		for base, ok := firstPending(pending); ok; base, ok = firstPending(pending) {
			slots := s.sumWindow(w, pending, base)
			if src.accept != nil {
				slots = w.accepted(slots, base, src.accept)
			}
			total += len(slots)
			best.offerWindow(&w.sums, slots, i, base, src.admit)
		}
	}
	return slices.DeleteFunc(best.sorted(), func(c candidate) bool { return s.score(c.value) < s.threshold }), total
}

func (w *workspace) accepted(slots []uint16, base uint32, accept func(uint32) bool) []uint16 {
	kept := w.passed[:0]
	for _, slot := range slots {
		if accept(base + uint32(slot)) {
			kept = append(kept, slot)
		}
	}
	return kept
}

func (b *best) offerWindow(sums *[windowSize]float64, slots []uint16, source int, base uint32, admit func(uint32) bool) {
	floor := b.last.value
	for _, slot := range slots {
		if sum := sums[slot%windowSize]; sum >= floor {
			if c := (candidate{sum, source, base + uint32(slot)}); admit == nil || compareCandidates(c, b.last) < 0 && admit(c.doc) {
				b.offer(c)
				floor = b.last.value
			}
		}
	}
}

// firstPending returns the start of the next window that holds a match.
func firstPending(pending [][]match) (base uint32, ok bool) {
	base = math.MaxUint32
	for _, matches := range pending {
		if len(matches) > 0 {
			base, ok = min(base, matches[0].doc), true
		}
	}
	return base, ok
}

// sumWindow moves the matches of one window from pending into w.sums, and
// returns the slots of the documents that matched. Weak clauses come last, so
// that the slots which they alone fill are left off.
func (s *scorer) sumWindow(w *workspace, pending [][]match, base uint32) []uint16 {
	for _, slot := range w.touched[:w.filled] {
		w.sums[slot%windowSize] = 0
	}
	w.filled = 0
	matched := 0
	for _, weak := range [...]bool{false, true} {
		matched = w.filled
		for i, matches := range pending {
			if len(matches) > 0 && s.clauses[i].Weak == weak {
				pending[i] = w.add(matches, base, s.worth[i], s.k1)
			}
		}
	}
	return w.touched[:matched]
}

// add sums the matches that lie in the window, and returns the rest.
func (w *workspace) add(matches []match, base uint32, worth, k1 float64) []match {
	filled := w.filled
	for i, m := range matches {
		slot := m.doc - base
		if slot >= windowSize {
			w.filled = filled
			return matches[i:]
		}
		sum := w.sums[slot]
		// Written so that there is no branch to mispredict.
		w.touched[filled] = uint16(slot)
		first := 0
		if math.Float64bits(sum) == 0 {
			first = 1
		}
		filled += first
		w.sums[slot] = sum + gain(worth, k1, m)
	}
	w.filled = filled
	return nil
}
