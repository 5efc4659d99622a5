// Package segment decodes the records that FTS5 keeps in its %_data table, as
// "FTS5 Data Structures" in SQLite's documentation lays them out. Reading a
// posting list this way is several times faster than through fts5vocab.
//
// It knows only tables made with contentless_delete=1 and full detail, and it
// ignores their tombstones: the caller must know which rows are deleted.
package segment

import (
	"bytes"
	"errors"
)

// ErrDamaged means that a record is not in FTS5's format.
var ErrDamaged = errors.New("the stored data is not in the form that was written")

// StructureID is the id of the record that Parse reads.
const StructureID = 10

// Segment is a run of leaf pages that holds terms in order.
type Segment struct {
	ID, FirstPage, LastPage int64
}

// PageBase plus a page's number is the id of its record.
func (s Segment) PageBase() int64 { return s.ID << 37 }

// Key is a term as pages and the %_idx table spell it.
func Key(term string) []byte { return append([]byte{'0'}, term...) }

// Parse lists the segments in a structure record, oldest first.
func Parse(record []byte) ([]Segment, error) {
	const cookieBytes, versionMark = 4, "\xff\x00\x00\x01"
	if len(record) < cookieBytes || !bytes.HasPrefix(record[cookieBytes:], []byte(versionMark)) {
		return nil, ErrDamaged
	}
	in := input{data: record[cookieBytes+len(versionMark):]}
	levels := in.varint()
	in.skipVarints(2) // segments in all, and leaves ever written
	var all []Segment
	for ; levels > 0 && !in.damaged; levels-- {
		in.skipVarints(1) // segments being merged
		var level []Segment
		for n := in.varint(); n > 0 && !in.damaged; n-- {
			s := Segment{ID: in.varint(), FirstPage: in.varint(), LastPage: in.varint()}
			in.skipVarints(5) // about tombstones
			// A merge in progress may have emptied it.
			if s.LastPage > 0 {
				level = append(level, s)
			}
		}
		all = append(level, all...)
	}
	return all, in.err()
}

// input reads a record. Past its end it yields zeros, and remembers the damage.
type input struct {
	data    []byte
	damaged bool
}

func (in *input) err() error {
	if in.damaged {
		return ErrDamaged
	}
	return nil
}

// varint reads seven bits a byte, highest first. No number here needs the ninth byte that SQLite allows.
func (in *input) varint() (n int64) {
	for i, b := range in.data[:min(len(in.data), 8)] {
		if n = n<<7 | int64(b&0x7f); b < 0x80 {
			in.data = in.data[i+1:]
			return n
		}
	}
	in.data, in.damaged = nil, true
	return 0
}

func (in *input) skipVarints(n int) {
	for range n {
		in.varint()
	}
}

func (in *input) take(n int64) (taken []byte) {
	if n > int64(len(in.data)) {
		in.data, in.damaged = nil, true
		return nil
	}
	taken, in.data = in.data[:n], in.data[n:]
	return taken
}
