package rule

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

var call = Input{
	Claims:    []byte(`{"sub":"ann","groups":["hr","eu"],"org":7340012345678901233,"ok":true,"none":null,"https://x/y":{"z":1}}`),
	Context:   []byte(`{"tenant_id":"acme","year":2024}`),
	Arguments: []byte(`{"amount":99.5,"count":3,"big":18446744073709551615,"huge":18446744073709551617,"near":9007199254740993.0,"to":[{"mail":"a@acme.com"}]}`),
}

func TestCheck(t *testing.T) {
	for text, allowed := range map[Rule]bool{
		``: true,
		`"hr" in claims.groups && context.tenant_id == "acme"`:                true,
		`claims.org == 7340012345678901233`:                                   true,
		`claims.org == 7340012345678901234`:                                   false,
		`arguments.big == 18446744073709551615u`:                              true,
		`arguments.huge > 0`:                                                  false,
		`arguments.near == 9007199254740992`:                                  false,
		`arguments.amount < 100 && arguments.count < 3.5`:                     true,
		`arguments.to.all(r, r.mail.endsWith("@acme.com"))`:                   true,
		`claims["https://x/y"].z == 1 && claims.none == null`:                 true,
		`claims.?team.orValue("") == "" && !has(arguments.force)`:             true,
		`sets.intersects(claims.groups, ["eu"]) && "count" in arguments`:      true,
		`claims.sub.upperAscii() == "ANN" && arguments.to[0] != {"mail": ""}`: true,
		`claims.ok`:                 true,
		`claims.sub`:                false,
		`claims.team != "interns"`:  false,
		`!(arguments.amount > "1")`: false,
		`1 / 0 == 1`:                false,
		`not a rule`:                false,
	} {
		if err := text.Check(call); (err == nil) != allowed {
			t.Errorf("%s: got %v", text, err)
		}
	}
	if err := Rule(`size(arguments) == 0 && !has(claims.sub)`).Check(Input{}); err != nil {
		t.Errorf("with no input: %v", err)
	}
}

func TestOtherLetterCaseDenies(t *testing.T) {
	for text, arguments := range map[Rule]string{
		`arguments.amount < 100`:                         `{"amount":1,"Amount":1000}`,
		`arguments["amount"] < 100`:                      `{"amount":1,"AMOUNT":1000}`,
		`!has(arguments.force)`:                          `{"Force":true}`,
		`!("force" in arguments)`:                        `{"FORCE":true}`,
		`!arguments.?force.orValue(false)`:               `{"Force":true}`,
		`arguments.rows.all(r, !has(r.skip))`:            `{"rows":[{"ſkip":true}]}`,
		`[arguments][0][["a"][0]] == 1`:                  `{"a":1,"A":2}`,
		`!has(arguments.options.force)`:                  `{"options":{"Force":true}}`,
		`!arguments.?options.?force.hasValue()`:          `{"Options":{"force":true}}`,
		`!has(arguments.amount) || arguments.amount < 9`: `{"amount":1,"amount":1000}`,
	} {
		if text.Check(Input{Arguments: []byte(arguments)}) == nil {
			t.Errorf("%s allows %s", text, arguments)
		}
	}
	if err := Rule(`arguments.a == 1`).Check(Input{Arguments: []byte(`{"a":1,"b":1,"B":2}`)}); err != nil {
		t.Errorf("keys that the rule does not read matter: %v", err)
	}
}

func TestCostIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where no time passes, so only steps count
		many := Input{Arguments: []byte(`{"ids":[` + strings.Repeat("1,", 4999) + `1]}`)}
		if err := Rule(`arguments.ids.all(a, a > 0)`).Check(many); err != nil {
			t.Errorf("one pass: %v", err)
		}
		for _, nested := range []Rule{
			`arguments.ids.all(a, arguments.ids.all(b, a == b))`,
			`arguments.ids.map(a, arguments.ids.filter(b, false)).size() > 0 || true`,
		} {
			if err := nested.Check(many); err == nil || !strings.Contains(err.Error(), "cost limit") {
				t.Errorf("%s: %v", nested, err)
			}
		}
	})
}

