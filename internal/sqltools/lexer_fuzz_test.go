package sqltools

import (
	"path"
	"strings"
	"testing"
)

func FuzzNoSQLIsLostBetweenTokens(f *testing.F) {
	for _, seed := range []string{`SELECT "a""b", [c], x'00', 1e-3 FROM t -- d`, "/* open", "'open", "@a(b) ?1 :c", `CREATE VIRTUAL TABLE t USING fts5(a, tokenize='trigram', content="")`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		end := 0
		for _, next := range append(lex(sql), token{kind: tokenSymbol, start: len(sql)}) {
			if gap := strings.Trim(sql[end:next.start], " \t\n\f\r"+byteOrderMark); gap != "" || !strings.HasPrefix(sql[next.start:], next.text) {
				t.Fatalf("%q is lost before %q", gap, next.text)
			}
			if end = next.end(); len(next.name()) > len(next.text) {
				t.Fatalf("%q is named %q", next.text, next.name())
			}
		}
		if table, ok := parseFTS(sql); ok && table == nil {
			t.Error("an FTS5 table was recognised and not described")
		}
	})
}

func FuzzAResourceURINamesItsFileAndTable(f *testing.F) {
	f.Add("prod.db", "users")
	f.Add("a b/100%#.db", "订单#1?")
	f.Fuzz(func(t *testing.T, file, table string) {
		uri := formatURI(file, table)
		if got, err := parseURI(uri); err != nil || got != (location{path.Clean("./" + file), table}) {
			t.Errorf("%s reads as %+v (%v)", uri, got, err)
		}
	})
}
