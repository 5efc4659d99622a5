package policy

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// MaxTenantBytes is the longest tenant id.
const MaxTenantBytes = 256

// Caller is what a verified credential says.
type Caller struct {
	Claims map[string]jsontext.Value
	// Fields gives identity fields their values outright, as an API key does.
	Fields map[string]jsontext.Value
	// Asserts says that the caller may name any identity in its request.
	Asserts bool
}

// Identity is a call's identity fields.
type Identity struct {
	Fields Fields
	// unsettled holds what is wrong with the request's part. It waits for the
	// decision, so that a caller learns of every problem at once.
	unsettled Problems
}

// Tenant is the caller's tenant, or "" if the call has none.
func (id Identity) Tenant() string {
	if field := id.Fields.Get(TenantField); field != nil {
		return field.Text()
	}
	return ""
}

// Enhanced is the context_enhanced object of a request that concerns no skill.
func (id Identity) Enhanced() jsontext.Value { return (&Decision{Fields: id.Fields}).Enhanced() }

// Identify settles the identity fields from the credential, the configuration
// and, where the credential permits it, the request.
func (p *Policy) Identify(caller Caller, request Fields) (Identity, error) {
	for _, field := range request {
		if name := p.identityLike(field.Name); name != "" && !p.Declares(field.Name) {
			return Identity{}, refuse(InvalidRequest, "the context field %q must be spelled %q", clip(field.Name), name)
		}
	}
	id := Identity{Fields: make(Fields, 0, len(p.Identity))}
	for i := range p.Identity {
		if err := id.settle(&p.Identity[i], caller, request.Get(p.Identity[i].Name)); err != nil {
			return Identity{}, err
		}
	}
	if asked := request.Get(TenantField); asked != nil && p.source(TenantField) == nil {
		if !p.Open {
			return Identity{}, refuse(Forbidden, "this gateway has no tenants; leave %s out of the context", TenantField)
		}
		id.assert(*asked)
	}
	return id, nil
}

func (p *Policy) identityLike(name string) string {
	for _, field := range p.Identity {
		if name != field.Name && SameName(name, field.Name) {
			return field.Name
		}
	}
	if name != TenantField && SameName(name, TenantField) {
		return TenantField
	}
	return ""
}

func (id *Identity) settle(field *IdentityField, caller Caller, asked *Field) error {
	permitted, source := field.permitted(make([]jsontext.Value, 0, 1), caller)
	asserts := caller.Asserts && source == FromClaim && caller.Fields[field.Name] == nil
	settled := Field{Name: field.Name, Source: source}
	switch {
	case asked != nil:
		text := asked.Text()
		if at := slices.IndexFunc(permitted, func(value jsontext.Value) bool { return rawjson.Raw(value).Plain() == text }); at >= 0 {
			settled.Value = permitted[at]
		} else if asserts {
			id.assert(*asked)
			return nil
		} else {
			return refuse(Forbidden, "your credential does not permit that %s; leave it out, and the gateway fills it in", field.Name)
		}
	case len(permitted) == 1:
		settled.Value = permitted[0]
	case len(permitted) > 1:
		id.unsettled.MissingFields = append(id.unsettled.MissingFields, field.Name)
		return nil
	case asserts:
		return nil
	default:
		return refuse(Forbidden, "your token gives no usable %s: its claim %q is missing, empty or not known here", field.Name, field.Claim)
	}
	id.Fields = append(id.Fields, settled)
	return nil
}

// Tenants lists the tenants that a credential may act for without asserting.
func (p *Policy) Tenants(caller Caller) (tenants []string) {
	if field := p.source(TenantField); field != nil {
		values, _ := field.permitted(nil, caller)
		for _, value := range values {
			tenants = append(tenants, rawjson.Raw(value).Plain())
		}
	}
	return tenants
}

// permitted appends to an empty list the values that a credential may use for the field.
func (f *IdentityField) permitted(values []jsontext.Value, caller Caller) ([]jsontext.Value, Source) {
	switch own := caller.Fields[f.Name]; {
	case f.Claim == "":
		return append(values, f.Value), FromConfig
	case own != nil:
		values = appendEach(values, own)
	case f.Map == nil:
		values = appendEach(values, caller.Claims[f.Claim])
	default:
		for _, claimed := range appendEach(nil, caller.Claims[f.Claim]) {
			values = appendEach(values, f.Map[rawjson.Raw(claimed).Plain()])
		}
	}
	usable := values[:0]
	for _, value := range values {
		if f.Name == TenantField && value.Kind() == '0' && !bytes.ContainsAny(value, ".eE") {
			value = rawjson.AppendString(nil, string(value))
		}
		repeatsFirst := len(usable) > 0 && rawjson.Equal(rawjson.Raw(usable[0]), rawjson.Raw(value))
		if identityExpects(f.Name, rawjson.Raw(value)) == "" && !repeatsFirst {
			usable = append(usable, value)
		}
	}
	return usable, FromClaim
}

// appendEach appends a list's items, or a value that is no list.
func appendEach(values []jsontext.Value, value jsontext.Value) []jsontext.Value {
	if value.Kind() == '[' {
		for _, item := range rawjson.Raw(value).Members() {
			values = append(values, item.Value.Bytes())
		}
	} else if len(value) > 0 {
		values = append(values, value)
	}
	return values
}

// assert takes a value from a caller that may name its own identity.
func (id *Identity) assert(asked Field) {
	value := rawjson.Raw(asked.Value)
	if expected := identityExpects(asked.Name, value); expected != "" {
		id.unsettled.invalid(asked.Name, expected, typeOf(value))
		return
	}
	id.Fields = append(id.Fields, asked)
}

// identityExpects says what the field's value should be, or "" if it is that.
func identityExpects(field string, value *rawjson.Node) string {
	switch kind := value.Kind(); {
	case kind == '"' && field == TenantField && !ValidTenant(value.Text()):
		return "a non-empty string of at most 256 bytes"
	case kind == '"' && value.Is(""):
		return "a non-empty string"
	case kind == '"', field != TenantField && (kind == '0' || kind == 't' || kind == 'f'):
		return ""
	}
	return "string"
}

// ValidTenant reports whether text can be a tenant id.
func ValidTenant(text string) bool {
	return text != "" && len(text) <= MaxTenantBytes && utf8.ValidString(text)
}

// CheckPartition refuses work on a tenant's data unless it is certain whose.
func (p *Policy) CheckPartition(id Identity) error {
	problems := id.unsettled.clone()
	if p.MultiTenant() && id.Tenant() == "" {
		problems.missing(TenantField)
	}
	return problems.refusal(p)
}
