package skill

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func FuzzADefinitionIsJudgedAlikeInAnyLayout(f *testing.F) {
	for _, seed := range []string{
		`{"name":"a","upstream":"u","path":"/a/{b}","method":"GET","schema":{"type":"object"},"timeout_ms":5}`,
		`{"name":"a","search":{"collection":"c","weights":{"title":2}},"modes":["strict"],"scopes":["s"]}`,
		`{"name":"a","context_requirements":{"year":{"required":true,"type":"integer","default":1},"when":{"type":"time_range","bind":"/a/b"}}}`,
		`{"name":"a","allow":"claims.sub == 'a'","result_guard":{"tenant_id":["rows.*.org"]},"receipt":true}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Parse(data)
		indented := jsontext.Value(data).Clone()
		if indented.Indent(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)) != nil {
			if err == nil {
				t.Errorf("%q is no JSON, and was accepted", data)
			}
		} else if _, again := Parse(indented); (err == nil) != (again == nil) {
			t.Errorf("%q gives %v, and indented %v", data, err, again)
		}
	})
}
