package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is the deepest nesting that ParseDeep accepts.
const MaxDepth = 64

// ErrTooDeep is ParseDeep's error for a document past MaxDepth.
var ErrTooDeep = fmt.Errorf("JSON is nested deeper than the limit of %d levels", MaxDepth)

var errTooWide = fmt.Errorf("a message's envelope is over the limit of %d values", maxEnvelopeValues)

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Parse checks a whole document, refusing duplicate names and invalid UTF-8,
// and splits its first levels. The node aliases data.
func Parse(data []byte, levels int) (*Node, error) {
	s := scanner{data: data, levels: levels, strict: true}
	root, err := s.parse()
	if (err != nil || s.doubts.raised || !utf8.Valid(data)) && !jsontext.Value(data).IsValid() {
		return nil, explain(data)
	}
	return root, err
}

// ParseDeep is Parse for a document that will be walked to its leaves.
func ParseDeep(data []byte) (*Node, error) { return Parse(data, MaxDepth) }

// ParseLenient is Parse for what is relayed rather than acted on: it lets
// duplicate names and broken surrogate pairs through, and reads data once.
func ParseLenient(data []byte, levels int) (*Node, error) {
	return (&scanner{data: data, levels: levels}).parse()
}

// maxEnvelopeValues is far more than the first levels of any message hold.
const maxEnvelopeValues = 100_000

// ParseEnvelope is ParseLenient for another party's message, whose first levels
// must not turn into nodes many times its size.
func ParseEnvelope(data []byte, levels int) (*Node, error) {
	return (&scanner{data: data, levels: levels, maxPieces: maxEnvelopeValues}).parse()
}

func (s *scanner) parse() (*Node, error) {
	root := new(Node)
	if s.split(root) {
		return root, nil
	} else if s.excess != nil {
		return nil, s.excess
	}
	return nil, explain(s.data, lenient)
}

// CountValues says how many nodes a document would have if it were split to
// its leaves, without making any. It stops at a fault in the syntax.
func CountValues(data []byte) int {
	s := scanner{data: data, levels: -1}
	s.document()
	return s.values
}

// explain says what is wrong with a document.
func explain(data []byte, options ...jsontext.Options) error {
	decoder := jsontext.NewDecoder(bytes.NewReader(data), options...)
	if _, err := decoder.ReadValue(); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	return fmt.Errorf("text follows the JSON value after offset %d", decoder.InputOffset())
}

func unquote(quoted []byte) string {
	return string(content(quoted))
}

// content is a string's content, which may alias it.
func content(quoted []byte) []byte {
	if inner := quoted[1 : len(quoted)-1]; bytes.IndexByte(inner, '\\') < 0 && utf8.Valid(inner) {
		return inner
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // invalid UTF-8 becomes U+FFFD
	return text
}
