package caddymodule

import (
	"cmp"
	"slices"
	"strings"
)

// sourceLines holds the file and line of each part of a configuration, and of
// what stands inside a part under "PART: WORDS".
type sourceLines map[string]string

// find is the line of the option or placeholder that a mistake's message
// begins with, or else of its part.
func (l sourceLines) find(part string, mistake error) string {
	words := append(strings.Fields(mistake.Error()), "", "")
	one, two := part+": "+words[0], part+": "+words[0]+" "+words[1]
	return cmp.Or(l[strings.TrimSuffix(two, ":")], l[strings.TrimSuffix(one, ":")], l[part], l["ctxgate"])
}

// mark notes the current line as that of a part of the configuration.
func (p *parser) mark(part string) { p.lines[part] = p.position() }

// enter marks a part whose options are marked too.
func (p *parser) enter(part string) {
	p.mark(part)
	p.part = part
}

// toldApart are the options that repeat and whose first argument, which is no
// secret, says which one is meant.
var toldApart = []string{"bind", "credential", "grant", "header"}

func (p *parser) markOption(name string, arguments []string) {
	if p.part == "" {
		return
	}
	if slices.Contains(toldApart, name) {
		name += " " + arguments[0]
	}
	for _, words := range append(placeholder.FindAllString(strings.Join(arguments, " "), -1), name) {
		if key := p.part + ": " + words; p.lines[key] == "" {
			p.mark(key)
		} else if !strings.HasPrefix(words, "{") { // either line may be meant
			p.lines[key] = p.lines[p.part]
		}
	}
}
