package rawjson

import (
	"encoding/binary"
	"math/bits"
)

// shortText is how much of a string is looked at a word at a time.
const shortText = 2 * block

// skipText steps over the rest of a string.
func (s *scanner) skipText(data []byte, at int) int {
	for stride := block; ; {
		for stop := min(at+stride, len(data)); at < stop; {
			switch c := data[at]; {
			case c == '\\' && at+6 <= len(data) && data[at+1] == 'u':
				if digits := data[at+2 : at+6]; hexDigit[digits[0]]&hexDigit[digits[1]]&hexDigit[digits[2]]&hexDigit[digits[3]] == 0 {
					return broken
				} else if digits[0]|0x20 == 'd' {
					s.doubts.raised = true // it may be half of a pair
				}
				at += 6
			case !special[c] && at+8 <= len(data):
				at += bits.TrailingZeros64(suspect(binary.LittleEndian.Uint64(data[at:]))&highBits) / 8
			case !special[c]:
				at++
			case c == '"':
				return at + 1
			case c == '\\' && at+1 < len(data) && simpleEscape[data[at+1]]:
				at += 2
			default:
				return broken
			}
		}
		if at >= len(data) {
			return broken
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

// unusual masks the bytes of a word that are special, other than in \" and \n, and
// its backslashes. It takes those of the word before.
func unusual(word, before uint64) (mask, backslashes uint64) {
	const lowBits = ^uint64(highBits)
	low := word & lowBits
	notQuote := (low ^ '"'*eachByte) + lowBits | word
	backslashes = highBits &^ ((low ^ '\\'*eachByte) + lowBits | word)
	notN, printable := (low^'n'*eachByte)+lowBits|word, low+(0x80-' ')*eachByte|word
	escaped := backslashes<<8 | before>>56
	return ^(printable & (notQuote | escaped)) | escaped&notQuote&notN, backslashes
}

// plainBlocks is the length of a run of a string's content that needs no closer
// look: it holds no control character, and no quote or backslash but in \" and
// \n, which are nearly all the escapes in text and in JSON within text.
func plainBlocks(data []byte) int {
	var last, recent uint64 // the backslashes of the last word, and of the last block
	rest := data
	for ; len(rest) >= block; rest = rest[block:] {
		a, b := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint64(rest[8:])
		c, d := binary.LittleEndian.Uint64(rest[16:]), binary.LittleEndian.Uint64(rest[24:])
		if recent == 0 && (suspect(a)|suspect(b)|suspect(c)|suspect(d))&highBits == 0 {
			continue
		}
		a, inA := unusual(a, last)
		b, inB := unusual(b, inA)
		c, inC := unusual(c, inB)
		d, inD := unusual(d, inC)
		if (a|b|c|d)&highBits != 0 {
			break
		}
		last, recent = inD, inA|inB|inC|inD
	}
	return len(data) - len(rest) - int(last>>63)
}
