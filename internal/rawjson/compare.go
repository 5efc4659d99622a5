package rawjson

import (
	"bytes"
	"math/big"
	"slices"
	"strings"
)

// Variant finds a member whose name differs from one of names only by case.
// Some JSON readers would take it for that name, so callers refuse it.
func (n *Node) Variant(names ...string) (variant, of string, found bool) {
	for _, member := range n.Members() {
		if slices.Contains(names, member.Name) {
			continue
		}
		for _, name := range names {
			if strings.EqualFold(member.Name, name) {
				return member.Name, name, true
			}
		}
	}
	return "", "", false
}

// Equal reports whether two values mean the same: member order, escapes and
// the spelling of numbers do not count, and no number is rounded.
func Equal(a, b *Node) bool {
	if a.Kind() != b.Kind() || len(a.Members()) != len(b.Members()) {
		return false
	}
	switch a.Kind() {
	case '"':
		return bytes.Equal(content(a.raw), content(b.raw))
	case '0':
		return string(a.raw) == string(b.raw) || sameNumber(a, b)
	case '[':
		return slices.EqualFunc(a.Items(), b.Items(), Equal)
	case '{':
		return slices.EqualFunc(byName(a), byName(b), func(x, y Member) bool {
			return x.Name == y.Name && Equal(x.Value, y.Value)
		})
	}
	return true
}

func byName(object *Node) []Member {
	return slices.SortedFunc(slices.Values(object.Members()), func(x, y Member) int {
		return strings.Compare(x.Name, y.Name)
	})
}

func sameNumber(a, b *Node) bool {
	x, y := a.Number(), b.Number()
	return x != nil && y != nil && x.Cmp(y) == 0
}

// Number is a number's exact value. It is nil for any other kind, and for a
// number of more than 400 characters or three exponent digits, whose exact
// value would be costly.
func (n *Node) Number() *big.Rat {
	if n.Kind() != '0' || len(n.raw) > 400 {
		return nil
	}
	text := string(n.raw)
	if e := strings.IndexAny(text, "eE"); e >= 0 && len(strings.TrimLeft(text[e+1:], "+-0")) > 3 {
		return nil
	}
	value, _ := new(big.Rat).SetString(text)
	return value
}

// Plain is the value as text outside JSON, in a header or a URL: a string's
// content, and the JSON of anything else.
func (n *Node) Plain() string {
	if n.Kind() == '"' {
		return n.Text()
	}
	return string(n.Bytes())
}
