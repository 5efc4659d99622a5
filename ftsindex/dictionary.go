package ftsindex

import (
	"bytes"
	"iter"
	"slices"
	"sort"
	"strings"
)

// dictionary holds a Memory's terms and their postings. Most lie packed in a
// few arrays, which take a third of a map's room and which the garbage
// collector need not read. What was added since the last packing is loose.
type dictionary struct {
	packed packedTerms
	loose  looseTerms
}

// packedTerms are terms in order, back to back, and likewise their postings.
type packedTerms struct {
	text     []byte
	postings []fieldPosting
	ends     []termEnd
}

type termEnd struct{ text, postings uint32 }

// newPacked makes room for so many terms, bytes of them, and postings.
func newPacked(terms, size, postings int) packedTerms {
	return packedTerms{make([]byte, 0, size), make([]fieldPosting, 0, postings), make([]termEnd, 0, terms)}
}

func (p *packedTerms) at(i int) (term []byte, postings []fieldPosting) {
	var start termEnd
	if i > 0 {
		start = p.ends[i-1]
	}
	return p.text[start.text:p.ends[i].text], p.postings[start.postings:p.ends[i].postings]
}

// from returns the place of the first term that does not sort before text.
func (p *packedTerms) from(text string) int {
	return sort.Search(len(p.ends), func(i int) bool {
		term, _ := p.at(i)
		return string(term) >= text
	})
}

func (p *packedTerms) get(text string) []fieldPosting {
	if i := p.from(text); i < len(p.ends) {
		if term, postings := p.at(i); string(term) == text {
			return postings
		}
	}
	return nil
}

// add appends postings to the last term, or to a new one that sorts after it.
func (p *packedTerms) add(term []byte, postings []fieldPosting) {
	if len(postings) == 0 {
		return
	}
	var last []byte
	if len(p.ends) > 0 {
		last, _ = p.at(len(p.ends) - 1)
	}
	if !bytes.Equal(last, term) { // no term is empty
		p.text = append(p.text, term...)
		p.ends = append(p.ends, termEnd{text: uint32(len(p.text))})
	}
	p.postings = append(p.postings, postings...)
	p.ends[len(p.ends)-1].postings = uint32(len(p.postings))
}

// get returns a term's postings in the order of their entries, in two parts.
func (d *dictionary) get(term string) [2][]fieldPosting {
	return [...][]fieldPosting{d.packed.get(term), d.loose.get(term)}
}

// withPrefix yields each term that begins so, once.
func (d *dictionary) withPrefix(prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := d.packed.from(prefix); i < len(d.packed.ends); i++ {
			text, _ := d.packed.at(i)
			if term := string(text); !strings.HasPrefix(term, prefix) {
				break
			} else if _, loose := d.loose.numbers[term]; !loose && !yield(term) {
				return
			}
		}
		for term := range d.loose.numbers {
			if strings.HasPrefix(term, prefix) && !yield(term) {
				return
			}
		}
	}
}

// tidy packs once enough was added to pay for copying the rest.
func (d *dictionary) tidy() {
	if len(d.loose.links) > len(d.packed.postings)/16 {
		*d = dictionary{packed: d.pack()}
	}
}

// pack returns all the terms, packed.
func (d *dictionary) pack() packedTerms {
	return d.packed.joined(d.loose.pack())
}

// joined merges in the terms of later entries.
func (p *packedTerms) joined(later packedTerms) packedTerms {
	if len(p.ends) == 0 {
		return later
	}
	all := newPacked(len(p.ends)+len(later.ends), len(p.text)+len(later.text), len(p.postings)+len(later.postings))
	next := 0
	for i := range later.ends {
		term, postings := later.at(i)
		for ; next < len(p.ends); next++ {
			earlier, list := p.at(next)
			if bytes.Compare(earlier, term) > 0 {
				break
			}
			all.add(earlier, list)
		}
		all.add(term, postings)
	}
	for ; next < len(p.ends); next++ {
		all.add(p.at(next))
	}
	all.text, all.ends = slices.Clone(all.text), slices.Clone(all.ends) // without the room to grow
	return all
}

// edit replaces each term's postings, which change may reuse.
func (d *dictionary) edit(change func([]fieldPosting) []fieldPosting) {
	old := d.pack()
	*d = dictionary{}
	for i := range old.ends {
		term, postings := old.at(i)
		d.packed.add(term, change(postings))
	}
}
