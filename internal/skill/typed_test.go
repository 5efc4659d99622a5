package skill

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func loadText(t *testing.T, text string) (loaded string, err error) {
	path := filepath.Join(t.TempDir(), "skills")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	definitions, err := Load([]string{path})
	encoded, _ := json.Marshal(definitions)
	return string(encoded), err
}

func TestAFileAsPeopleTypeItReadsLikeACleanOne(t *testing.T) {
	const want = `[{"name":"a","kind":"tool","timeout_ms":5000,"scopes":["x"],"auth":"token"}]`
	for _, text := range []string{
		"- {name: a, kind: Tool, timeout_ms: 5000.0, scopes: [x], auth: TOKEN}",
		"- {name: a, timeout_ms: 5e3, scopes: [x], auth: token, description: }",
		"// ours\n[{\"name\": \"a\", \"timeout_ms\": 5000, \"auth\": \"token\", \"scopes\": [ // why\n\"x\"],}]",
	} {
		if got, err := loadText(t, text); got != want || err != nil {
			t.Errorf("%q: got %s and %v", text, got, err)
		}
	}
	for _, text := range []string{"[]", "# - name: a\n"} {
		if got, err := loadText(t, text); got != "[]" || err != nil {
			t.Errorf("%q: got %s and %v", text, got, err)
		}
	}
}

func TestASlipIsRefusedWithItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  ":1: the file is empty",
		"\ufeff\r\n":                        ":1: the file is empty",
		"- name: a\n  allow:":               ":2: skill a: allow has no value",
		"- name: a\n  auth: ''":             ":2: skill a: auth has no value",
		"- name: a\n  scopes:\n  # - x":     ":2: skill a: scopes has no value",
		"- name: a\n  result_guard:":        ":2: skill a: result_guard has no value",
		"- name: a\u00a0":                   `"a\u00a0" has an outer space`,
		"- name: a\u200bb":                  `"a\u200bb" has an outer space or an invisible`,
		"- name: a\n  kind: 'tool '":        `:2: skill a: kind is tool, prompt or resource, not "tool "`,
		"- name: a\n  timeout_ms: 1.5":      ":2: skill a: timeout_ms must be a whole number",
		"- name: a\n  timeout_ms: 1e30":     ":2: skill a: timeout_ms is from 1 to",
		"- name: a\n  timeout_ms: \"5000\"": ":2: skill a: timeout_ms must be a whole number, with no quotes",
		"- name: a\n  receipt: yes":         ":2: skill a: receipt must be true or false",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
