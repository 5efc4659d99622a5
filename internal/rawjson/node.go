// Package rawjson edits JSON in place. A document is split only as deep as it
// is looked at, and whatever is not edited is written back byte for byte, so
// unknown members and numbers of any size survive.
package rawjson

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Node is a JSON value. A nil *Node is an absent value and can be read like
// any other. Reading may split the node, so a Node belongs to one goroutine;
// share its Bytes instead.
type Node struct {
	raw     []byte // the whole value, until it is split
	kind    jsontext.Kind
	members []Member // once split; an array's members have no names
}

// Member is an entry of an object or array.
type Member struct {
	Name  string
	Value *Node
}

// Raw wraps bytes that are known to be valid JSON. Empty input is absent.
func Raw(valid []byte) *Node {
	// This is small enough to be inlined, so a node that is only read costs no allocation.
	for len(valid) > 0 && valid[0] <= ' ' {
		valid = valid[1:]
	}
	if len(valid) == 0 {
		return nil
	}
	return &Node{raw: valid, kind: kinds[valid[0]]}
}

// kinds holds the kind of the value that begins with each byte.
var kinds = func() (kinds [256]jsontext.Kind) {
	for first := range kinds {
		kinds[first] = jsontext.Value{byte(first)}.Kind()
	}
	return kinds
}()

// Object makes an empty object.
func Object() *Node { return &Node{kind: '{'} }

// Array makes an array of the items.
func Array(items ...*Node) *Node {
	array := &Node{kind: '[', members: slices.Grow([]Member(nil), len(items))}
	for _, item := range items {
		array.Push(item)
	}
	return array
}

// String makes a string.
func String(text string) *Node { return Raw(AppendString(make([]byte, 0, len(text)+2), text)) }

// From encodes a Go value. It panics if the value's type has no JSON form.
func From(value any) *Node {
	encoded, err := json.Marshal(value, lenient, json.Deterministic(true))
	if err != nil {
		panic(fmt.Sprintf("rawjson: %v", err))
	}
	return Raw(encoded)
}

// Kind is the value's kind as jsontext spells it, or 0 if it is absent.
func (n *Node) Kind() jsontext.Kind {
	if n == nil {
		return 0
	}
	return n.kind
}

// IsObject reports whether the value is an object.
func (n *Node) IsObject() bool { return n.Kind() == '{' }

// Given reports whether the value is present and not null.
func (n *Node) Given() bool { return n != nil && n.kind != 'n' }

// Text is a string's content, and "" for any other value.
func (n *Node) Text() string {
	if n.Kind() != '"' {
		return ""
	}
	return unquote(n.raw)
}

// Is reports whether the value is that string.
func (n *Node) Is(text string) bool { return n.Kind() == '"' && string(content(n.raw)) == text }

// Decode unmarshals the value into a Go value. An absent one changes nothing.
func (n *Node) Decode(into any, options ...json.Options) error {
	if n == nil {
		return nil
	}
	return json.Unmarshal(n.Bytes(), into, options...)
}

// Members lists an object's or array's entries in order.
func (n *Node) Members() []Member {
	if n.Kind() != '{' && n.Kind() != '[' {
		return nil
	}
	if n.raw != nil {
		if s := (scanner{data: n.raw, levels: 1}); !s.split(n) {
			panic(fmt.Sprintf("rawjson: Raw was given invalid JSON: %v", explain(n.raw, lenient)))
		}
	}
	return n.members
}

// Items lists an array's elements, and nothing for any other value.
func (n *Node) Items() []*Node {
	if n.Kind() != '[' {
		return nil
	}
	items := make([]*Node, len(n.Members()))
	for i, member := range n.members {
		items[i] = member.Value
	}
	return items
}

// Get finds an object's member by its exact name. Of duplicates, which only
// ParseLenient lets through, the last counts, as in most JSON readers.
func (n *Node) Get(name string) *Node {
	if !n.IsObject() {
		return nil
	}
	members := n.Members()
	for i := len(members) - 1; i >= 0; i-- {
		if members[i].Name == name {
			return members[i].Value
		}
	}
	return nil
}

// At follows a path of member names.
func (n *Node) At(path ...string) *Node {
	for _, name := range path {
		n = n.Get(name)
	}
	return n
}

// Point follows a JSON pointer.
func (n *Node) Point(pointer jsontext.Pointer) *Node {
	for token := range pointer.Tokens() {
		if index, err := strconv.ParseUint(token, 10, 31); err == nil && n.Kind() == '[' && int(index) < len(n.Members()) {
			n = n.members[index].Value
		} else {
			n = n.Get(token)
		}
	}
	return n
}

// Set makes value the object's only member of that name, keeping its place,
// and returns the object. An absent value deletes the member.
func (n *Node) Set(name string, value *Node) *Node {
	at := slices.IndexFunc(n.Members(), func(m Member) bool { return m.Name == name })
	switch {
	case value == nil:
		n.Delete(name)
	case at < 0:
		n.Add(name, value)
	default:
		n.members[at].Value = value
		later := slices.DeleteFunc(n.members[at+1:], func(m Member) bool { return m.Name == name })
		n.members = n.members[:at+1+len(later)]
	}
	return n
}

// Child returns the object under name, making it if it is anything else.
func (n *Node) Child(name string) *Node {
	child := n.Get(name)
	if !child.IsObject() {
		child = Object()
	}
	n.Set(name, child)
	return child
}

// Take removes an object's member and returns it.
func (n *Node) Take(name string) *Node {
	value := n.Get(name)
	if value != nil {
		n.Delete(name)
	}
	return value
}

// Delete removes an object's members of that name.
func (n *Node) Delete(name string) {
	if n.IsObject() {
		n.DeleteFunc(func(m Member) bool { return m.Name == name })
	}
}

// DeleteFunc removes the entries of an object or array that match.
func (n *Node) DeleteFunc(match func(Member) bool) {
	if members := n.Members(); members != nil {
		n.members = slices.DeleteFunc(members, match)
	}
}

// Add appends a member to an object that has none of that name.
func (n *Node) Add(name string, value *Node) {
	if n.Members() == nil {
		n.members = make([]Member, 0, fewMembers)
	}
	n.members = append(n.members, Member{name, value})
}

// fewMembers is how many members a container has room for at first.
const fewMembers = 4

// Push appends to an array.
func (n *Node) Push(item *Node) { n.Add("", item) }

// Copy returns a new object with this one's members, whose values it shares,
// and with room for more. Anything but an object has none.
func (n *Node) Copy(more int) *Node {
	var members []Member
	if n.IsObject() {
		members = n.Members()
	}
	return &Node{kind: '{', members: append(make([]Member, 0, len(members)+more), members...)}
}

// Clone returns a copy that can be edited on its own.
func (n *Node) Clone() *Node { return Raw(n.Bytes()) }
