package catalog

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream/httptool"
)

var (
	searchSchema = jsontext.Value(fmt.Sprintf(`{"type":"object","properties":{`+
		`"query":{"type":"string","description":"Words, \"phrases\" or prefix*, in any language. Without it, the newest documents."},`+
		`"limit":{"type":"integer","minimum":1,"maximum":%d,"description":"How many hits to return"},`+
		`"offset":{"type":"integer","minimum":0,"maximum":%d,"description":"How many hits to skip"}},`+
		`"additionalProperties":false}`, skill.MaxHits, ftsindex.MaxResults))
	noArguments = jsontext.Value(`{"type":"object","properties":{}}`)
	textSchema  = jsontext.Value(`{"type":"string"}`)
)

// schema describes the skill's arguments as the upstream takes them. A
// prompt's arguments and a template's variables get one too, so that the same
// rules bind all three.
func (s *Skill) schema() jsontext.Value {
	schema := rawjson.Raw(s.fullSchema())
	if search := s.Definition.Search; search != nil && search.Into != "" { // the gateway fills it after the decision
		schema.Get("properties").Delete(search.Into)
		schema.Get("required").DeleteFunc(func(name rawjson.Member) bool { return name.Value.Text() == search.Into })
	}
	return schema.Bytes()
}

func (s *Skill) fullSchema() jsontext.Value {
	switch {
	case s.Kind == skill.Prompt:
		return promptSchema(rawjson.Raw(s.source).Get("arguments"))
	case s.Kind == skill.Resource && s.Template != nil:
		return withProperties(noArguments, s.Template.Varnames(), textSchema)
	case s.Kind == skill.Resource:
		return noArguments
	case s.source != nil:
		return setAsideDangling(rawjson.Raw(s.source).Get("inputSchema").Bytes())
	case s.Target == nil && s.Definition.Search != nil:
		return searchSchema
	}
	// An argument in the path is one whether or not the schema says so.
	if path, err := httptool.ParsePath(s.Definition.Path); err == nil && len(path.Parts) > 0 {
		return withProperties(s.Definition.Schema, path.Parts, jsontext.Value(`{}`))
	}
	return s.Definition.Schema
}

// withProperties adds those of the names that a schema lacks.
func withProperties(schema jsontext.Value, names []string, property jsontext.Value) jsontext.Value {
	object := rawjson.Object()
	if schema != nil {
		object = rawjson.Raw(schema)
	}
	for _, name := range names {
		if object.At("properties", name) == nil {
			object.Child("properties").Set(name, rawjson.Raw(property))
		}
	}
	return object.Bytes()
}

func promptSchema(arguments *rawjson.Node) jsontext.Value {
	var names []string
	for _, argument := range arguments.Items() {
		names = append(names, argument.Get("name").Text())
	}
	return withProperties(noArguments, names, textSchema)
}
