package skill

import (
	"errors"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/maypok86/otter/v2"

	"github.com/ctxgate/ctxgate/policy"
)

// declaration is one text of context_requirements. Most skills of a catalogue
// repeat a few, and share them.
type declaration struct {
	text         jsontext.Value
	requirements policy.Requirements
}

// recentDeclarationBytes bounds the text of the declarations that are kept for sharing.
const recentDeclarationBytes = 128 << 10

var recentDeclarations = sync.OnceValue(func() *otter.Cache[string, declaration] {
	return otter.Must(&otter.Options[string, declaration]{
		MaximumWeight: recentDeclarationBytes,
		Weigher:       func(text string, _ declaration) uint32 { return uint32(len(text)) },
	})
})

func (d *Definition) parseRequirements() error {
	if d.Declared == nil {
		return nil
	}
	known, found := recentDeclarations().GetIfPresent(string(d.Declared))
	if !found {
		requirements, err := policy.ParseRequirements(d.Declared)
		if err != nil {
			pointer := jsontext.Pointer("/context_requirements")
			if field, ok := errors.AsType[*policy.FieldError](err); ok {
				pointer = pointer.AppendToken(field.Field)
			}
			return &Error{string(pointer), err}
		}
		known = declaration{d.Declared, requirements}
		recentDeclarations().Set(string(d.Declared), known)
	}
	d.Declared, d.Requirements = known.text, known.requirements
	return nil
}