func TestMistakesShowOnLoading(t *testing.T) {
	for text, want := range map[string]string{
		`claims.team == finance`:        "column 16: undeclared reference to 'finance'; a rule reads claims",
		`claims.team = "a"`:             "column 13: Syntax error",
		"true &&\n claim.a":             "line 2, column 2",
		`size(claims)`:                  "must be true or false",
		`claims.a.matches("(")`:         "invalid matches argument",
		" ":                             "empty",
		"":                              "empty",
		strings.Repeat("1+", 5000):      "limit",
		strings.Repeat("(", 1000) + "1": "recursion",
	} {
		var loaded struct{ Allow Rule }
		if err := json.Unmarshal(fmt.Appendf(nil, `{"Allow":%q}`, text), &loaded); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", text, err, want)
		}
	}
}

func TestPossible(t *testing.T) {
	for text, possible := range map[Rule]bool{
		`"hr" in claims.groups`:                           true,
		`"it" in claims.groups && arguments.amount < 5`:   false,
		`claims.absent && arguments.amount < 5`:           false,
		`"it" in claims.groups || arguments.amount < 5`:   true,
		`context.tenant_id == "globex"`:                   false,
		`context["tenant_id"] == "globex"`:                false,
		`context.?tenant_id.orValue("") == "globex"`:      false,
		`context.tenant_id == "acme" && context.year > 1`: true,
		`"year" in context`:                               true,
		`context[claims.sub] == 1`:                        true,
		`claims.groups.exists(g, g == arguments.group)`:   true,
		`claims.groups.exists(g, g == "it")`:              false,
	} {
		if text.Possible(call.Claims, []byte(`{"tenant_id":"acme"}`)) != possible {
			t.Errorf("%s: want %v", text, possible)
		}
	}
	if !Rule(`claims.a`).ClaimsOnly() || Rule(`context.a`).ClaimsOnly() || Rule(`claims.a || arguments.a`).ClaimsOnly() {
		t.Error("ClaimsOnly is wrong")
	}
}

func TestWhatIsAllowedIsListed(t *testing.T) {
	conditions := rapid.SampledFrom([]string{
		`claims.ok`, `claims.absent`, `claims.sub == "bob"`, `has(context.year)`, `context.year == 2024`, `size(context) == 2`,
		`context.tenant_id == "acme"`, `arguments.count == 3`, `has(arguments.absent)`,
	})
	var expression func(*rapid.T, int) string
	expression = func(t *rapid.T, depth int) string {
		if depth == 0 {
			return conditions.Draw(t, "condition")
		}
		form := rapid.SampledFrom([]string{"(%s) && (%s)", "(%s) || (%s)", "!(%s) || (%s)", "(%s) == (%s)"}).Draw(t, "form")
		return fmt.Sprintf(form, expression(t, depth-1), expression(t, depth-1))
	}
	rapid.Check(t, func(t *rapid.T) {
		r, err := Parse(expression(t, 2))
		if err != nil || r.Check(call) == nil && !r.Possible(call.Claims, []byte(`{"tenant_id":"acme"}`)) {
			t.Fatalf("%s: %v", r, err)
		}
	})
}

func TestAFailureNamesItsPlaceAndNoValue(t *testing.T) {
	in := Input{Context: []byte(`{"who":"SECRET"}`), Arguments: []byte(`{"when":"SECRET(","secret":1}`)}
	for text, place := range map[Rule]string{
		`claims[context.who] == 1`:                           "line 1, column 7",
		`arguments[context.who] == 1`:                        "line 1, column 10",
		"true &&\n timestamp(arguments.when) > timestamp(0)": "line 2, column 11",
		`"a".matches(arguments.when)`:                        "line 1, column 12",
	} {
		if got := fmt.Sprint(text.Check(in)); strings.Contains(got, "SECRET") || !strings.Contains(got, place) {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
