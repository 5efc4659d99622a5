package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// textKind is what a result holds.
type textKind int

const (
	prose textKind = iota
	rowsInText
	escapedUnicode // Chinese, as Python writes it
	structuredRows
)

// sampleText is a JSON value of about that many bytes.
func sampleText(size int, kind textKind) []byte {
	words := strings.Fields("the invoice was paid in full after a reminder and shipped from our northern depot with two crates of valves")
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string { return words[random.IntN(len(words))] }
	var text []byte
	for len(text) < size {
		row := fmt.Sprintf(`{"id":%d,"status":%q,"note":"%s %s %s"},`, random.IntN(1e6), word(), word(), word(), word())
		switch {
		case kind == structuredRows:
			text = append(text, row...)
		case kind == rowsInText:
			text = append(text, strings.ReplaceAll(row, `"`, `\"`)...)
		case random.IntN(40) == 0:
			text = append(text, word()+`\n`...)
		case kind == escapedUnicode:
			text = fmt.Appendf(text, `\u%04x`, 0x4e00+random.IntN(5000))
		default:
			text = append(text, word()+" "...)
		}
	}
	if kind == structuredRows {
		return fmt.Appendf(nil, "[%s{}]", text)
	}
	return fmt.Appendf(nil, `"%s"`, text)
}
