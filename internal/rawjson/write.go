package rawjson

import "github.com/go-json-experiment/json/jsontext"

// AppendString appends text as a JSON string.
func AppendString(dst []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := jsontext.AppendQuote(dst, text) // invalid UTF-8 becomes U+FFFD
			return quoted
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

// AppendName begins a member of the object that dst is in the middle of.
func AppendName(dst []byte, name string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(AppendString(dst, name), ':')
}

// Append appends the value's JSON. An absent value is written as null.
func (n *Node) Append(dst []byte) []byte {
	if n == nil {
		return append(dst, "null"...)
	}
	if n.raw != nil {
		return append(dst, n.raw...)
	}
	dst = append(dst, byte(n.kind))
	for i, member := range n.members {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.kind == '{' {
			dst = append(AppendString(dst, member.Name), ':')
		}
		dst = member.Value.Append(dst)
	}
	if n.kind == '{' {
		return append(dst, '}')
	}
	return append(dst, ']')
}

// Bytes is the value's JSON, or nil if it is absent. It may alias the parsed
// document and must not be changed.
func (n *Node) Bytes() jsontext.Value {
	if n == nil {
		return nil
	}
	if n.raw != nil {
		return n.raw
	}
	return n.Append(make([]byte, 0, n.Size()))
}

// Size estimates the length of Bytes, for sizing a buffer.
func (n *Node) Size() int {
	if n == nil {
		return len("null")
	}
	size := len(n.raw) + len("{}")
	for _, member := range n.members {
		size += len(member.Name) + len(`"":,`) + member.Value.Size()
	}
	return size
}

// MarshalJSON lets a Node stand in a struct that is encoded.
func (n *Node) MarshalJSON() ([]byte, error) { return n.Bytes(), nil }
