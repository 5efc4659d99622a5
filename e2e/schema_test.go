package e2e

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream/httptool"
	"github.com/ctxgate/ctxgate/internal/yamljson"
	"github.com/ctxgate/ctxgate/policy"
)

// schemaFile is a file of the api folder.
type schemaFile struct {
	harness.JSON
	compiler *jsonschema.Compiler
}

const schemaURL = "file:///api.json"

func schemaOpen(t *testing.T, name string) schemaFile {
	source, err := os.ReadFile(harness.Path(t, "api", name))
	harness.Check(t, err)
	document, err := yamljson.Parse(source)
	harness.Check(t, err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	harness.Check(t, compiler.AddResource(schemaURL, schemaValue(t, string(source))))
	return schemaFile{harness.JSON(document.JSON), compiler}
}

// at compiles the schema at a JSON pointer.
func (f schemaFile) at(t *testing.T, pointer string) *jsonschema.Schema {
	t.Helper()
	schema, err := f.compiler.Compile(schemaURL + "#" + pointer)
	harness.Check(t, err)
	return schema
}

// schemaValue reads YAML or JSON as the validator wants it.
func schemaValue(t *testing.T, text string) any {
	t.Helper()
	document, err := yamljson.Parse([]byte(text))
	harness.Check(t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(document.JSON))
	harness.Check(t, err)
	return value
}

// schemaProperties lists a schema's properties, with those of its allOf.
func schemaProperties(schema *jsonschema.Schema) []string {
	if schema.Ref != nil {
		return schemaProperties(schema.Ref)
	}
	names := slices.Collect(maps.Keys(schema.Properties))
	for _, part := range schema.AllOf {
		names = append(names, schemaProperties(part)...)
	}
	return names
}

// schemaMembers lists the JSON members of a struct, apart from some.
func schemaMembers[T any](except ...string) (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && !slices.Contains(except, name) {
			names = append(names, name)
		}
	}
	return names
}

func schemaWantSame(t *testing.T, what string, code, described []string) {
	t.Helper()
	set := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	if diff := cmp.Diff(set(code), set(described)); diff != "" || len(code) == 0 {
		t.Errorf("%s (-code +description):\n%s", what, diff)
	}
}

// schemaSources joins the Go files of a package, without its tests.
func schemaSources(t *testing.T, dir string) (text string) {
	files, err := filepath.Glob(harness.Path(t, dir, "*.go"))
	harness.Check(t, err)
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := os.ReadFile(file)
		harness.Check(t, err)
		text += string(source)
	}
	return text
}

func schemaLoad(t *testing.T, text string) error {
	file := filepath.Join(t.TempDir(), "skills.yaml")
	harness.Check(t, os.WriteFile(file, []byte(text), 0o600))
	_, err := skill.Load([]string{file})
	return err
}

func TestSkillsSchemaHasTheLoadersKeys(t *testing.T) {
	t.Parallel()
	file := schemaOpen(t, "skills.schema.json")
	// A word is a requirement's keyword unless the parser says otherwise, and each must be spelled somewhere.
	words := regexp.MustCompile(`\$?[a-zA-Z_]+`).FindAllString(schemaSources(t, "policy")+string(file.JSON), -1)
	keywords := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(words))), func(word string) bool {
		_, err := policy.ParseRequirements([]byte(`{"field":{"` + word + `":true}}`))
		return err != nil && strings.Contains(err.Error(), `the keyword "`+word+`" is not known`)
	})
	for name, members := range map[string][]string{
		"skill":       schemaMembers[skill.Definition]("id", "capability"), // only a registration has those
		"search":      schemaMembers[skill.Search](),
		"rerank":      schemaMembers[skill.Rerank](),
		"requirement": keywords,
	} {
		schemaWantSame(t, name, members, schemaProperties(file.at(t, "/definitions/"+name)))
	}
	schemaWantSame(t, "methods", httptool.Methods, schemaTexts(file.Get("definitions.skill.properties.method.enum")))
	schemaWantSame(t, "modes", schemaTexts(harness.Marshal(policy.AllModes)), schemaTexts(file.Get("definitions.skill.properties.modes.items.enum")))
}

func schemaTexts(array harness.JSON) (texts []string) {
	for _, item := range array.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

func TestSkillsSchemaAcceptsTheRepositorysSkills(t *testing.T) {
	t.Parallel()
	schema, root := schemaOpen(t, "skills.schema.json").at(t, ""), os.DirFS(harness.Path(t))
	isFile, isList, isCalls := regexp.MustCompile(`skills[^./]*\.(ya?ml|json)$`), regexp.MustCompile(`\A(\s*#.*\n)*\s*- name:`), regexp.MustCompile(`(?m)^\s*expect:`)
	found := map[string]int{}
	harness.Check(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		var texts []string
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "node_modules" || name == "dist" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case isFile.MatchString(name):
			content, err := fs.ReadFile(root, name)
			harness.Check(t, err)
			texts = []string{string(content)}
		case strings.HasSuffix(name, ".md"):
			untagged := slices.DeleteFunc(clientsBlocks(t, name, "yaml"), func(text string) bool { return !isList.MatchString(text) || isCalls.MatchString(text) })
			texts = append(clientsBlocks(t, name, "yaml skills"), untagged...)
		}
		for _, text := range texts {
			found[filepath.Ext(name)]++
			if refused, invalid := schemaLoad(t, text), schema.Validate(schemaValue(t, text)); refused != nil || invalid != nil {
				t.Errorf("%s: the loader says %v, and the schema %v", name, refused, invalid)
			}
		}
		return nil
	}))
	if found[".md"] == 0 || found[".yaml"] == 0 {
		t.Errorf("found only %v", found)
	}
}

