package policy

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// outlinedDrafts are those in which the keywords of an outline mean the same.
var outlinedDrafts = map[int]string{2020: "https://json-schema.org/draft/2020-12/schema", 7: "http://json-schema.org/draft-07/schema"}

// outlineOrCompile gives a schema's shape, which is enough to place fields and
// not to validate. A plainly sound schema of common keywords is only outlined,
// which is far quicker. An outline refuses nothing: the compiler judges the rest.
func outlineOrCompile(document *rawjson.Node) (*jsonschema.Schema, error) {
	if schema := outline(document, outlineRoot); schema != nil {
		return schema, nil
	}
	return compileSchema(document, false)
}

const outlineRoot = schemaURL + "#"

// outline returns nil unless the schema would surely compile.
func outline(node *rawjson.Node, location string) *jsonschema.Schema {
	if !node.IsObject() {
		return nil
	}
	schema := &jsonschema.Schema{Location: location}
	for _, keyword := range node.Members() {
		if !outlineKeyword(schema, keyword.Name, keyword.Value) {
			return nil
		}
	}
	return schema
}

func outlineKeyword(schema *jsonschema.Schema, keyword string, value *rawjson.Node) (sound bool) {
	switch keyword {
	case "$schema":
		draft := strings.TrimSuffix(value.Text(), "#")
		return schema.Location == outlineRoot && (draft == outlinedDrafts[2020] || draft == outlinedDrafts[7])
	case "type":
		schema.Types = new(jsonschema.Types)
		return outlineTypes(schema.Types, value)
	case "properties":
		schema.Properties = make(map[string]*jsonschema.Schema, len(value.Members()))
		return value.IsObject() && !slices.ContainsFunc(value.Members(), func(property rawjson.Member) bool {
			token := string(jsontext.Pointer("").AppendToken(property.Name)[1:])
			schema.Properties[property.Name] = outline(property.Value, schema.Location+"/properties/"+url.PathEscape(token))
			return schema.Properties[property.Name] == nil
		})
	case "additionalProperties":
		if isBoolean(value) {
			schema.AdditionalProperties = value.Kind() == 't'
			return true
		}
		others := outline(value, schema.Location+"/additionalProperties")
		schema.AdditionalProperties = others
		return others != nil
	case "items":
		schema.Items2020 = outline(value, schema.Location+"/items")
		return schema.Items2020 != nil
	case "allOf":
		return outlineBranches(&schema.AllOf, value, schema.Location+"/allOf/")
	case "anyOf":
		return outlineBranches(&schema.AnyOf, value, schema.Location+"/anyOf/")
	case "oneOf":
		return outlineBranches(&schema.OneOf, value, schema.Location+"/oneOf/")
	}
	return isSoundAssertion(keyword, value)
}

func outlineTypes(types *jsonschema.Types, value *rawjson.Node) (sound bool) {
	names := value.Items()
	if len(names) == 0 {
		names = []*rawjson.Node{value}
	}
	for _, name := range names {
		before := *types
		if types.Add(name.Text()); *types == before { // it is not a type, or is there twice
			return false
		}
	}
	return true
}

func outlineBranches(branches *[]*jsonschema.Schema, list *rawjson.Node, location string) (sound bool) {
	for i, item := range list.Items() {
		*branches = append(*branches, outline(item, location+strconv.Itoa(i)))
	}
	return len(*branches) > 0 && !slices.Contains(*branches, nil)
}

// isSoundAssertion knows the common keywords that hold no schema.
func isSoundAssertion(keyword string, value *rawjson.Node) bool {
	switch keyword {
	case "title", "description", "format", "$comment":
		return isText(value)
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		return isBoolean(value)
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return isCount(value)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return value.Kind() == '0' && isCheap(value.Bytes())
	case "required":
		return isSetOf(value, isText)
	case "enum":
		return len(value.Members()) > 0 && isSetOf(value, func(one *rawjson.Node) bool { return isText(one) || isCount(one) || !one.Given() })
	case "pattern":
		_, err := compilePattern(value.Text())
		return isText(value) && err == nil
	case "examples":
		return value.Kind() == '[' && isDecodable(value)
	}
	return (keyword == "default" || keyword == "const" || strings.HasPrefix(keyword, "x-")) && isDecodable(value)
}

func isText(value *rawjson.Node) bool    { return value.Kind() == '"' }
func isBoolean(value *rawjson.Node) bool { return value.Kind() == 't' || value.Kind() == 'f' }

func isCount(value *rawjson.Node) bool {
	_, err := strconv.ParseUint(string(value.Bytes()), 10, 31)
	return err == nil
}

func isDecodable(value *rawjson.Node) bool {
	_, err := decode(value)
	return err == nil
}

// isSetOf reports whether a value is a list of fitting items, no two of which read alike.
func isSetOf(list *rawjson.Node, fits func(*rawjson.Node) bool) bool {
	seen := map[string]bool{}
	for _, item := range list.Members() {
		if seen[item.Value.Plain()] = true; !fits(item.Value) {
			return false
		}
	}
	return list.Kind() == '[' && len(seen) == len(list.Members())
}
