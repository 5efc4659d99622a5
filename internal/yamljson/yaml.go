package yamljson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// writer writes JSON with each key and item on the line of its YAML source.
// What an alias repeats stands on the alias's line.
type writer struct {
	out  []byte
	line int
}

func layOut(source []byte) ([]byte, error) {
	root, err := onlyDocument(source)
	if err != nil {
		return nil, err
	} else if root == nil {
		return []byte("null"), nil
	}
	return write(root, len(source), expansionFloor)
}

// write lays out the tree of a source of the size. Its aliases may take spare
// bytes beyond their share.
func write(root *yaml.Node, size, spare int) ([]byte, error) {
	aliases := expansion{expansionFactor*size + spare, map[*yaml.Node]int{}}
	if _, err := aliases.weigh(root); err != nil {
		return nil, err
	}
	w := writer{out: make([]byte, 0, size), line: 1}
	err := w.value(root)
	return w.out, err
}

func onlyDocument(source []byte) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(source)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(err, source)
		}
		if content := document.Content[0]; content.Tag != "!!null" || content.Style&yaml.TaggedStyle != 0 {
			if root != nil {
				return nil, errorAt(&document, "a second YAML document begins; remove the --- and join the two, or use two files")
			}
			root = content
		}
	}
}

var (
	linePrefix    = regexp.MustCompile(`^line (\d+): `)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// syntaxError recovers the line, which the library gives only in its text.
func syntaxError(err error, source []byte) error {
	failure := &Error{Line: 1, Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	if match := linePrefix.FindStringSubmatch(failure.Message); match != nil {
		failure.Line, _ = strconv.Atoi(match[1])
		failure.Message = failure.Message[len(match[0]):]
	} else if match := unknownAnchor.FindStringSubmatch(failure.Message); match != nil {
		before, _, _ := bytes.Cut(source, []byte("*"+match[1]))
		failure.Line += lineBreaks(before)
	}
	return failure
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return &Error{Line: node.Line, Message: fmt.Sprintf(format, args...)}
}

func (w *writer) moveTo(node *yaml.Node) {
	for ; w.line < node.Line; w.line++ {
		w.out = append(w.out, '\n')
	}
}

func (w *writer) value(node *yaml.Node) (err error) {
	w.moveTo(node)
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		return errorAt(node, "the tag %s is not supported; write the value itself, in quotes if it begins with !", node.Tag)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return w.value(node.Alias)
	case yaml.MappingNode:
		return w.object(node)
	case yaml.SequenceNode:
		return w.array(node)
	}
	w.out, err = appendScalar(w.out, node)
	return err
}

func (w *writer) array(node *yaml.Node) error {
	w.out = append(w.out, '[')
	for i, item := range node.Content {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if err := w.value(item); err != nil {
			return err
		}
	}
	w.out = append(w.out, ']')
	return nil
}

func (w *writer) object(node *yaml.Node) error {
	entries, err := appendEntries(nil, node, map[string]bool{})
	if err != nil {
		return err
	}
	w.out = append(w.out, '{')
	for i, e := range entries {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		w.moveTo(e.key)
		w.out = append(rawjson.AppendString(w.out, e.key.Value), ':')
		if err := w.value(e.value); err != nil {
			return err
		}
	}
	w.out = append(w.out, '}')
	return nil
}
