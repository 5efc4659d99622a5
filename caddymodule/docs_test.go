package caddymodule

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/testissuer"
	"github.com/ctxgate/ctxgate/internal/yamljson"
)

var (
	fencedBlock  = regexp.MustCompile("(?ms)^ *```(caddyfile|yaml)\n(.*?)^ *```$")
	variable     = regexp.MustCompile(`\{(?:env\.|\$)(\w+)\}`)
	absolutePath = regexp.MustCompile(`( |\{file\.)/(srv|etc|var|run|data|opt)/`)
	skillsList   = regexp.MustCompile(`\A(\s*#.*\n)*\s*- `)
	testCases    = regexp.MustCompile(`(?m)^\s*skill:`)
	grant        = regexp.MustCompile(`(?m)^\s*(sqlite|table) +(\S+)`)
)

// standIns are the contents of the files that examples name, by the pattern
// that finds a name.
var standIns = map[string]string{
	`(?m)^\s*skills +([^\s*]+)`:     "[]",
	`(?m)^\s*jwks +([^\s:]+)\s`:     string(testissuer.New("", "").JWKS()),
	`context +\S+ +map +\S+ +(\S+)`: "{}",
	`(?m)^\s*env_file +(\S+)`:       "",
	`\{file\.([^}]+)\}`:             secret,
	`upstream +\S+ +openapi +(\S+)`: `{"openapi":"3.1.0","info":{"title":"API","version":"1"},"servers":[{"url":"https://api.example.com"}],
		"paths":{"/items":{"get":{"operationId":"list_items"}}}}`,
}

const secret = "0123456789abcdef0123456789abcdef"

func TestExamplesInTheDocsLoad(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	check(t, err)
	readme, err := filepath.Glob("../README*.md")
	check(t, err)
	examples := map[string]int{}
	for _, page := range append(pages, readme...) {
		content, err := os.ReadFile(page)
		check(t, err)
		text := string(content)
		for _, at := range fencedBlock.FindAllStringSubmatchIndex(text, -1) {
			language, example := text[at[2]:at[3]], text[at[4]:at[5]]
			examples[language]++
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(page), 1+strings.Count(text[:at[0]], "\n")), func(t *testing.T) {
				t.Chdir(t.TempDir())
				if language == "yaml" {
					loadYAMLExample(t, example)
				} else {
					loadCaddyfileExample(t, example)
				}
			})
		}
	}
	if len(examples) != 2 {
		t.Errorf("found only %v", examples)
	}
}

func loadYAMLExample(t *testing.T, example string) {
	_, err := yamljson.Parse([]byte(example))
	if check(t, err); skillsList.MatchString(example) && !testCases.MatchString(example) {
		write(t, "skills.yaml", example)
		_, err = skill.Load([]string{"skills.yaml"})
		check(t, err)
	}
}

func loadCaddyfileExample(t *testing.T, example string) {
	example = absolutePath.ReplaceAllString(example, "$1$2/")
	for _, match := range variable.FindAllStringSubmatch(example, -1) {
		t.Setenv(match[1], secret)
	}
	for pattern, content := range standIns {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(example, -1) {
			write(t, match[1], content)
		}
	}
	makeGrantedTables(t, example)
	source := wholeCaddyfile(example)
	write(t, "Caddyfile", source)
	if handlers, err := load("Caddyfile"); err != nil || len(handlers) == 0 {
		t.Errorf("got %d gateways and %v from\n%s", len(handlers), err, source)
	}
}

func makeGrantedTables(t *testing.T, example string) {
	var file string
	for _, match := range grant.FindAllStringSubmatch(example, -1) {
		if match[1] == "sqlite" {
			file = match[2]
			write(t, file, "")
			continue
		}
		db, err := sql.Open("sqlite3", file)
		check(t, err)
		_, err = db.Exec("CREATE TABLE IF NOT EXISTS " + match[2] + " (id INTEGER PRIMARY KEY, tenant_id TEXT, name TEXT, email TEXT)")
		check(t, errors.Join(err, db.Close()))
	}
}

// wholeCaddyfile adds what a fragment leaves out: the site, the block, a way
// to log in and a source for the tenant.
func wholeCaddyfile(example string) string {
	has := func(directive string) bool {
		return regexp.MustCompile(`(?m)^\s*` + directive + `\s`).MatchString(example)
	}
	if !has("ctxgate") {
		example = "ctxgate {\n" + example + "}\n"
	}
	if !strings.HasPrefix(example, "ctxgate") && !strings.Contains(example, "\nctxgate {") {
		return example
	}
	var added string
	if !has("auth") {
		added = "auth jwt {\nissuer https://login.example.com\naudience https://mcp.example.com/mcp\n}\n"
	}
	if !has("auth none") && !has("context +tenant_id") {
		added += "context tenant_id claim org_id\n"
	}
	return "mcp.example.com {\n" + strings.Replace(example, "ctxgate {\n", "ctxgate {\n"+added, 1) + "}\n"
}

// The parser lists a block's options when it meets one that it does not know.
func TestEveryOptionIsOnItsPage(t *testing.T) {
	pages, err := filepath.Abs("../docs")
	check(t, err)
	t.Chdir(t.TempDir())
	for blocks, page := range map[string]string{
		"": "configuration.md", "search": "configuration.md", "contexts": "contexts.md", "ledger": "ledger.md",
		"auth jwt": "auth.md", "auth keys": "auth.md", "auth caddy": "auth.md", "auth oauth": "oauth.md",
		"upstream a openapi a.yaml": "upstreams.md", "upstream a mcp a/credential per_tenant": "access.md", "limit tenant": "access.md",
		"sqlite a.db": "sqlite-tools.md", "sqlite a.db/table a": "sqlite-tools.md",
	} {
		opening := ":8080 {\nctxgate {\n"
		for _, block := range strings.FieldsFunc(blocks, func(r rune) bool { return r == '/' }) {
			opening += block + " {\n"
		}
		write(t, "Caddyfile", opening+"unknown\n"+strings.Repeat("}\n", strings.Count(opening, "{")))
		_, mistake := load("Caddyfile")
		_, known, found := strings.Cut(fmt.Sprint(mistake), "is not known here; use ")
		if !found {
			t.Fatalf("%s: got %v", blocks, mistake)
		}
		text, err := os.ReadFile(filepath.Join(pages, page))
		check(t, err)
		for option := range strings.SplitSeq(known, ", ") {
			if !regexp.MustCompile("(`|[{,] )" + option + "[ `,]").Match(text) {
				t.Errorf("%s lacks the option %s of %q", page, option, blocks)
			}
		}
	}
}
