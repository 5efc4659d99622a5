package rawjson

import (
	"bytes"
	"hash/maphash"
	"slices"
)

// doubts notes what could make a document fail the strict rules, which jsontext
// then judges. Most have nothing of the kind, and are spared its slower reading.
type doubts struct {
	raised bool
	count  int
	names  [32]uint64 // hashed with their depth
}

// noteName doubts a name that might be another's in its object.
func (d *doubts) noteName(quoted []byte, depth int) {
	hash := maphash.Bytes(nameSeed, quoted) + uint64(depth)
	if d.count == len(d.names) || bytes.IndexByte(quoted, '\\') >= 0 || slices.Contains(d.names[:d.count], hash) {
		d.raised = true
	} else {
		d.names[d.count] = hash
		d.count++
	}
}
