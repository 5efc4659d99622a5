package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// schemaURL names the schema being compiled. Nothing is ever fetched.
const schemaURL = "ctxgate:///schema"

func compileSchema(document *rawjson.Node, assertFormat bool) (*jsonschema.Schema, error) {
	decoded, err := decode(document)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(compilePattern)
	if assertFormat {
		compiler.AssertFormat()
	}
	if err := compiler.AddResource(schemaURL, decoded); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(schemaURL)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, fmt.Errorf("not a valid JSON Schema: %s", describe(violations(invalid.Err)))
	} else if err != nil {
		return nil, fmt.Errorf("not a usable JSON Schema: %s", strings.ReplaceAll(err.Error(), schemaURL, ""))
	}
	return compiled, nil
}

// compilePattern prefers RE2, which runs in linear time, and takes ECMAScript's
// look-around and back-references under a time limit.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(pattern); err == nil {
		return linear, nil
	}
	backtracking, err := regexp2.Compile(pattern, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = patternTime
	return limitedPattern{backtracking}, nil
}

type limitedPattern struct{ *regexp2.Regexp }

// errSlowPattern ends a whole validation, so that a caller cannot spend the
// time limit once for each of many values.
var errSlowPattern = errors.New("a value takes too long to match against the schema's pattern")

func (p limitedPattern) MatchString(text string) bool {
	matched, err := p.Regexp.MatchString(text)
	if err != nil {
		panic(errSlowPattern)
	}
	return matched
}

// isCheap reports whether a number is surely cheap to check.
func isCheap(number []byte) bool { return len(number) <= 40 && !bytes.ContainsAny(number, "eE") }

// decode gives the validator its view of a value, with numbers exact.
func decode(value *rawjson.Node) (any, error) {
	var err error
	switch value.Kind() {
	case '"':
		return value.Text(), nil
	case 't', 'f':
		return value.Kind() == 't', nil
	case '0':
		text := value.Plain()
		if !isCheap(value.Bytes()) && value.Number() == nil {
			return nil, fmt.Errorf("the number %s is too large to check", clip(text))
		}
		return json.Number(text), nil
	case '[':
		items := make([]any, len(value.Members()))
		for i, item := range value.Members() {
			if items[i], err = decode(item.Value); err != nil {
				return nil, err
			}
		}
		return items, nil
	case '{':
		members := make(map[string]any, len(value.Members()))
		for _, member := range value.Members() {
			if members[member.Name], err = decode(member.Value); err != nil {
				return nil, err
			}
		}
		return members, nil
	}
	return nil, nil
}

// violation is one way in which a value breaks a schema.
type violation struct {
	path    []string
	reason  string
	missing []string // the required properties that the value lacks
}

const maxViolations = 20

// validate meters its work first, unless the schema is known not to be costly.
// Plain is the schema's plain form, or nil.
func validate(schema *jsonschema.Schema, plain *plainSchema, value *rawjson.Node, costly bool) (broken []violation) {
	if plain.accepts(value) {
		return nil
	}
	defer func() {
		if cause := recover(); cause == any(errSlowPattern) {
			broken = violations(errSlowPattern)
		} else if cause != nil {
			panic(cause)
		}
	}()
	if costly && !affordable(schema, value) {
		return violations(errTooCostly)
	}
	decoded, err := decode(value)
	if err == nil {
		err = schema.Validate(decoded)
	}
	return violations(err)
}

var english = message.NewPrinter(language.English)

func violations(err error) (found []violation) {
	if err == nil {
		return nil
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return []violation{{reason: err.Error()}}
	}
	var collect func(*jsonschema.ValidationError)
	collect = func(e *jsonschema.ValidationError) {
		if len(e.Causes) == 0 && len(found) < maxViolations {
			found = append(found, violation{path: e.InstanceLocation, reason: clip(e.ErrorKind.LocalizedString(english))})
			if required, ok := e.ErrorKind.(*kind.Required); ok {
				found[len(found)-1].missing = required.Missing
			}
		}
		for _, cause := range e.Causes {
			collect(cause)
		}
	}
	collect(invalid)
	return found
}

func describe(broken []violation) string {
	reasons := make([]string, len(broken))
	for i, v := range broken {
		if reasons[i] = v.reason; len(v.path) > 0 {
			reasons[i] = clip(strings.Join(v.path, ".")) + ": " + v.reason
		}
	}
	return strings.Join(reasons, "; ")
}
