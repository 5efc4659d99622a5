package catalog

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
)

// Listed is a visible skill as an MCP list shows it to the caller. It must not be changed.
func (s *Skill) Listed(credential *identity.Credential) jsontext.Value {
	if s.Builtin != nil {
		return rawjson.Raw(s.listedOnce()).Set("description", rawjson.String(s.Description(credential))).Bytes()
	}
	return s.listedOnce()
}

// listedOnce is a usable skill as a list shows it.
func (s *Skill) listedOnce() jsontext.Value {
	if shown := s.shown.Load(); shown != nil {
		return *shown
	}
	shown := s.listed(s.judge().Rules.Schema())
	if bytes.Equal(shown, s.source) {
		shown = s.source
	}
	s.shown.Store(&shown)
	return shown
}

// listed is the skill as a list shows it, given the schema that the model may see.
func (s *Skill) listed(schema jsontext.Value) jsontext.Value {
	item := rawjson.Object()
	if s.source != nil {
		item = rawjson.Raw(s.source)
	}
	if s.Kind != skill.Resource {
		item.Set("name", rawjson.String(s.Name))
	}
	if s.Definition.ID != "" && s.Definition.Name != s.Name {
		item.Set("title", rawjson.String(s.Definition.Name))
	}
	if s.Definition.Description != "" {
		item.Set("description", rawjson.String(s.Definition.Description))
	}
	switch s.Kind {
	case skill.Tool:
		item.Set("inputSchema", restoreDangling(schema).Set("type", rawjson.String("object")))
		if s.Target == nil && s.Definition.Search != nil {
			item.Child("annotations").Set("readOnlyHint", rawjson.From(true))
		}
	case skill.Prompt:
		listPromptArguments(item, rawjson.Raw(schema))
	}
	return item.Bytes()
}

// listPromptArguments makes a prompt's arguments those of the schema.
func listPromptArguments(prompt, schema *rawjson.Node) {
	own, listed := prompt.Get("arguments").Items(), rawjson.Array()
	for _, property := range schema.Get("properties").Members() {
		at := slices.IndexFunc(own, func(argument *rawjson.Node) bool { return argument.Get("name").Text() == property.Name })
		if at >= 0 {
			listed.Push(own[at])
			continue
		}
		required := slices.ContainsFunc(schema.Get("required").Items(), func(name *rawjson.Node) bool { return name.Text() == property.Name })
		listed.Push(rawjson.Object().
			Set("name", rawjson.String(property.Name)).
			Set("description", property.Value.Get("description")).
			Set("required", rawjson.From(required)))
	}
	if own != nil || len(listed.Items()) > 0 {
		prompt.Set("arguments", listed)
	}
}
