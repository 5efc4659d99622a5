package rawjson

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// maxNesting is jsontext's own limit.
const maxNesting = 10_000

// scanner checks JSON syntax and lists the values of the first levels. It stands
// in for jsontext's decoder, which takes longer over a large answer than all
// the rest of a call does. FuzzParse holds the two to the same language.
type scanner struct {
	data      []byte
	levels    int
	maxPieces int   // or 0 for any number
	excess    error // the limit that the document is past
	strict    bool
	doubts    doubts
	values    int
	pieces    []piece
	objects   int   // how many of the pieces are split objects
	parent    int32 // the piece of the innermost listed value that is open
	name      span  // of the member being read
}

// broken is the position that a step returns at a fault. Nothing can be read there.
const broken = math.MaxInt

// document is one loop, since a call for each of many small values would take half the time.
func (s *scanner) document() bool {
	data, at := s.data, 0
	if len(data) > math.MaxInt32 {
		return false
	}
	closers := make([]byte, 0, MaxDepth) // of the containers that are open
	for wantName := false; ; {
		if at = skipSpace(data, at); at >= len(data) {
			return false
		}
		first, start := data[at], at
		if !wantName {
			if s.values++; len(closers) <= s.levels && !s.begin(first, start, len(closers)) {
				return false
			}
		}
		switch {
		case first == '"':
			for at++; at+8 <= len(data); at += 8 { // most strings are short and plain
				if mask := suspect(binary.LittleEndian.Uint64(data[at:])) & highBits; mask != 0 {
					at += bits.TrailingZeros64(mask) / 8
					break
				} else if at-start > shortText {
					break
				}
			}
			if at < len(data) && data[at] == '"' {
				at++
			} else {
				at = s.skipText(data, at)
			}
			if wantName {
				s.name = span{int32(start), int32(at)}
				if at = skipSpace(data, at); at >= len(data) || data[at] != ':' {
					return false
				} else if s.strict && !s.doubts.raised {
					s.doubts.noteName(data[s.name.start:s.name.end], len(closers))
				}
				at, wantName = at+1, false
				continue
			}
		case wantName:
			return false
		case first == '{' || first == '[':
			if len(closers) == maxNesting {
				return false
			}
			closer := first + ('}' - '{') // and likewise for brackets
			if at = skipSpace(data, at+1); at >= len(data) || data[at] != closer {
				closers, wantName = append(closers, closer), first == '{'
				continue
			}
			at++
		case first >= 'a':
			at = skipLiteral(data, at)
		default:
			at = skipNumber(data, at)
		}
		for ; ; at, closers = at+1, closers[:len(closers)-1] { // a value has ended
			if len(closers) <= s.levels {
				s.end(at)
			}
			if at = skipSpace(data, at); len(closers) == 0 || at >= len(data) {
				return len(closers) == 0 && at == len(data)
			}
			if closer := closers[len(closers)-1]; data[at] == ',' {
				at, wantName = at+1, closer == '}'
				break
			} else if data[at] != closer {
				return false
			}
		}
	}
}

// begin lists a value, unless that would pass a limit.
func (s *scanner) begin(first byte, at, depth int) bool {
	container := first == '{' || first == '['
	if s.maxPieces > 0 && len(s.pieces) > s.maxPieces {
		s.excess = errTooWide
	} else if container && depth == s.levels && depth == MaxDepth {
		s.excess = ErrTooDeep
	}
	if depth > 0 {
		s.pieces[s.parent].members++
	}
	s.pieces = append(s.pieces, piece{name: s.name, value: span{start: int32(at)}, parent: s.parent, kind: kinds[first], split: container && depth < s.levels})
	if s.parent = int32(len(s.pieces) - 1); first == '{' && depth < s.levels {
		s.objects++
	}
	return s.excess == nil
}

// end follows the value that began last and is still open.
func (s *scanner) end(at int) {
	p := &s.pieces[s.parent]
	p.value.end, s.parent = int32(at), p.parent
}

func skipSpace(data []byte, at int) int {
	for at < len(data) && data[at] <= ' ' && (data[at] == ' ' || data[at] == '\n' || data[at] == '\t' || data[at] == '\r') {
		at++
	}
	return at
}

func skipLiteral(data []byte, at int) int {
	switch rest := data[at:]; {
	case len(rest) >= 4 && (string(rest[:4]) == "true" || string(rest[:4]) == "null"):
		return at + 4
	case len(rest) >= 5 && string(rest[:5]) == "false":
		return at + 5
	}
	return broken
}

func skipNumber(data []byte, at int) int {
	if data[at] == '-' {
		at++
	}
	if at < len(data) && data[at] == '0' {
		at++
	} else {
		at = skipDigits(data, at)
	}
	if at < len(data) && data[at] == '.' {
		at = skipDigits(data, at+1)
	}
	if at < len(data) && data[at]|0x20 == 'e' {
		if at++; at < len(data) && (data[at] == '+' || data[at] == '-') {
			at++
		}
		at = skipDigits(data, at)
	}
	return at
}

// skipDigits steps over at least one.
func skipDigits(data []byte, start int) int {
	at := start
	if at < len(data)-8 { // without a branch for each digit
		values := binary.LittleEndian.Uint64(data[at:]) ^ '0'*eachByte
		at += bits.TrailingZeros64((values+(0x80-10)*eachByte|values)&highBits) / 8
	}
	for at < len(data) && data[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return broken
	}
	return at
}
