package cli

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
)

// steersTerminal reports whether a character could move the cursor, begin an
// escape sequence or reorder the text around it.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r)
}

// printable makes one harmless line of users' text.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if steersTerminal(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// printJSONLine also escapes the control characters that JSON leaves as they are.
func printJSONLine(w io.Writer, value any) error {
	encoded, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return err
	} else if !bytes.ContainsFunc(encoded, steersTerminal) {
		_, err = w.Write(append(encoded, '\n'))
		return err
	}
	var line strings.Builder
	for _, r := range string(encoded) {
		if steersTerminal(r) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	_, err = fmt.Fprintln(w, line.String())
	return err
}
