package policy

import (
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// plainSchema is a schema that has only the commonest keywords. It lets plainly
// valid values through without the validator, which must first decode them. It
// refuses nothing: whatever it does not accept, the validator judges. A nil
// plainSchema accepts nothing.
type plainSchema struct {
	*jsonschema.Schema
	types      []string
	properties map[string]*plainSchema
	others     *plainSchema // for the other members of an object
	items      *plainSchema
	anyOf      []*plainSchema
	// least and most bound an integer, if the schema is bounded.
	least, most int64
	bounded     bool
}

// plainKeywords are the members of jsonschema.Schema that assert nothing, or that accepts checks.
var plainKeywords = []string{
	"DraftVersion", "Location", "ID", "Anchor", "Title", "Description", "Default", "Comment", "ReadOnly", "WriteOnly", "Examples", "Deprecated",
	"Bool", "Types", "Enum", "AnyOf", "Properties", "Required", "AdditionalProperties", "Items", "Items2020", "MinItems", "MaxItems",
	"MinLength", "MaxLength", "Pattern", "Minimum", "Maximum", "ExclusiveMinimum", "ExclusiveMaximum",
}

// anything is the schema that says nothing.
var anything = func() *plainSchema {
	p := &plainSchema{Schema: new(jsonschema.Schema)}
	p.others, p.items = p, p
	return p
}()

func plainOf(schema *jsonschema.Schema) *plainSchema {
	for keyword, value := range reflect.ValueOf(schema).Elem().Fields() {
		if keyword.IsExported() && !value.IsZero() && !slices.Contains(plainKeywords, keyword.Name) {
			return nil
		}
	}
	if schema.Bool != nil && !*schema.Bool || isSlow(schema.Pattern) {
		return nil
	}
	p := &plainSchema{Schema: schema, others: plainChild(schema.AdditionalProperties), items: plainChild(schema.Items), least: math.MinInt64, most: math.MaxInt64}
	if schema.Items2020 != nil {
		p.items = plainOf(schema.Items2020)
	}
	if schema.Types != nil {
		p.types = schema.Types.ToStrings()
	}
	if len(schema.Properties) > 0 {
		p.properties = make(map[string]*plainSchema, len(schema.Properties))
	}
	for name, property := range schema.Properties {
		p.properties[name] = plainOf(property)
	}
	for _, branch := range schema.AnyOf {
		p.anyOf = append(p.anyOf, plainOf(branch))
	}
	if !p.bound(schema.Minimum, 0, true) || !p.bound(schema.ExclusiveMinimum, 1, true) ||
		!p.bound(schema.Maximum, 0, false) || !p.bound(schema.ExclusiveMaximum, -1, false) {
		return nil
	}
	return p
}

// plainChild reads a keyword that is absent, a boolean, a schema or a list of them.
func plainChild(keyword any) *plainSchema {
	if schema, ok := keyword.(*jsonschema.Schema); ok {
		return plainOf(schema)
	} else if keyword == nil || keyword == any(true) {
		return anything
	}
	return nil
}

// bound narrows the range of integers, and reports whether the limit is plain.
func (p *plainSchema) bound(limit *big.Rat, inward int64, lower bool) bool {
	if limit == nil {
		return true
	} else if !limit.IsInt() || limit.Num().BitLen() > 62 {
		return false
	}
	if p.bounded = true; lower {
		p.least = max(p.least, limit.Num().Int64()+inward)
	} else {
		p.most = min(p.most, limit.Num().Int64()+inward)
	}
	return true
}

func (p *plainSchema) accepts(value *rawjson.Node) bool {
	if p == nil || !hasType(value, p.types) {
		return false
	}
	if p.Enum != nil && !slices.ContainsFunc(p.Enum.Values, func(one any) bool { text, ok := one.(string); return ok && value.Is(text) }) {
		return false
	}
	if p.anyOf != nil && !slices.ContainsFunc(p.anyOf, func(branch *plainSchema) bool { return branch.accepts(value) }) {
		return false
	}
	switch value.Kind() {
	case '"':
		return p.acceptsText(value)
	case '0':
		return p.acceptsNumber(value.Bytes())
	case '[':
		items := value.Members()
		return within(len(items), p.MinItems, p.MaxItems) && !slices.ContainsFunc(items, func(item rawjson.Member) bool { return !p.items.accepts(item.Value) })
	case '{':
		return p.acceptsObject(value)
	}
	return true
}

func within(count int, least, most *int) bool {
	return (least == nil || count >= *least) && (most == nil || count <= *most)
}

func (p *plainSchema) acceptsText(value *rawjson.Node) bool {
	if p.MinLength == nil && p.MaxLength == nil && p.Pattern == nil {
		return true
	}
	text := value.Text()
	return within(utf8.RuneCountInString(text), p.MinLength, p.MaxLength) && (p.Pattern == nil || p.Pattern.MatchString(text))
}

func (p *plainSchema) acceptsNumber(digits []byte) bool {
	if !p.bounded {
		return isCheap(digits)
	}
	number, err := strconv.ParseInt(string(digits), 10, 64)
	return err == nil && p.least <= number && number <= p.most
}

func (p *plainSchema) acceptsObject(object *rawjson.Node) bool {
	for _, member := range object.Members() {
		property, listed := p.properties[member.Name]
		if !listed {
			property = p.others
		}
		if !property.accepts(member.Value) {
			return false
		}
	}
	return !slices.ContainsFunc(p.Required, func(name string) bool { return object.Get(name) == nil })
}
