package skill

import (
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/policy"
)

// wholeNumbers takes 5000.0 and 5e3 for integers, as JSON Schema does.
var wholeNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *int) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	var number float64
	if err := json.UnmarshalDecode(decoder, &number); err != nil || number != math.Trunc(number) {
		return &json.SemanticError{GoType: reflect.TypeFor[int]()}
	}
	*into = int(max(min(number, math.MaxInt32), math.MinInt32)) // beyond every limit
	return nil
}))

// explain rewrites a decoding error in the file's own terms.
func explain(err error) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	pointer := string(semantic.JSONPointer)
	key := strings.ReplaceAll(strings.TrimPrefix(pointer, "/"), "/", ".")
	if errors.Is(err, json.ErrUnknownName) {
		return Errorf(pointer, "the key %s is not known; use %s", key, keysOf(semantic.GoType))
	}
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		return &Error{pointer, refusal}
	}
	if semantic.JSONKind == '"' && semantic.GoType.Kind() == reflect.String && semantic.Err != nil { // text with a syntax of its own
		return Errorf(pointer, "%s: %w", key, semantic.Err)
	}
	wanted := kindNames[semantic.GoType.Kind()]
	if semantic.JSONKind == '"' && slices.Contains([]reflect.Kind{reflect.Int, reflect.Float64, reflect.Bool}, semantic.GoType.Kind()) {
		wanted += ", with no quotes or other text"
	}
	return Errorf(pointer, "%s must be %s", key, wanted)
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "text; put it in quotes", reflect.Int: "a whole number", reflect.Float64: "a number",
	reflect.Bool: "true or false", reflect.Slice: "a list, such as [a, b]",
	reflect.Map: "a mapping, such as {key: value}", reflect.Struct: "a mapping, such as {key: value}",
}

func keysOf(object reflect.Type) string {
	keys := map[string]bool{}
	for _, field := range reflect.VisibleFields(object) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys[key] = true
	}
	delete(keys, "-")
	delete(keys, "")
	return strings.Join(slices.Sorted(maps.Keys(keys)), ", ")
}
