package policy

import (
	"bytes"
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Source is where a field's value came from.
type Source string

// The sources, most trusted first.
const (
	FromClaim    Source = "claim"
	FromConfig   Source = "config"
	FromStored   Source = "stored"
	FromRequest  Source = "request"
	FromArgument Source = "argument"
	FromDefault  Source = "default"
)

// Field is one value of a context.
type Field struct {
	Name   string         `json:"-"`
	Value  jsontext.Value `json:"value"`
	Source Source         `json:"source"`
	// Scope names the stored context that a stored value came from.
	Scope string `json:"scope,omitempty"`
	// CoercedFrom is the value as it was sent, if adaptive mode converted it.
	CoercedFrom jsontext.Value `json:"coerced_from,omitzero"`
}

// Text is the value as plain text.
func (f *Field) Text() string { return rawjson.Raw(f.Value).Plain() }

// Fields is a context. No name occurs twice.
type Fields []Field

// Get finds a field, or returns nil.
func (fields Fields) Get(name string) *Field {
	for i := range fields {
		if fields[i].Name == name {
			return &fields[i]
		}
	}
	return nil
}

// Append appends an object of the fields by name, in their order.
func (fields Fields) Append(dst []byte) []byte {
	dst = append(dst, '{')
	for i := range fields {
		field := &fields[i]
		dst = rawjson.Raw(field.Value).Append(append(rawjson.AppendName(dst, field.Name), `{"value":`...))
		dst = rawjson.AppendString(append(dst, `,"source":`...), string(field.Source))
		if field.Scope != "" {
			dst = rawjson.AppendString(append(dst, `,"scope":`...), field.Scope)
		}
		if field.CoercedFrom != nil {
			dst = append(append(dst, `,"coerced_from":`...), field.CoercedFrom...)
		}
		dst = append(dst, '}')
	}
	return append(dst, '}')
}

// size is the length of an object of the fields' bare values.
func (fields Fields) size() int {
	size := len("{}")
	for i := range fields {
		size += len(fields[i].Name) + len(`"":,`) + len(fields[i].Value)
	}
	return size
}

// MarshalJSON writes what Append does.
func (fields Fields) MarshalJSON() ([]byte, error) { return fields.Append(nil), nil }

// UnmarshalJSON reads what Append wrote.
func (fields *Fields) UnmarshalJSON(data []byte) error {
	object, err := rawjson.Parse(data, 1)
	*fields = make(Fields, len(object.Members()))
	for i, member := range object.Members() {
		(*fields)[i].Name = member.Name
		err = cmp.Or(err, member.Value.Decode(&(*fields)[i]))
	}
	return err
}

// The limits of one context.
const (
	MaxFields       = 128
	MaxContextBytes = 32 << 10
)

// Add merges a JSON object that a caller sent, found at the place that where
// names, into the request's context. A null value counts as absent.
func (fields Fields) Add(object jsontext.Value, where string) (Fields, error) {
	if len(object) > MaxContextBytes {
		return nil, refuse(InvalidRequest, "%s is over the limit of %d bytes", where, MaxContextBytes)
	}
	context, err := rawjson.ParseDeep(object)
	if err != nil {
		return nil, refuse(InvalidRequest, "%s is not valid JSON: %v", where, err)
	} else if !context.IsObject() {
		return nil, refuse(InvalidRequest, "%s must be a JSON object of context fields", where)
	}
	for _, member := range context.Members() {
		switch earlier := fields.Get(member.Name); {
		case !member.Value.Given():
		case earlier != nil && !rawjson.Equal(rawjson.Raw(earlier.Value), member.Value):
			return nil, refuse(Conflict, "%s gives %s a value other than the one elsewhere in the request; send it once", where, clip(member.Name))
		case earlier == nil && len(fields) == MaxFields:
			return nil, refuse(InvalidRequest, "the context is over the limit of %d fields", MaxFields)
		case earlier == nil:
			fields = append(fields, Field{Name: member.Name, Value: member.Value.Bytes(), Source: FromRequest})
		}
	}
	return fields, nil
}

// SameName reports whether two names differ only in case and punctuation, as
// tenant_id and tenantId do. A lenient service could take one for the other.
func SameName(a, b string) bool {
	if a != "" && b != "" && isLower(a[0]) && isLower(b[0]) && a[0] != b[0] { // as with most pairs
		return false
	}
	var x, y [nameRoom]byte
	return bytes.Equal(appendLetters(x[:0], a), appendLetters(y[:0], b))
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

// nameRoom fits a usual name, so that comparing one allocates nothing.
const nameRoom = 64

// Letters is a name's letters and digits, in one case: what SameName compares.
func Letters(name string) string { return string(appendLetters(nil, name)) }

func appendLetters(dst []byte, name string) []byte {
	for _, r := range name {
		if 'a' <= r && r <= 'z' {
			dst = append(dst, byte(r))
		} else if r != '_' && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r)))
		}
	}
	return dst
}

// typeOf names a value's JSON Schema type.
func typeOf(value *rawjson.Node) string {
	switch value.Kind() {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case '0':
		if !bytes.ContainsAny(value.Bytes(), ".eE") {
			return "integer"
		} else if number := value.Number(); number != nil && number.IsInt() {
			return "integer"
		}
		return "number"
	}
	return "null"
}

// hasType reports whether the value is of one of the types. No types allow all.
func hasType(value *rawjson.Node, types []string) bool {
	actual := typeOf(value)
	return len(types) == 0 || slices.Contains(types, actual) || actual == "integer" && slices.Contains(types, "number")
}

// respell converts between a string and the number or boolean that it spells
// exactly, if that gives the value one of the types. It returns nil otherwise.
func respell(value *rawjson.Node, types []string) *rawjson.Node {
	var other *rawjson.Node
	switch value.Kind() {
	case '0', 't', 'f':
		other = rawjson.String(value.Plain())
	case '"':
		text := value.Text()
		other, _ = rawjson.Parse([]byte(text), 0)
		if kind := other.Kind(); kind != '0' && kind != 't' && kind != 'f' || other.Plain() != text {
			return nil
		}
	}
	if other == nil || !hasType(other, types) {
		return nil
	}
	return other
}

// fit gives a value the type of the argument that it is written into, where
// that loses nothing. Validation refuses what still does not fit.
func fit(value jsontext.Value, types []string) jsontext.Value {
	node := rawjson.Raw(value)
	if hasType(node, types) {
		return value
	}
	if other := respell(node, types); other != nil && (other.Kind() != '0' || plainNumber(other)) {
		return other.Bytes()
	}
	if slices.Contains(types, "array") {
		return slices.Concat([]byte("["), value, []byte("]"))
	}
	return value
}

// plainNumber reports whether a number is written in its one shortest form, so
// that two different strings, such as "7" and "7.0", never become one number.
func plainNumber(number *rawjson.Node) bool {
	exact := number.Number()
	if exact == nil {
		return false
	}
	digits, _ := exact.FloatPrec()
	return exact.FloatString(digits) == number.Plain()
}
