package corpus

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
)

// Skills makes skills of a plain HTTP upstream named tools.
func (t *Text) Skills(count int) []skill.Definition {
	all := make([]skill.Definition, count)
	for i := range all {
		tool := t.Tool()
		all[i] = skill.Definition{
			Name: fmt.Sprintf("%s_%d", strings.Map(ascii, tool.Name), i), Description: tool.Description, Tags: tool.Tags,
			Schema: tool.Schema, Upstream: "tools", Path: fmt.Sprintf("/tools/%d", i),
		}
	}
	return all
}

func ascii(r rune) rune {
	if r > '~' {
		return '_'
	}
	return r
}

// SkillsFile gives each skill context requirements, and writes them all as indented YAML.
func SkillsFile(skills []skill.Definition) (string, error) {
	const requirements = `{"tenant_id":{"required":true,"type":"string"},"currency":{"type":"string","default":"CNY"}}`
	var file strings.Builder
	for _, definition := range skills {
		definition.Declared = []byte(requirements)
		var item any
		if err := rawjson.From(definition).Decode(&item); err != nil {
			return "", err
		}
		lines, err := yaml.Marshal([]any{item})
		if err != nil {
			return "", err
		}
		file.Write(lines)
	}
	return file.String(), nil
}
