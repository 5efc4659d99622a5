package ftsindex

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Tool is a tool or skill as routing sees it.
type Tool struct {
	ID, Name, Description string
	Tags                  []string
	// Schema is the JSON Schema of its arguments.
	Schema jsontext.Value
	// Hints are further words that a request for it might use.
	Hints []string
}

// Entry returns the tool as a Memory indexes it. Its parameters are the names,
// titles, descriptions and allowed values in the schema, at any depth.
func (t Tool) Entry() Entry {
	schema := schemaReader{in: jsontext.NewDecoder(bytes.NewBuffer(t.Schema), jsontext.AllowDuplicateNames(true))}
	schema.text.Grow(len(t.Schema))
	schema.read(inSchema)
	return Entry{
		ID: t.ID, Name: t.Name, Description: t.Description,
		Tags: strings.Join(t.Tags, "\n"), Parameters: schema.text.String(), Hints: strings.Join(t.Hints, "\n"),
	}
}

// place is what a JSON value is to the schema around it.
type place uint8

const (
	inNothing     place = iota
	inSchema            // a schema, or a list of them
	inProperties        // schemas under names that are words
	inDefinitions       // schemas under names that are not
	inText              // a string, or a list of them
)

var keywordPlaces = map[string]place{
	"description": inText, "title": inText, "enum": inText, "const": inText,
	"properties": inProperties, "$defs": inDefinitions, "definitions": inDefinitions, "patternProperties": inDefinitions,
	"items": inSchema, "prefixItems": inSchema, "additionalProperties": inSchema,
	"anyOf": inSchema, "oneOf": inSchema, "allOf": inSchema, "then": inSchema, "else": inSchema,
}

// schemaReader collects a schema's words in one pass.
type schemaReader struct {
	in   *jsontext.Decoder
	text strings.Builder
}

// read takes one value. At broken JSON it reports false, and keeps what it has.
func (r *schemaReader) read(at place) bool {
	if at == inNothing {
		return r.in.SkipValue() == nil
	}
	token, err := r.in.ReadToken()
	if err != nil {
		return false
	}
	kind := token.Kind()
	if kind == '"' && at == inText {
		r.add(token.String())
	}
	if kind != '{' && kind != '[' {
		return true
	}
	for next := r.in.PeekKind(); next != '}' && next != ']'; next = r.in.PeekKind() {
		if kind == '[' && !r.read(at) || kind == '{' && !r.member(at) {
			return false
		}
	}
	_, err = r.in.ReadToken()
	return err == nil
}

func (r *schemaReader) member(at place) bool {
	name, err := r.in.ReadToken()
	if err != nil {
		return false
	}
	switch at {
	case inSchema:
		return r.read(keywordPlaces[name.String()])
	case inProperties:
		r.add(name.String())
	case inText:
		return r.read(inNothing)
	}
	return r.read(inSchema)
}

func (r *schemaReader) add(text string) {
	r.text.WriteString(text)
	r.text.WriteByte('\n')
}