// schemaVerdicts are the members of a skill beside its name: a mistake, then the nearest thing that is right.
var schemaVerdicts = [][2]string{
	{"requirements: {}", "context_requirements: {}"},
	{"id: b", "description: b"},
	{"capability: {endpoint: b}", "upstream: b, path: /b, method: PUT, send_context: false"},
	{"kind: template", "kind: resource"},
	{"description: 7", "description: '7'"},
	{"tags: ui", "tags: [ui]"},
	{"scopes: ", "scopes: []"},
	{"modes: []", "modes: [none]"},
	{"modes: [loose]", "modes: [strict, adaptive]"},
	{"timeout_ms: -1", "timeout_ms: 0"},
	{"timeout_ms: 86400001", "timeout_ms: 86400000"},
	{"timeout_ms: 5s", "timeout_ms: 5"},
	{"timeout_ms: 1.5", "timeout_ms: 1.0"},
	{"schema: [a]", `schema: '{"type": "object"}'`},
	{"auth: key", "auth: token"},
	{"allow: ''", "allow: 'true'"},
	{"receipt: yes", "receipt: true, report_only: true"},
	{"result_guard: {a: []}", "result_guard: {a: [b], c: d}"},
	{"result_guard_allows: [text]", "result_guard: {a: b}, result_guard_allows: [text, image, audio, resource, resource_link]"},
	{"result_guard: {a: b}, result_guard_allows: [video]", "result_guard: {a: b}"},
	{"search: {}", "search: {collection: c, highlight: true, into: hits}"},
	{"kind: prompt, search: {collection: c}", "kind: tool, search: {collection: c}"},
	{"search: {collection: c, threshold: 1}", "search: {collection: c, relevance_threshold: 1}"},
	{"search: {collection: c, relevance_threshold: 20}", "search: {collection: c, relevance_threshold: 0}"},
	{"search: {collection: c, limit: 201}", "search: {collection: c, limit: 200}"},
	{"search: {collection: c, k1: 101}", "search: {collection: c, k1: 100}"},
	{"search: {collection: c, b: 1.1}", "search: {collection: c, b: 1}"},
	{"search: {collection: c, weights: {a: 0.0001}}", "search: {collection: c, weights: {a: 0, b: 0.001}}"},
	{"search: {collection: c, weights: {a: 1001}}", "search: {collection: c, weights: {a: 1000}}"},
	{"search: {collection: c, rerank: {url: r.test}}", "search: {collection: c, rerank: {url: 'https://r.test', model: m, headers: {a: b}, timeout_ms: 9}}"},
	{"context_requirements: [a]", "context_requirements: {a: {}}"},
	{"context_requirements: {a: string}", "context_requirements: {a: {type: string}}"},
	{"context_requirements: {reason: {}}", "context_requirements: {reasons: {}}"},
	{"context_requirements: {fiscal year: {}}", "context_requirements: {年度: {}, a.b-c: {}}"},
	{"context_requirements: {a: {type: int}}", "context_requirements: {a: {type: time_range}, b: {type: [integer, 'null']}}"},
	{"context_requirements: {a: {requierd: true}}", "context_requirements: {a: {x-owner: b, semantic_hint: c, example_value: 1, default: 2}}"},
	{"context_requirements: {a: {required: yes}}", "context_requirements: {a: {required: [b]}}"},
	{"context_requirements: {a: {bind: 1}}", "context_requirements: {a: {bind: /b/c}, d: {bind: false}}"},
	{"context_requirements: {a: {filter: no}}", "context_requirements: {a: {filter: false}}"},
	{"context_requirements: {tenant_id: {sensitive: true}}", "context_requirements: {a: {sensitive: true}}"},
	{"context_requirements: {tenant_id: {typ: string}}", "context_requirements: {tenant_id: {type: string}}"},
	{"context_requirements: {a: {enum: b}}", "context_requirements: {a: {enum: [b]}}"},
	{"context_requirements: {a: {minLength: -1}}", "context_requirements: {a: {minLength: 0}}"},
	{"context_requirements: {a: {items: {$ref: '#'}}}", "context_requirements: {a: {items: {type: string}}}"},
}

func TestSkillsSchemaAndLoaderAgreeOnMistakes(t *testing.T) {
	t.Parallel()
	schema := schemaOpen(t, "skills.schema.json").at(t, "")
	files := [][2]string{{"name: a", "- name: a"}, {"- a", "[]"}, {"- description: a", "- name: 'file:///{a}'"}, {"- name: 'a '", "- name: a b"}}
	for _, members := range schemaVerdicts {
		files = append(files, [2]string{"- {name: a, " + members[0] + "}", "- {name: a, " + members[1] + "}"})
	}
	for _, pair := range files {
		for i, text := range pair {
			right := i == 1
			if refused, invalid := schemaLoad(t, text), schema.Validate(schemaValue(t, text)); (refused == nil) != right || (invalid == nil) != right {
				t.Errorf("%s: the loader says %v, and the schema %v", text, refused, invalid)
			}
		}
	}
}
