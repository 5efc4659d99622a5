package rawjson

import (
	"encoding/binary"
	"math/bits"
)

// text steps over a string.
func (s *scanner) text() bool {
	data, at := s.data, s.at+1
	for stride := block; ; {
		// Most strings end here. A longer one goes on a block at a time.
		for stop := min(at+stride, len(data)); at < stop; {
			switch c := data[at]; {
			case !special[c] && at+8 <= len(data):
				at += bits.TrailingZeros64(suspect(binary.LittleEndian.Uint64(data[at:]))&highBits) / 8
			case !special[c]:
				at++
			case c == '"':
				s.at = at + 1
				return true
			case c != '\\' || at+1 == len(data):
				return false
			case simpleEscape[data[at+1]]:
				at += 2
			case data[at+1] == 'u' && at+6 <= len(data) && hexDigit[data[at+2]]&hexDigit[data[at+3]]&hexDigit[data[at+4]]&hexDigit[data[at+5]] != 0:
				at += 6
			default:
				return false
			}
		}
		if at >= len(data) {
			return false
		}
		plain := plainBlocks(data[at:])
		if at += plain; plain < block {
			stride = min(2*stride, maxStride) // this text is not plain, so try less often
		} else {
			stride = block + 1
		}
	}
}

var special, simpleEscape, hexDigit = func() (special, simpleEscape [256]bool, hexDigit [256]byte) {
	for c := range special {
		special[c] = c < ' ' || c == '"' || c == '\\'
	}
	for _, c := range `"\/bfnrt` {
		simpleEscape[c] = true
	}
	for _, c := range "0123456789abcdefABCDEF" {
		hexDigit[c] = 1
	}
	return special, simpleEscape, hexDigit
}()

// A word is eight bytes, a block four words, and a mask has the high bit of
// some of a word's bytes set.
const (
	block     = 32
	maxStride = 16 * block
	eachByte  = 0x0101010101010101
	highBits  = 0x80 * eachByte
)

// suspect is not zero in its high bits if a word holds a special byte. The
// lowest that is set belongs to the first.
func suspect(word uint64) uint64 {
	// Flipping one bit puts the quote next to the control characters.
	return (((word ^ 0x02*eachByte) - 0x21*eachByte) | ((word ^ '\\'*eachByte) - eachByte)) &^ word
}

// unusual masks the bytes of a word that are special, other than in \" and \n.
// A carry is set if the word before ended in a backslash.
func unusual(word, carry uint64) (mask, nextCarry uint64) {
	const lowBits = ^uint64(highBits)
	low := word & lowBits
	notQuote := (low ^ '"'*eachByte) + lowBits | word
	backslashes := ^((low ^ '\\'*eachByte) + lowBits | word) & highBits
	notN, printable := (low^'n'*eachByte)+lowBits|word, low+(0x80-' ')*eachByte|word
	escaped := backslashes<<8 | carry
	return ^(printable & (notQuote | escaped)) | escaped&notQuote&notN, backslashes >> 56
}

// plainBlocks is the length of a run of a string's content that needs no closer
// look: it holds no control character, and no quote or backslash but in \" and
// \n, which are nearly all the escapes in text and in JSON within text.
func plainBlocks(data []byte) int {
	var carry uint64
	rest := data
	for ; len(rest) >= block; rest = rest[block:] {
		a, b := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint64(rest[8:])
		c, d := binary.LittleEndian.Uint64(rest[16:]), binary.LittleEndian.Uint64(rest[24:])
		if carry == 0 && (suspect(a)|suspect(b)|suspect(c)|suspect(d))&highBits == 0 {
			continue
		}
		a, next := unusual(a, carry)
		b, next = unusual(b, next)
		c, next = unusual(c, next)
		if d, next = unusual(d, next); (a|b|c|d)&highBits != 0 {
			break
		}
		carry = next
	}
	return len(data) - len(rest) - int(carry>>7)
}
