// Package yamljson turns YAML or JSON text into JSON, keeping the order of
// keys and the exact value of numbers, and remembers where each value stood.
package yamljson

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// Error is a fault in the source.
type Error struct {
	Line    int // from 1
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Document is a converted file. It is safe for concurrent use.
type Document struct {
	// JSON is compact. It is null for a source that holds only comments.
	JSON  []byte
	text  []byte // JSON whose values stand on their source lines
	lines func() map[jsontext.Pointer]int
}

// Parse converts one YAML document or JSON value, which may have comments. Its error is an *Error.
func Parse(source []byte) (*Document, error) {
	source = bytes.TrimPrefix(source, []byte("\ufeff"))
	if laidOut, ok := layOutInParts(source, partBytes); ok {
		return fromJSON(laidOut)
	}
	// JSON goes first, because the YAML reader refuses its surrogate pairs.
	document, jsonErr := fromJSON(source)
	if jsonErr == nil {
		return document, nil
	}
	// YAML would take a comment in JSON for a part of the next value.
	if plain, ok := withoutComments(source); ok {
		return fromJSON(plain)
	}
	laidOut, yamlErr := layOut(source)
	if yamlErr == nil {
		return fromJSON(laidOut)
	}
	if kind := jsontext.Value(source).Kind(); kind == '{' || kind == '[' {
		return nil, jsonErr
	}
	return nil, withUnseenCause(yamlErr, source)
}

// maxBrackets bounds the nesting that hujson meets, since it has no limit of its own.
const maxBrackets = 1 << 17

// withoutComments blanks the comments and trailing commas of JSON as editors write it.
func withoutComments(source []byte) (plain []byte, ok bool) {
	if bytes.Count(source, []byte("["))+bytes.Count(source, []byte("{")) > maxBrackets {
		return nil, false
	}
	plain, err := hujson.Standardize(append(bytes.Clone(source), '\n'))
	return plain, err == nil
}

// withUnseenCause names what pasting from a page or a chat has left near a fault.
func withUnseenCause(err error, source []byte) error {
	if failure, ok := errors.AsType[*Error](err); ok {
		lines := bytes.Split(source, []byte("\n"))
		end := min(max(failure.Line, 0), len(lines))
		if near := bytes.Join(lines[max(end-2, 0):end], nil); bytes.ContainsAny(near, "\u00a0\u3000") {
			failure.Message += "; this line or the one before has a no-break or wide space, where YAML needs a plain one"
		} else if bytes.Contains(near, []byte("```")) {
			failure.Message += "; remove the ``` lines"
		}
	}
	return err
}

// fromJSON takes JSON whose values stand on the lines to be reported for them.
func fromJSON(text []byte) (*Document, error) {
	compact := jsontext.Value(bytes.Clone(text))
	if err := compact.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		failure := &Error{Line: 1, Message: err.Error()}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			failure.Line, failure.Message = 1+lineBreaks(text[:syntax.ByteOffset]), syntax.Err.Error()
			if errors.Is(err, jsontext.ErrDuplicateName) {
				failure.Message = givenTwice(syntax.JSONPointer.LastToken())
			}
		}
		return nil, failure
	}
	return &Document{JSON: compact, text: text, lines: sync.OnceValue(func() map[jsontext.Pointer]int { return indexLines(text) })}, nil
}

// Line is the source line of the key or item that a JSON pointer names, or of
// its nearest ancestor if there is none. Only the first call reads the text.
func (d *Document) Line(pointer string) int {
	for at := jsontext.Pointer(pointer); ; at = at.Parent() {
		if line, found := d.lines()[at]; found {
			return line
		}
	}
}

// ItemLines lists the source line of each item of a list. It is far quicker than Line.
func (d *Document) ItemLines() (lines []int) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(d.text), jsontext.AllowDuplicateNames(true))
	if token, _ := decoder.ReadToken(); token.Kind() != '[' {
		return nil
	}
	for line, offset := 1, 0; ; {
		item, err := decoder.ReadValue()
		if err != nil {
			return lines
		}
		start := int(decoder.InputOffset()) - len(item)
		line, offset = line+lineBreaks(d.text[offset:start]), start
		lines = append(lines, line)
	}
}

func indexLines(text []byte) map[jsontext.Pointer]int {
	lines := map[jsontext.Pointer]int{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for line, offset := 1, int64(0); ; offset = decoder.InputOffset() {
		if _, err := decoder.ReadToken(); err != nil {
			return lines
		}
		line += lineBreaks(text[offset:decoder.InputOffset()])
		if pointer := decoder.StackPointer(); lines[pointer] == 0 {
			lines[pointer] = line
		}
	}
}

func lineBreaks(text []byte) int { return bytes.Count(text, []byte("\n")) }

func givenTwice(key string) string { return fmt.Sprintf("the key %q is given twice; keep one", key) }
