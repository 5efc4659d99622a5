package policy_test

import (
	"encoding/json"
	"testing"

	"github.com/ctxgate/ctxgate/policy"
)

// The tool reads its arguments as Go's older decoder does: any letter case, and the last of two keys.
func FuzzNoContextOrArgumentsReachAnotherTenant(f *testing.F) {
	f.Add(`{"year":2024}`, `{"q":1,"rows":[{"n":1},{"tenant_id":"acme"}]}`)
	f.Add(`{"tenant_id":"globex"}`, `{"Tenant_ID":"globex","rows":[{"tenant\u005fid":"globex"}]}`)
	f.Add(`{}`, `{"rowſ":[{"tenant_id":"globex"}],"tenant_id":null}`)
	const schema = `{"type":"object","properties":{"tenant_id":{"type":"string"},"q":{},
		"rows":{"type":"array","items":{"type":"object","properties":{"tenant_id":{"type":"string"}}}}}}`
	f.Fuzz(func(t *testing.T, context, arguments string) {
		if _, err := (policy.Fields{}).Add(value(context), "the context"); err != nil {
			return
		}
		decision, err := call{schema: schema, requirements: `{"year":{"type":"integer"}}`, request: context, arguments: arguments}.decide(t)
		if err != nil {
			return
		}
		type row struct {
			Tenant string `json:"tenant_id"`
		}
		var read struct {
			row
			Rows []row `json:"rows"`
		}
		err = json.Unmarshal(decision.Arguments, &read)
		for _, r := range append(read.Rows, read.row) {
			if err != nil || r.Tenant != "acme" {
				t.Fatalf("the tool gets %s (%v)", decision.Arguments, err)
			}
		}
	})
}
