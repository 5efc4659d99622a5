package ftsindex

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on one document.
const (
	MaxDocumentBytes = 16 << 20
	MaxIDBytes       = 1024
	// MaxFieldValues counts each field, and each member of one that is a list.
	MaxFieldValues = 100_000
)

// Document is what a Store keeps and finds.
type Document struct {
	ID    string
	Title string
	Text  string
	// Time is what time ranges filter on; the zero Time means none.
	Time time.Time
	// Fields are the other members, as they were written.
	Fields map[string]jsontext.Value
}

// ownMembers are the JSON members that are not Fields.
var ownMembers = []string{"id", "title", "text", "time"}

// ParseDocument reads one JSON object. Its id, which may be called _id, is a
// string or an integer. A time that names no zone is read in zone; nil means UTC.
func ParseDocument(data []byte, zone *time.Location) (Document, error) {
	if len(data) > MaxDocumentBytes {
		return Document{}, errDocumentSize(len(data))
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if jsontext.Value(data).Kind() != '{' {
		return Document{}, invalid(`a document must be a JSON object, such as {"id": "a1", "text": "…"}`)
	}
	var d Document
	if err := json.Unmarshal(data, &d.Fields); err != nil {
		return Document{}, invalid("the document is not valid JSON: %v", err)
	}
	if err := d.takeOwnMembers(zone); err != nil {
		return Document{}, err
	}
	return d, d.validate()
}

func (d *Document) takeOwnMembers(zone *time.Location) error {
	own := map[string]jsontext.Value{}
	for name, value := range d.Fields {
		lower := strings.ToLower(name)
		if !slices.Contains(ownMembers, lower) {
			continue
		}
		if own[lower] != nil {
			return invalid("the document has %q twice, in different letter case: remove one", lower)
		}
		own[lower] = value
		delete(d.Fields, name)
	}
	if own["id"] == nil {
		own["id"] = d.Fields["_id"]
		delete(d.Fields, "_id")
	}
	if len(d.Fields) == 0 {
		d.Fields = nil
	}
	var ok bool
	if d.ID, ok = scalarText(own["id"]); !ok || own["id"].Kind() == '0' && strings.ContainsAny(d.ID, ".eE") {
		return invalid(`"id" must be a string or an integer`)
	}
	if d.Title, ok = scalarText(own["title"]); !ok {
		return invalid(`document %.80q: "title" must be a string`, d.ID)
	}
	if d.Text, ok = scalarText(own["text"]); !ok {
		return invalid(`document %.80q: "text" must be a string`, d.ID)
	}
	when, ok := scalarText(own["time"])
	if ok {
		d.Time, ok = parseTime(when, zone)
	}
	if !ok {
		return invalid(`document %.80q: "time" is %.60s, which is no date or could be two: write it as 2025-03-04 or 2025-03-04T15:04:05Z`, d.ID, own["time"])
	}
	return nil
}

// scalarText gives a string's content, a number's digits, and "" for null or nothing.
func scalarText(value jsontext.Value) (string, bool) {
	switch value.Kind() {
	case '"':
		text, err := jsontext.AppendUnquote(nil, bytes.TrimSpace(value))
		return string(text), err == nil
	case '0':
		return string(bytes.TrimSpace(value)), true
	}
	return "", len(value) == 0 || value.Kind() == 'n'
}

func (d Document) validate() error {
	for name, value := range d.Fields {
		if slices.Contains(ownMembers, strings.ToLower(name)) || !utf8.ValidString(name) || !value.IsValid() {
			return invalid("document %.80q: field %.80q must hold valid JSON and not be named id, title, text or time", d.ID, name)
		}
	}
	switch {
	case d.ID == "":
		return invalid(`the document has no "id": give it a string or an integer that is unique in its collection`)
	case len(d.ID) > MaxIDBytes:
		return tooLarge("an id of %d bytes is past the limit of %d: use a shorter one", len(d.ID), MaxIDBytes)
	case d.Size() > MaxDocumentBytes:
		return errDocumentSize(d.Size())
	case d.hasTooManyValues():
		return tooLarge("document %.80q has more fields and list members than the limit of %d: split it", d.ID, MaxFieldValues)
	case !utf8.ValidString(d.ID) || !utf8.ValidString(d.Title) || !utf8.ValidString(d.Text):
		return invalid("document %.80q is not UTF-8: convert it", d.ID)
	}
	if _, err := d.Time.MarshalText(); err != nil {
		return invalid("document %.80q: the year must be from 0 to 9999, and the zone less than 24 hours from UTC", d.ID)
	}
	return nil
}

// hasTooManyValues needs fields that are valid JSON.
func (d Document) hasTooManyValues() bool {
	if d.Size() <= MaxFieldValues { // each takes a byte at least
		return false
	}
	count := len(d.Fields)
	for _, value := range d.Fields {
		if value.Kind() != '[' {
			continue
		}
		list := jsontext.NewDecoder(bytes.NewBuffer(value))
		for _, err := list.ReadToken(); err == nil && list.PeekKind() != ']' && count <= MaxFieldValues; err = list.SkipValue() {
			count++
		}
	}
	return count > MaxFieldValues
}

// Size is the bytes that count towards MaxDocumentBytes.
func (d Document) Size() int {
	size := len(d.Title) + len(d.Text)
	for name, value := range d.Fields {
		size += len(name) + len(value)
	}
	return size
}

func errDocumentSize(size int) error {
	return tooLarge("a document of %d bytes is past the limit of %d MiB: split it", size, MaxDocumentBytes>>20)
}

// MarshalJSON writes the flat object that ParseDocument reads.
func (d Document) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		ID     string                    `json:"id"`
		Title  string                    `json:"title,omitempty"`
		Text   string                    `json:"text,omitempty"`
		Time   time.Time                 `json:"time,omitzero"`
		Fields map[string]jsontext.Value `json:",embed"`
	}(d), json.Deterministic(true))
}

// stringsOf returns a field's string, or those in its list.
func stringsOf(value jsontext.Value) []string {
	var texts []string
	for _, member := range membersOf(value) {
		if text, ok := scalarText(member); ok && member.Kind() == '"' {
			texts = append(texts, text)
		}
	}
	return texts
}

// membersOf returns the members of a list, and any other value by itself.
func membersOf(value jsontext.Value) []jsontext.Value {
	var members []jsontext.Value
	if value.Kind() == '[' && json.Unmarshal(value, &members) == nil {
		return members
	}
	return []jsontext.Value{value}
}
