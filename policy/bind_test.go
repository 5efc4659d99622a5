package policy_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/policy"
)

func TestTheTenantIsBoundAtAnyDepth(t *testing.T) {
	const scoped = `{"type":"object","properties":{"tenantId":{"type":"string"}}}`
	for name, c := range map[string]struct{ schema, arguments, want string }{
		"an omitted filter": {`{"properties":{"f":{"properties":{"g":` + scoped + `}}}}`, `{}`, `{"f":{"g":{"tenantId":"acme"}}}`},
		"a null filter":     {`{"properties":{"f":{"anyOf":[` + scoped + `,{"type":"null"}]}}}`, `{"f":null}`, `{"f":{"tenantId":"acme"}}`},
		"each element":      {`{"properties":{"l":{"items":{"$ref":"#/$defs/s"}}},"$defs":{"s":` + scoped + `}}`, `{"l":[{},{"x":1}]}`, `{"l":[{"tenantId":"acme"},{"x":1,"tenantId":"acme"}]}`},
		"a tuple":           {`{"properties":{"l":{"prefixItems":[{},` + scoped + `]}}}`, `{"l":[{},{}]}`, `{"l":[{},{"tenantId":"acme"}]}`},
		"a map's values":    {`{"properties":{"m":{"additionalProperties":` + scoped + `}}}`, `{"m":{"k":{}}}`, `{"m":{"k":{"tenantId":"acme"}}}`},
		"under allOf":       {`{"allOf":[` + scoped + `]}`, ``, `{"tenantId":"acme"}`},
		"by anchor":         {`{"properties":{"f":{"$ref":"#a"}},"$defs":{"s":{"$anchor":"a","properties":{"TENANT-ID":{}}}}}`, `{}`, `{"f":{"TENANT-ID":"acme"}}`},
		"recursive":         {`{"properties":{"tenant_id":{},"not":{"$ref":"#"}}}`, `{"not":{}}`, `{"tenant_id":"acme","not":{"tenant_id":"acme"}}`},
		"as a list":         {`{"properties":{"tenant_id":{"type":"array"}}}`, `{"tenant_id":["acme"]}`, `{"tenant_id":["acme"]}`},
		"in two filters that look alike": {
			`{"properties":{"f":{"type":"object"},"g":{"type":"object"}},"allOf":[{"properties":{"f":` + scoped + `,"g":` + scoped + `}}]}`,
			`{}`, `{"f":{"tenantId":"acme"},"g":{"tenantId":"acme"}}`,
		},
		"beside an object that needs more": {
			`{"properties":{"f":` + scoped + `,"ship":{"properties":{"tenant_id":{},"to":{}},"required":["to"]}}}`, `{}`, `{"f":{"tenantId":"acme"}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			this := call{schema: c.schema, arguments: c.arguments}
			sameJSON(t, this.approved(t).Arguments, c.want)
			if rules, _ := this.compile(t); strings.Contains(strings.ToLower(string(rules.Schema())), "tenant") {
				t.Errorf("listed as %s", rules.Schema())
			}
		})
	}
}

func TestAnotherTenantIsRefusedWhereverItIsSent(t *testing.T) {
	for _, arguments := range []string{
		`{"tenant_id":"globex"}`, `{"TenantID":"globex"}`, `{"q":[{"a":{"tenant-id":"globex"}}]}`, `{"tenant_id":null}`,
		`{"tenant_id":["acme","globex"]}`, `{"tenant_id":{"$ne":""}}`, `{"tenant_id[]":"globex"}`, `{"tenant\u005fid":"acme "}`,
	} {
		call{schema: tenantTool, arguments: arguments}.refused(t, policy.Forbidden)
	}
}

func TestAnotherSpellingOfAParentCannotEraseTheTenant(t *testing.T) {
	call{schema: `{"properties":{"filter":{"properties":{"tenant_id":{}}}}}`, arguments: `{"filter":{},"Filter":null}`}.refused(t, policy.InvalidRequest)
}

func TestACallWithNoPlaceForTheTenantIsRefused(t *testing.T) {
	call{schema: `{"properties":{"l":{"items":{"properties":{"tenant_id":{}}}}}}`, arguments: `{"l":[]}`}.refused(t, policy.InvalidRequest)
}

func TestTwoTenantsNeverBecomeOneNumber(t *testing.T) {
	c := call{schema: `{"properties":{"tenant_id":{"type":"integer"}}}`, claims: `{"org":"7","sub":"a"}`}
	sameJSON(t, c.approved(t).Arguments, `{"tenant_id":7}`)
	for _, tenant := range []string{"007", "7.0", "7e0", " 7", "-0"} {
		c.claims = `{"org":"` + tenant + `","sub":"a"}`
		c.refused(t, policy.InvalidRequest)
	}
}

func TestWhatWouldReceiveNoTenantIsWithheld(t *testing.T) {
	const plain = `{"type":"object","properties":{"q":{}}}`
	bind := func(in policy.Place, name string) policy.Spec {
		return policy.Spec{Binds: []policy.Bind{{Field: "tenant_id", In: in, Name: name}}}
	}
	for name, c := range map[string]struct {
		call
		withheld bool
	}{
		"nothing":                 {call{}, true},
		"an optional requirement": {call{requirements: `{"tenant_id":{}}`}, true},
		"an argument it lacks":    {call{spec: bind(policy.InArgument, "org")}, true},
		"an argument it has":      {call{spec: bind(policy.InArgument, "q")}, false},
		"a header":                {call{spec: bind(policy.InHeader, "X-Tenant")}, false},
		"a requirement":           {call{requirements: `{"tenant_id":{"required":true}}`}, false},
		"tenancy context":         {call{spec: policy.Spec{Tenancy: policy.TenancyContext}}, false},
		"no claim":                {call{policy: open}, false},
	} {
		c.schema = plain
		if _, err := c.compile(t); errors.Is(err, policy.ErrNoTenant) != c.withheld {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAHeaderTakesOnlyWhatItCanCarry(t *testing.T) {
	c := call{policy: open, spec: policy.Spec{Binds: []policy.Bind{{Field: "tenant_id", In: policy.InHeader, Name: "X-Tenant"}}}}
	c.refused(t, policy.ValidationFailed)
	for _, tenant := range []string{`acme `, `a\r\nX-Admin: 1`} {
		c.request = `{"tenant_id":"` + tenant + `"}`
		c.refused(t, policy.InvalidRequest)
	}
	c.request = `{"tenant_id":"北京分公司"}`
	if bound := c.approved(t).Bound; len(bound) != 1 || bound[0].Value != "北京分公司" {
		t.Errorf("bound %v", bound)
	}
}

func TestAFixedArgumentStaysSecret(t *testing.T) {
	c := call{spec: shared, schema: `{"properties":{"token":{"type":"string"},"n":{"type":"integer"}},"required":["token"]}`}
	c.spec.Fixed = []policy.Fixed{{Argument: "token", Value: "s3cret"}, {Argument: "absent", Value: "x"}}
	sameJSON(t, c.approved(t).Arguments, `{"token":"s3cret"}`)
	rules, _ := c.compile(t)
	sameJSON(t, rules.Schema(), `{"properties":{"n":{"type":"integer"}}}`)
	for _, arguments := range []string{`{"token":"s3cret"}`, `{"token":"guess"}`, `{"Token":"guess"}`} {
		c.arguments = arguments
		c.refused(t, policy.InvalidRequest)
	}
	c.arguments, c.schema = "", `{"properties":{"token":{"pattern":"^x"}}}`
	if message := c.refused(t, policy.InvalidRequest).Message; strings.Contains(message, "s3cret") {
		t.Errorf("the refusal quotes it: %s", message)
	}
}

func TestADeclaredFieldIsOfferedAndTakenOutAgain(t *testing.T) {
	c := call{
		spec: shared, schema: `{"type":"object","properties":{"q":{}},"additionalProperties":false}`, arguments: `{"q":1,"year":2024,"where":{"area":"eu"}}`,
		requirements: `{"year":{"required":true,"type":"integer","example_value":2020,"semantic_hint":"Fiscal year"},"hidden":{"bind":false}}`,
	}
	rules, _ := c.compile(t)
	sameJSON(t, rules.Schema(), `{"type":"object","additionalProperties":false,"required":["year"],
		"properties":{"q":{},"year":{"type":"integer","examples":[2020],"description":"Fiscal year"}}}`)
	c.arguments = `{"q":1,"year":2024}`
	decision := c.approved(t)
	sameJSON(t, decision.Arguments, `{"q":1}`)
	sameJSON(t, decision.Enhanced(), `{"tenant_id":"acme","user_id":"ana","year":2024}`)
	if len(decision.Applied) != 0 {
		t.Errorf("applied %v", decision.Applied)
	}
}

func TestAFieldBindsByPointer(t *testing.T) {
	c := call{
		spec: shared, schema: `{"properties":{"where":{"properties":{"a/b":{"type":"string"}}}}}`,
		requirements: `{"year":{"type":"integer","bind":"/where/a~1b"}}`, request: `{"year":2024}`,
	}
	sameJSON(t, c.approved(t).Arguments, `{"where":{"a/b":"2024"}}`)
	c.arguments = `{"where":{"a/b":"2023"}}`
	c.refused(t, policy.Conflict)
}

func TestAFieldCannotBeBoundOverAnIdentity(t *testing.T) {
	for _, requirements := range []string{`{"x":{"bind":"tenantId"}}`, `{"user_id":{"bind":"q"},"x":{"bind":"q"}}`} {
		if _, err := (&call{schema: tenantTool, requirements: requirements}).compile(t); err == nil {
			t.Errorf("%s compiled", requirements)
		}
	}
}
