package rawjson

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"
)

// maxNesting is jsontext's own limit.
const maxNesting = 10_000

// scanner checks JSON syntax and lists the values of the first levels. It stands
// in for jsontext's decoder, which takes longer over a large answer than all
// the rest of a call does. FuzzParse holds the two to the same language.
type scanner struct {
	data      []byte
	at        int
	levels    int
	maxPieces int   // or 0 for any number
	excess    error // the limit that the document is past
	values    int
	pieces    []piece
	objects   int // how many of the pieces are split objects
}

func (s *scanner) document() bool {
	valid := len(s.data) <= math.MaxInt32 && s.value(span{}, 0)
	s.peek()
	return valid && s.at == len(s.data)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// value checks a value, and lists it unless it lies below the levels.
func (s *scanner) value(name span, depth int) (valid bool) {
	if s.maxPieces > 0 && len(s.pieces) > s.maxPieces {
		s.excess = errTooWide
		return false
	}
	first, start := s.peek(), s.at
	switch s.values++; first {
	case '{', '[':
		if depth < s.levels {
			return s.splitContainer(name, first, depth)
		}
		if depth == s.levels && depth == MaxDepth {
			s.excess = ErrTooDeep
			return false
		}
		valid = depth < maxNesting && s.container(first, depth) >= 0
	case '"':
		valid = s.text()
	case 't':
		valid = s.literal("true")
	case 'f':
		valid = s.literal("false")
	case 'n':
		valid = s.literal("null")
	default:
		valid = s.number()
	}
	if depth <= s.levels {
		s.pieces = append(s.pieces, piece{name: name, value: span{int32(start), int32(s.at)}, kind: kinds[first]})
	}
	return valid
}

func (s *scanner) splitContainer(name span, opening byte, depth int) bool {
	own := len(s.pieces)
	if s.pieces = append(s.pieces, piece{name: name, kind: jsontext.Kind(opening)}); opening == '{' {
		s.objects++
	}
	members := s.container(opening, depth)
	s.pieces[own].members = members
	return members >= 0
}

// container returns how many members it has read, or -1 at a fault.
func (s *scanner) container(opening byte, depth int) (members int32) {
	closing := opening + ('}' - '{') // and likewise for brackets
	if s.at++; s.peek() == closing {
		s.at++
		return 0
	}
	for {
		var name span
		if opening == '{' {
			next, start := s.peek(), s.at
			if next != '"' || !s.text() {
				return -1
			}
			if name = (span{int32(start), int32(s.at)}); s.peek() != ':' {
				return -1
			}
			s.at++
		}
		if members++; !s.value(name, depth+1) {
			return -1
		}
		next := s.peek()
		if s.at++; next == closing {
			return members
		} else if next != ',' {
			return -1
		}
	}
}

func (s *scanner) literal(word string) bool {
	end := min(s.at+len(word), len(s.data))
	found := string(s.data[s.at:end]) == word
	s.at = end
	return found
}

func (s *scanner) number() bool {
	s.accept('-', '-')
	if !s.accept('0', '0') && !s.digits() || s.accept('.', '.') && !s.digits() {
		return false
	}
	if s.accept('e', 'E') {
		s.accept('+', '-')
		return s.digits()
	}
	return true
}

// accept steps over the next byte if it is one of the two.
func (s *scanner) accept(one, other byte) bool {
	found := s.at < len(s.data) && (s.data[s.at] == one || s.data[s.at] == other)
	if found {
		s.at++
	}
	return found
}

func (s *scanner) digits() bool {
	rest, count := s.data[s.at:], 0
	for count < len(rest) && rest[count]-'0' <= 9 {
		count++
	}
	s.at += count
	return count > 0
}
