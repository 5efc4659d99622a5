package skill

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/parallel"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/yamljson"
)

// Files expands paths and globs. One that matches nothing is an error, since
// the tools that its skills should guard would run unguarded.
func Files(patterns []string) ([]string, error) {
	var files []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(pattern)
		if err != nil || len(matches) == 0 {
			return nil, fmt.Errorf("no skills file matches %s; check the path", pattern)
		}
		for _, file := range matches {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files, nil
}

// Load reads skills files, YAML or JSON, and reports every mistake in them.
func Load(patterns []string) ([]*Definition, error) {
	files, err := Files(patterns)
	mistakes := []error{err}
	var definitions []*Definition
	for _, file := range files {
		inFile, err := loadFile(file)
		definitions, mistakes = append(definitions, inFile...), append(mistakes, err)
	}
	return definitions, errors.Join(mistakes...)
}

// file is where definitions were written.
type file struct {
	name     string
	lines    []int              // of each item
	document *yamljson.Document // nil once it is released
}

// locate names the file and line of a JSON pointer into an item.
func (f *file) locate(item int, pointer string) string {
	line := f.lines[item]
	if pointer != "" && f.document != nil {
		line = f.document.Line("/" + strconv.Itoa(item) + pointer)
	}
	return f.name + ":" + strconv.Itoa(line)
}

// InFile tells the operator's definitions from registrations.
func (d *Definition) InFile() bool { return d.file != nil }

// ReleaseFiles lets go of the text of the definitions' files, once they have
// been checked. From then on, Blame names the line on which a skill begins.
func ReleaseFiles(definitions []*Definition) {
	for _, d := range definitions {
		if d.InFile() {
			d.file.document = nil
		}
	}
}

func loadFile(name string) ([]*Definition, error) {
	source, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	document, err := yamljson.Parse(source)
	if syntax, ok := errors.AsType[*yamljson.Error](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", name, syntax.Line, syntax.Message)
	}
	list := rawjson.Raw(document.JSON)
	if !list.Given() && !bytes.Contains(source, []byte("#")) { // as a failed copy leaves it
		return nil, fmt.Errorf("%s:1: the file is empty, so its skills' tools would run unguarded; if it should have none, write []", name)
	}
	if list.Given() && list.Kind() != '[' {
		return nil, fmt.Errorf("%s:%d: a skills file is a list; begin each skill with `- name:`", name, document.Line(""))
	}
	origin := &file{name: name, lines: document.ItemLines(), document: document}
	items := list.Items()
	definitions, mistakes := make([]*Definition, len(items)), make([]error, len(items))
	parallel.Each(len(items), func(i int) {
		if items[i].Given() {
			definitions[i], mistakes[i] = origin.parse(i, items[i].Bytes())
		}
	})
	return slices.DeleteFunc(definitions, func(d *Definition) bool { return d == nil }), errors.Join(mistakes...)
}

func (f *file) parse(item int, written jsontext.Value) (*Definition, error) {
	d, err := Parse(written)
	d.file, d.item = f, item
	if err == nil {
		err = d.checkInFile(written)
	}
	if err != nil {
		return nil, d.Blame(err)
	}
	return d, nil
}

// guardingKeys are those that let more through when they are absent.
type guardingKeys struct {
	Allow       jsontext.Value `json:"allow"`
	Auth        jsontext.Value `json:"auth"`
	Scopes      jsontext.Value `json:"scopes"`
	ResultGuard jsontext.Value `json:"result_guard"`
}

// checkInFile refuses what belongs to registrations, and the slips that would
// leave a tool unguarded without a word.
func (d *Definition) checkInFile(written jsontext.Value) error {
	if d.ID != "" || d.Capability != nil {
		return errors.New("id and capability are for registrations; in a file, use name and upstream")
	}
	if strings.TrimSpace(d.Name) != d.Name || strings.ContainsFunc(d.Name, func(r rune) bool { return unicode.Is(unicode.Cf, r) }) {
		return Errorf("/name", "the name %+q has an outer space or an invisible character; remove it", d.Name)
	}
	var keys guardingKeys
	if err := json.Unmarshal(written, &keys); err != nil {
		return err
	}
	values := []jsontext.Value{keys.Allow, keys.Auth, keys.Scopes, keys.ResultGuard}
	for i, key := range []string{"allow", "auth", "scopes", "result_guard"} {
		if values[i].Kind() == 'n' || string(values[i]) == `""` {
			return Errorf("/"+key, "%s has no value; give it one, or remove the key", key)
		}
	}
	return nil
}
