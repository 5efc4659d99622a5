package policy

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// listing edits a schema into the one that the model sees.
type listing struct {
	document *rawjson.Node
	removed  map[string]*rawjson.Node // by the JSON pointer where each stood
}

// listedSchema takes out what the gateway fills and adds what the model may supply.
func (b *binder) listedSchema(document *rawjson.Node) jsontext.Value {
	if b.rules.spec.Schema != nil && len(b.slots) == 0 && len(b.holders) == 0 {
		return b.rules.spec.Schema
	}
	l := listing{document, map[string]*rawjson.Node{}}
	for _, schema := range slices.Backward(b.all) {
		l.hide(schema, b.takesIdentity)
	}
	for _, s := range b.slots {
		if s.hidden {
			last := len(s.path) - 1
			for _, schema := range b.root.at(s.path[:last]) {
				l.hide(schema, func(name string) bool { return name == s.path[last] })
			}
		} else if !s.known {
			l.offer(s.path, b.rules.fields.Get(s.field))
		}
	}
	if len(l.removed) > 0 {
		l.keepReferences(document)
	}
	return document.Bytes()
}

func (l *listing) hide(schema *jsonschema.Schema, hidden func(name string) bool) {
	pointer, ours := localPointer(strings.TrimPrefix(schema.Location, schemaURL))
	if !ours {
		return
	}
	node := l.document.Point(pointer)
	node.Get("properties").DeleteFunc(func(property rawjson.Member) bool {
		if hidden(property.Name) {
			l.removed[string(pointer.AppendToken("properties").AppendToken(property.Name))] = property.Value
		}
		return hidden(property.Name)
	})
	if required := node.Get("required"); len(required.Items()) > 0 {
		required.DeleteFunc(func(name rawjson.Member) bool { return hidden(name.Value.Text()) })
		if len(required.Items()) == 0 {
			node.Delete("required")
		}
	}
}

func localPointer(reference string) (jsontext.Pointer, bool) {
	fragment, local := strings.CutPrefix(reference, "#")
	pointer, err := url.PathUnescape(fragment)
	return jsontext.Pointer(pointer), local && err == nil
}

// offer adds a declared field that the upstream's schema lacks.
func (l *listing) offer(path []string, field *Requirement) {
	parent := l.document
	for _, name := range path[:len(path)-1] {
		parent = parent.Child("properties").Child(name)
	}
	name, schema := path[len(path)-1], rawjson.Object()
	if field.listed != nil {
		schema = rawjson.Raw(field.listed)
	}
	parent.Child("properties").Set(name, schema.Set("default", rawjson.Raw(field.Default)))
	if field.Required && field.Default == nil {
		required := rawjson.Array(parent.Get("required").Items()...)
		required.DeleteFunc(func(m rawjson.Member) bool { return m.Value.Text() == name })
		required.Push(rawjson.String(name))
		parent.Set("required", required)
	}
}

// keepReferences moves a removed property that a $ref points into under $defs.
func (l *listing) keepReferences(node *rawjson.Node) {
	if pointer, local := localPointer(node.Get("$ref").Text()); local {
		for target := pointer; target != ""; target = target.Parent() {
			if schema := l.removed[string(target)]; schema != nil {
				name := fmt.Sprintf("shared_%x", crc32.ChecksumIEEE([]byte(target)))
				moved := url.URL{Fragment: "/$defs/" + name + string(pointer[len(target):])}
				node.Set("$ref", rawjson.String(moved.String()))
				if l.document.At("$defs", name) == nil {
					l.document.Child("$defs").Set(name, schema)
					l.keepReferences(schema)
				}
				break
			}
		}
	}
	for _, member := range slices.Clone(node.Members()) {
		l.keepReferences(member.Value)
	}
}
