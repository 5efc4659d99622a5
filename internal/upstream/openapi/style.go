package openapi

import (
	"strconv"
	"strings"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream/httptool"
)

const (
	styleSimple = "simple"
	styleLabel  = "label"
	styleMatrix = "matrix"
	styleForm   = "form"
	styleDeep   = "deepObject"
)

// field says how a parameter or a form's field is written.
type field struct {
	name      string
	style     string
	explode   bool
	delimiter string
	escape    func(string) string
	asJSON    bool // whatever the value is

	// For a form's field only.
	objectsAsJSON bool
	file          bool
	contentType   string
}

func verbatim(text string) string { return text }

// harmless are the reserved characters that cannot end a query parameter.
var harmless = strings.NewReplacer("%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!",
	"%24", "$", "%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",")

func escapeLess(text string) string { return harmless.Replace(httptool.Escape(text)) }

// whole reports whether the value is written as one text, not item by item.
func (f *field) whole(value *rawjson.Node) bool {
	return f.asJSON || value.Kind() != '[' && (!value.IsObject() || f.objectsAsJSON)
}

// spreads reports whether the caller's keys become names in the request.
func (f *field) spreads(value *rawjson.Node) bool {
	return value.IsObject() && !f.whole(value) && (f.explode || f.style == styleDeep)
}

// items escapes each item of a value. A member's key and value are two items,
// or one around an equals sign if the field explodes.
func (f *field) items(value *rawjson.Node) (items []string) {
	if f.asJSON {
		return []string{f.escape(string(value.Bytes()))}
	} else if f.whole(value) {
		return []string{f.escape(value.Plain())}
	}
	for _, member := range value.Members() {
		switch text := f.escape(member.Value.Plain()); {
		case !member.Value.Given():
		case !value.IsObject():
			items = append(items, text)
		case f.explode:
			items = append(items, f.escape(member.Name)+"="+text)
		default:
			items = append(items, f.escape(member.Name), text)
		}
	}
	return items
}

// joined writes a value as one text. A comma is the one delimiter that a URL
// may hold unescaped.
func (f *field) joined(value *rawjson.Node) string {
	if f.delimiter == "," {
		return strings.Join(f.items(value), ",")
	}
	return strings.Join(f.items(value), f.escape(f.delimiter))
}

// segment writes a value for a path. It is empty if the value is.
func (f *field) segment(value *rawjson.Node) string {
	if !value.Given() {
		return ""
	}
	var prefix string
	switch text := f.joined(value); {
	case text == "" || f.style == styleSimple:
		return text
	case f.style == styleLabel:
		prefix = "."
	case f.spreads(value):
		prefix = ";"
	default:
		prefix = ";" + httptool.Escape(f.name) + "="
	}
	if f.explode {
		return prefix + strings.Join(f.items(value), prefix)
	}
	return prefix + f.joined(value)
}

// pairs writes a value for a query, a form or a Cookie header.
func (f *field) pairs(name string, value *rawjson.Node) (pairs []httptool.Param) {
	switch {
	case !value.Given():
	case f.style == styleDeep && !f.whole(value):
		for i, member := range value.Members() {
			key := member.Name
			if value.Kind() == '[' {
				key = strconv.Itoa(i)
			}
			pairs = append(pairs, f.pairs(name+"["+key+"]", member.Value)...)
		}
	case f.explode && value.Kind() == '[':
		for _, item := range f.items(value) {
			pairs = append(pairs, httptool.Param{Name: name, Escaped: item})
		}
	default:
		return []httptool.Param{{Name: name, Escaped: f.joined(value)}}
	}
	return pairs
}

// spelling writes the fields of one query, form or Cookie header, so that no
// name of the caller's choosing stands in for another field.
type spelling struct {
	pairs []httptool.Param
	taken httptool.Names
	sent  map[string]string // the last value of each name
}

// spell writes fields, none of whose keys may stand in for one of the others, which travel elsewhere.
func spell(fields []field, arguments *rawjson.Node, others ...field) (*spelling, error) {
	s, values := &spelling{sent: map[string]string{}}, byName(arguments)
	for _, other := range others {
		s.taken.Add(other.name)
	}
	for _, f := range fields {
		value := values[f.name]
		if err := httptool.CheckSize(value); err != nil {
			return nil, err
		} else if !f.spreads(value) {
			s.add(f.name, f.pairs(f.name, value))
		}
	}
	for _, f := range fields {
		if value := values[f.name]; f.spreads(value) {
			if err := s.spread(f, value.Members()); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *spelling) add(name string, pairs []httptool.Param) {
	s.taken.Add(name)
	s.pairs = append(s.pairs, pairs...)
	for _, pair := range pairs {
		s.sent[pair.Name] = pair.Escaped
	}
}

func (s *spelling) spread(f field, members []rawjson.Member) error {
	f.objectsAsJSON = f.style != styleDeep
	for _, member := range members {
		name := member.Name
		if f.style == styleDeep {
			name = f.name + "[" + name + "]"
		}
		pairs := f.pairs(name, member.Value)
		if !s.taken.Shadows(name) {
			s.add(name, pairs)
		} else if !s.repeats(pairs) {
			return shadowed(member.Name)
		}
	}
	return nil
}

// repeats reports whether pairs add nothing, as when context is bound twice.
func (s *spelling) repeats(pairs []httptool.Param) bool {
	for _, pair := range pairs {
		if value, found := s.sent[pair.Name]; !found || value != pair.Escaped {
			return false
		}
	}
	return true
}

func shadowed(key string) error {
	return fault.New(fault.InvalidRequest, "the API could take the key %q for another of its inputs; give that input instead", key)
}
