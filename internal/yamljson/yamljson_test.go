package yamljson

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

var conversions = map[string]struct{ source, want string }{
	"order":         {"z: 1\na: [x, {m: ~}]\n200: ok", `{"z":1,"a":["x",{"m":null}],"200":"ok"}`},
	"big numbers":   {"[7340012345678901233, 123456789012345678901234567890, 0.10000000000000000001, a]", `[7340012345678901233,123456789012345678901234567890,0.10000000000000000001,"a"]`},
	"spellings":     {"[+1, -.5, 1., 1e3, 0x1F, 0o17, -0, True]", `[1,-0.5,1,1e3,31,15,-0,true]`},
	"text":          {"[2024-05-01, 2024-05-01T10:00:00Z, no, on, 007, 1.2.3, 12:30, '1', !!str 2, '', -x]", `["2024-05-01","2024-05-01T10:00:00Z","no","on","007","1.2.3","12:30","1","2","","-x"]`},
	"block text":    {"a: |\n  true\nb: >-\n  1\n", `{"a":"true\n","b":"1"}`},
	"BOM and CRLF":  {"\ufeffa: |\r\n  x\r\n  y\r\nb: 北京\r\n", `{"a":"x\ny\n","b":"北京"}`},
	"UTF-16":        {"\xff\xfea\x00:\x00 \x001\x00", `{"a":1}`},
	"JSON":          {"\ufeff{\n\t\"a\": \"\\ud83d\\ude00\\/\",\r\n\t\"b\": 1E400}", `{"a":"\ud83d\ude00\/","b":1E400}`},
	"JSON comments": {"[ // why\n\"a//b\", /* c: d */ 1,\n] // end", `["a//b",1]`},
	"flow URL":      {"[http://a/b, /*]", `["http://a/b","/*"]`},
	"alias":         {"a: &x [1]\nb: *x", `{"a":[1],"b":[1]}`},
	"merge":         {"- &p {a: 1, b: 1}\n- &q {b: 2, c: 2}\n- {<<: [*p, *q], a: 3}", `[{"a":1,"b":1},{"b":2,"c":2},{"b":1,"c":2,"a":3}]`},
	"only comments": {"# nothing\n", `null`},
	"markers":       {"---\na: 1\n---\n", `{"a":1}`},
}

func TestConversion(t *testing.T) {
	for name, c := range conversions {
		document, err := Parse([]byte(c.source))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if string(document.JSON) != c.want {
			t.Errorf("%s: got %s, want %s", name, document.JSON, c.want)
		}
	}
}

func doubling(link string) string {
	source := "- &a0 {x: 1}\n"
	for i := range 60 {
		source += fmt.Sprintf("- &a%d "+link+"\n", i+1, i, i)
	}
	return source
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for _, c := range []struct {
		source string
		line   int // 0 for any
		want   string
	}{
		{"a: 1\nb: 2\na: 3", 3, `"a" is given twice`},
		{"{\"a\": 1,\n\"a\": 2}", 2, `"a" is given twice`},
		{"{\"a\": 1,\n\"b\": \"x\"\n\"c\": 3}", 3, "invalid character"},
		{"/* a\n*/ {\"a\": 1,\n\"a\": 2}", 3, `"a" is given twice`},
		{strings.Repeat("[", 1<<23), 1, "depth"},
		{"a: 1\nb: c: d", 2, "mapping values"},
		{"a:\n\tb: 1", 2, "cannot start any token"},
		{"a: 1\nb: *gone", 2, "unknown anchor"},
		{"a: 1\n---\nb: 2", 2, "second YAML document"},
		{"a: 1\nb: !include x", 2, "!include"},
		{"a: 1\nb: -.inf", 2, "finite"},
		{"a: 1\nb: {{name}}", 2, "quotes"},
		{"a:\n  <<: 1", 2, "takes a mapping"},
		{"a: &a [*a]", 1, "refer to itself"},
		{"a: &a {<<: *a}", 1, "refer to itself"},
		{doubling("[*a%d, *a%d]"), 0, "expand past"},
		{doubling("{<<: [*a%d, *a%d]}"), 0, "expand past"},
	} {
		_, err := Parse([]byte(c.source))
		failure, ok := errors.AsType[*Error](err)
		if !ok || c.line != 0 && failure.Line != c.line || !strings.Contains(failure.Message, c.want) {
			t.Errorf("%.40q: got %v, want line %d and %q", c.source, err, c.line, c.want)
		}
	}
}

func TestLineOfPointer(t *testing.T) {
	want := map[string]int{"/0": 2, "/0/a~1b": 3, "/0/a~1b/1": 5, "/0/a~1b/1/absent": 5, "/1": 6, "/1/name": 6}
	for _, source := range []string{
		"# skills\r\n- name: x\r\n  a/b:\r\n    - 1\r\n    - 2\r\n- name: y\r\n",
		"[\n{\"name\": \"x\",\n\"a/b\":\n[1,\n2]},\n{\"name\": \"y\"}]",
	} {
		document, err := Parse([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		for pointer, line := range want {
			if got := document.Line(pointer); got != line {
				t.Errorf("%q: %s is on line %d, not %d", source, pointer, line, got)
			}
		}
	}
}

func FuzzResultIsJSONThatConvertsToItself(f *testing.F) {
	for _, c := range conversions {
		f.Add([]byte(c.source), "/a/0")
	}
	f.Fuzz(func(t *testing.T, source []byte, pointer string) {
		document, err := Parse(source)
		if err != nil {
			return
		}
		again, err := Parse(document.JSON)
		if err != nil || !jsontext.Value(document.JSON).IsValid() || string(again.JSON) != string(document.JSON) || document.Line(pointer) < 1 {
			t.Fatalf("%s: %v", document.JSON, err)
		}
	})
}

func BenchmarkTenThousandSkills(b *testing.B) {
	var source []byte
	for i := range 10000 {
		source = fmt.Appendf(source, "- name: skill_%d\n  description: Change a component's CSS\n  upstream: design\n  path: /api/v1/%[1]d\n  context_requirements:\n    tenant_id: {required: true, type: string}\n", i)
	}
	for b.Loop() {
		if _, err := Parse(source); err != nil {
			b.Fatal(err)
		}
	}
}
