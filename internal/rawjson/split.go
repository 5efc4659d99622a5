package rawjson

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
)

// spareMembers is the room that an object is given for the gateway's additions.
const spareMembers = 2

// piece is a value that the scanner has found. A document's pieces are in the
// order in which they begin.
type piece struct {
	name, value     span // the name has its quotes
	members, parent int32
	kind            jsontext.Kind
	split           bool
}

type span struct{ start, end int32 }

// maxPooledPieces keeps the pool from holding what a large document needed.
const maxPooledPieces = 1024

var pieceLists = sync.Pool{New: func() any { return new([]piece) }}

// split checks the document and, if it is valid, makes root its value with the first
// levels split. The nodes take two allocations in all.
func (s *scanner) split(root *Node) (valid bool) {
	list := pieceLists.Get().(*[]piece)
	s.pieces = (*list)[:0]
	if valid = s.document(); valid {
		b := builder{data: s.data, pieces: s.pieces, nodes: make([]Node, len(s.pieces)-1), members: make([]Member, len(s.pieces)-1+spareMembers*s.objects)}
		b.build(root)
	}
	if cap(s.pieces) <= maxPooledPieces {
		*list = s.pieces
		pieceLists.Put(list)
	}
	return valid
}

// builder turns pieces into nodes. It takes from the front of each list.
type builder struct {
	data    []byte
	pieces  []piece
	nodes   []Node
	members []Member
}

func (b *builder) build(node *Node) {
	p := b.pieces[0]
	b.pieces, node.kind = b.pieces[1:], p.kind
	if !p.split {
		node.raw = slices.Clip(b.data[p.value.start:p.value.end])
		return
	}
	room := p.members
	if p.kind == '{' {
		room += spareMembers
	}
	members := b.members[:p.members:room]
	node.raw, node.members, b.members = nil, members, b.members[room:]
	for i := range members {
		if name := b.pieces[0].name; p.kind == '{' {
			members[i].Name = memberName(b.data[name.start:name.end])
		}
		members[i].Value, b.nodes = &b.nodes[0], b.nodes[1:]
		b.build(members[i].Value)
	}
}

// recentNames spares an allocation for the names that every message repeats.
var (
	recentNames [512]atomic.Pointer[string]
	nameSeed    = maphash.MakeSeed()
)

const longestRecentName = 64

func memberName(quoted []byte) string {
	inner := quoted[1 : len(quoted)-1]
	slot := &recentNames[maphash.Bytes(nameSeed, inner)%uint64(len(recentNames))]
	if recent := slot.Load(); recent != nil && *recent == string(inner) {
		return *recent
	}
	name := unquote(quoted)
	if name == string(inner) && len(name) <= longestRecentName { // one with an escape is not its own spelling
		slot.Store(new(name))
	}
	return name
}
