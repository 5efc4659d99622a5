package yamljson

import (
	"bytes"
	"slices"
	"sync/atomic"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/ctxgate/ctxgate/internal/parallel"
)

// partBytes is how much of a long list is read at a time. The reader's tree is
// many times the size of its text.
const partBytes = 32 << 10

// layOutInParts is layOut for a long list, on every processor. It reports false
// for anything else, for a fault, and where a part means nothing by itself, as
// with an alias of an earlier part's anchor: the source must then be read whole.
func layOutInParts(source []byte, size int) (laidOut []byte, ok bool) {
	parts := cutAtDashes(source, size)
	// The encoding and the meaning of tags are said only in the first part.
	if len(parts) < 2 || !utf8.Valid(source) || bytes.Contains(parts[0], []byte("%TAG")) {
		return nil, false
	}
	var failed atomic.Bool
	parallel.Each(len(parts), func(i int) {
		if failed.Load() {
			return
		}
		if parts[i] = layOutPart(parts[i], i == 0, i == len(parts)-1); parts[i] == nil {
			failed.Store(true)
		}
	})
	if failed.Load() {
		return nil, false
	}
	return slices.Concat(parts...), true
}

// cutAtDashes cuts where a line seems to begin an item. Both sides get the dash.
func cutAtDashes(source []byte, size int) (parts [][]byte) {
	for len(source) > size {
		at := bytes.Index(source[size:], []byte("\n- "))
		if at < 0 {
			break
		}
		dash := size + at + 1
		parts, source = append(parts, source[:dash+1]), source[dash:]
	}
	return append(parts, source)
}

// layOutPart returns a part's stretch of the whole list's JSON, or nil. If the
// part is a list without a fault, its closing dash is an empty item of that
// list, and so stood in no text, bracket or other document.
func layOutPart(part []byte, first, last bool) []byte {
	root, err := onlyDocument(part)
	if err != nil || root == nil || root.Kind != yaml.SequenceNode {
		return nil
	}
	out, err := write(root, len(part), 0) // the parts together may expand no further than the whole
	if err != nil {
		return nil
	}
	if !first {
		out = out[len("["):]
	}
	if !last {
		out = out[:len(out)-len("null]")]
	}
	return out
}
