package sqltools

import (
	"testing"

	"github.com/ctxgate/ctxgate/internal/fault"
)

const storedPayload = `{"resources":[{"uri":"sqlite://./prod.db#users","type":"database_table","schema":{"columns":[{"name":"id"},{"name":"name"}]}},` +
	`{"uri":"https://example.com/doc"}],"constraints":{"max_rows":10,"allowed_operations":["select","update"],"timeout_ms":500,"filter":"page_id = 'p1'"}}`

func TestNarrowInheritsWhatIsLeftOut(t *testing.T) {
	for requested, want := range map[string]string{
		`{}`:          storedPayload,
		storedPayload: storedPayload,
		`{"resources":[{"uri":"sqlite://prod%2Edb#USERS"}],"constraints":{"max_rows":5,"allowed_operations":[],"filter":"id = 1 OR 1"}}`: `{"resources":[{"uri":"sqlite://prod%2Edb#USERS","type":"database_table","schema":{"columns":[{"name":"id"},{"name":"name"}]}}],` +
			`"constraints":{"max_rows":5,"allowed_operations":[],"timeout_ms":500,"filter":"(page_id = 'p1') AND (id = 1 OR 1)"}}`,
	} {
		got, err := Narrow(parsePayload(t, storedPayload), parsePayload(t, requested))
		must(t, err)
		if encode(t, got) != want {
			t.Errorf("%s gave %s", requested, encode(t, got))
		}
	}
}

func TestNarrowRefusesWidening(t *testing.T) {
	for _, requested := range []string{
		`{"resources":[{"uri":"sqlite://./prod.db#orders"}]}`,
		`{"resources":[{"uri":"sqlite://./prod.db"}]}`,
		`{"resources":[{"uri":"https://example.com/other"}]}`,
		`{"resources":[{"uri":"sqlite://./prod.db#users","type":"fts5_table"}]}`,
		`{"resources":[{"uri":"sqlite://./prod.db#users","schema":{"columns":["email"]}}]}`,
		`{"constraints":{"max_rows":11}}`,
		`{"constraints":{"timeout_ms":501}}`,
		`{"constraints":{"allowed_operations":["write"]}}`,
		`{"constraints":{"filter":"email LIKE 'a%'"}}`,
	} {
		_, err := Narrow(parsePayload(t, storedPayload), parsePayload(t, requested))
		wantFault(t, requested, err, fault.ContextForbidden, "cannot be widened")
	}
	for _, requested := range []string{
		`{"constraints":{"max_rows":-1}}`, `{"constraints":{"filter":"1) OR (1"}}`, `{"resources":[{}]}`,
		`{"resources":[{"uri":"sqlite://a.db#t"},{"uri":"sqlite://./a.db"}]}`,
	} {
		_, err := Narrow(Payload{}, parsePayload(t, requested))
		wantFault(t, requested, err, fault.InvalidRequest)
	}
}

func TestIntersectKeepsWhatBothAllow(t *testing.T) {
	for other, want := range map[string]string{
		`{"constraints":{"max_rows":50,"timeout_ms":5,"allowed_operations":["write"],"filter":"id = 1"},"resources":[{"uri":"sqlite://./prod.db"}]}`: `{"resources":[{"uri":"sqlite://./prod.db#users","type":"database_table","schema":{"columns":[{"name":"id"},{"name":"name"}]}}],` +
			`"constraints":{"max_rows":10,"allowed_operations":["UPDATE"],"timeout_ms":5,"filter":"(page_id = 'p1') AND (id = 1)"}}`,
		`{"resources":[{"uri":"sqlite://./prod.db#users","schema":{"columns":["email","name"]}},{"uri":"sqlite://./prod.db#orders"}]}`: `{"resources":[{"uri":"sqlite://./prod.db#users","type":"database_table","schema":{"columns":[{"name":"name"}]}}],` +
			`"constraints":{"max_rows":10,"allowed_operations":["SELECT","SEARCH","UPDATE"],"timeout_ms":500,"filter":"page_id = 'p1'"}}`,
		`{"resources":[{"uri":"sqlite://./prod.db#users","schema":{"columns":["email"]}}],"constraints":{"allowed_operations":["delete"]}}`: `{"resources":[],` +
			`"constraints":{"max_rows":10,"allowed_operations":[],"timeout_ms":500,"filter":"page_id = 'p1'"}}`,
	} {
		a, b := parsePayload(t, storedPayload), parsePayload(t, other)
		got, err := Intersect(a, b)
		must(t, err)
		swapped, err := Intersect(b, a)
		must(t, err)
		if encode(t, got) != want || encode(t, swapped.Resources) != encode(t, got.Resources) {
			t.Errorf("%s gave %s and, swapped, %s", other, encode(t, got), encode(t, swapped))
		}
	}
}

func TestALaterFilterCannotProbeAColumnThatIsNamedLikeAKeyword(t *testing.T) {
	c := open(t, whole(database(t, `CREATE TABLE t (org, id, end); INSERT INTO t VALUES ('acme', 1, 5), ('acme', 2, 9)`), "t"))
	c.filtered("end > 6").wantRows("SELECT id FROM t", "[[2]]")
	stored := parsePayload(t, `{"resources":[{"uri":"sqlite://./prod.db#t","schema":{"columns":["id"]}}]}`)
	var err error
	c.payload, err = Narrow(stored, Payload{Constraints: Constraints{Filter: "end > 6"}})
	must(t, err)
	c.wantRefused("SELECT id FROM t", fault.ContextForbidden, "keyword")
}
