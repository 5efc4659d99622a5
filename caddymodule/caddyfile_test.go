package caddymodule

import (
	"encoding/json"
	"errors"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	_ "github.com/caddyserver/caddy/v2/modules/standard"
	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

// load adapts a Caddyfile and prepares its gateways, which reads every file
// that they name and starts nothing.
func load(file string) ([]*Handler, error) {
	source, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt(source, map[string]any{"filename": file})
	if err != nil {
		return nil, err
	}
	handlers, err := Find(adapted)
	for _, h := range handlers {
		prepared, failure := h.Prepare(slog.DiscardHandler)
		if err = errors.Join(err, failure); failure == nil {
			prepared.Close()
		}
	}
	return handlers, err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, file, content string) {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)))
}

// outcome is the JSON of the working directory's Caddyfile, or its mistake.
func outcome(t *testing.T) string {
	dir, err := os.Getwd()
	check(t, err)
	handlers, err := load("Caddyfile")
	var text string
	if err != nil {
		text = strings.TrimPrefix(err.Error(), "parsing caddyfile tokens for 'ctxgate': ")
	} else {
		config, err := json.MarshalIndent(handlers[0].Config, "", "\t")
		check(t, err)
		text = string(config)
	}
	return strings.ReplaceAll(text, dir, "$DIR") + "\n"
}

var fileMarker = regexp.MustCompile(`(?m)^-- `)

// In an archive, the files before each one named "want: TITLE" make a configuration.
func TestCaddyfilesGiveTheirJSONOrNameTheirMistake(t *testing.T) {
	for _, archive := range []string{"testdata/valid.txtar", "testdata/mistakes.txtar"} {
		content, err := os.ReadFile(archive)
		check(t, err)
		sections, dir := fileMarker.Split(string(content), -1), t.TempDir()
		for i := 1; i < len(sections); i++ {
			name, text, _ := strings.Cut(sections[i], " --\n")
			title, isOutcome := strings.CutPrefix(name, "want: ")
			if !isOutcome {
				write(t, filepath.Join(dir, name), text)
				continue
			}
			t.Run(title, func(t *testing.T) {
				t.Chdir(dir)
				if got := outcome(t); *update {
					sections[i] = name + " --\n" + got
				} else if diff := cmp.Diff(text, got); diff != "" {
					t.Errorf("-want +got; if this is meant, run the test with -update:\n%s", diff)
				}
			})
			dir = t.TempDir()
		}
		if *update {
			write(t, archive, strings.Join(sections, "-- "))
		}
	}
}

func TestFileSavedOnWindowsLoadsLikeAnyOther(t *testing.T) {
	t.Chdir(t.TempDir())
	const source = ":8080 {\n\tctxgate {\n\t\tauth none\n\t\tdata_dir data\n\t\tskills skills.yaml\n\t}\n}\n"
	const skills = "- name: notes\n  search: {collection: notes}\n"
	write(t, "Caddyfile", source)
	write(t, "skills.yaml", skills)
	want := outcome(t)
	write(t, "Caddyfile", "\uFEFF"+strings.ReplaceAll(source, "\n", "\r\n"))
	write(t, "skills.yaml", "\uFEFF"+strings.ReplaceAll(skills, "\n", "\r\n"))
	if got := outcome(t); got != want || !json.Valid([]byte(got)) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestShippedCaddyfilesLoadAndAreFormatted(t *testing.T) {
	t.Setenv("BILLING_TOKEN", "secret")
	handlers, err := load("../Caddyfile.example")
	if err != nil || len(handlers) != 1 {
		t.Errorf("got %d gateways, %v", len(handlers), err)
	}
	examples, err := filepath.Glob("../examples/*/*Caddyfile")
	check(t, err)
	for _, file := range append(examples, "../Caddyfile.example") {
		source, err := os.ReadFile(file)
		check(t, err)
		if diff := cmp.Diff(string(caddyfile.Format(source)), string(source)); diff != "" {
			t.Errorf("%s would make Caddy warn; run `ctxgate fmt --overwrite` on it:\n%s", file, diff)
		}
	}
}
