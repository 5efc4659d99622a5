package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

var (
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)
	helpFlag    = regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[\w-]+)`)
)

func helpOf(t *testing.T, g *harness.Gateway, command string) string {
	out, err := g.Run(append(strings.Fields(command), "--help")...)
	harness.Check(t, err)
	return out
}

func TestEveryCommandAndFlagIsInTheManualAndReadsAsOurs(t *testing.T) {
	t.Parallel()
	g, page := harness.Prepare(t, "auth none"), boundsPage(t, "commands.md")
	shared, _, _ := strings.Cut(page, "\n## Serving")
	root := helpOf(t, g, "")
	harness.Contains(t, root, "\nServing:\n  run ", "\nChecking:\n", "\nData:\n", "\nAccess:\n")
	ours, others, _ := strings.Cut(root, "\nFrom Caddy:\n")
	if strings.Contains(root, "upgrade") || strings.Contains(root, "-package") || !strings.Contains(others, "file-server") {
		t.Errorf("the help lists the wrong commands:\n%s", root)
	}
	for _, name := range helpCommand.FindAllStringSubmatch(others, -1) {
		harness.Contains(t, page, "`"+name[1])
	}
	var visit func(command, help string)
	visit = func(command, help string) {
		if foreign := regexp.MustCompile(`caddy [a-z]|Caddy (process|instance)|caddyserver|stringArray|Slice`).FindString(help); foreign != "" {
			t.Errorf("the help of %q says %q", command, foreign)
		}
		below := helpCommand.FindAllStringSubmatch(help, -1)
		for _, name := range below {
			next := strings.TrimSpace(command + " " + name[1])
			visit(next, helpOf(t, g, next))
		}
		row := regexp.MustCompile("(?m)^\\| `" + command + "[ `].*").FindString(page)
		if below != nil {
			return
		} else if row == "" {
			t.Errorf("docs/commands.md has no row for %s", command)
		}
		for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
			if !regexp.MustCompile(flag[1] + "[ `]").MatchString(shared + row) {
				t.Errorf("docs/commands.md lacks %s of %s", flag[1], command)
			}
		}
	}
	visit("", ours)
}

func TestAMistypedCommandFailsAndNamesTheRemedy(t *testing.T) {
	t.Parallel()
	g := harness.Prepare(t, "auth none")
	for _, c := range []struct {
		line, want string
		status     int
	}{
		{"keys revok 1", "ctxgate keys --help", 1},
		{"explain", "Usage: ctxgate explain SKILL", 1},
		{"trace --folow", "ctxgate trace --help", 1},
		{"validate Caddyfile", "[--config FILE]", 1},
		{"ingset", "ingest", 1},
		{"upgrade", "would replace ctxgate", 1},
		{"add-package example.invalid/module", "would replace ctxgate", 1},
		{"storage import --config Caddyfile --input Caddyfile", "reading archive", 3},
	} {
		out, err := g.Run(strings.Fields(c.line)...)
		if exit, _ := errors.AsType[*exec.ExitError](err); exit == nil || exit.ExitCode() != c.status || !strings.Contains(out, c.want) {
			t.Errorf("%s: got %v and %q, want the status %d and %q", c.line, err, out, c.status, c.want)
		}
	}
}

func TestAConfigurationsMistakeIsTheLastLinePrinted(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "auth none")
	for block, want := range map[string]string{
		"auth none\nmode lax": `write strict, adaptive or none`,
		"auth none\nupstream a mcp http://127.0.0.1:{$PORT} {\nheader Key {env.CTXGATE_TEST_UNSET}\n}": `upstream a: \{env.CTXGATE_TEST_UNSET\} is empty[\w ;]+`,
	} {
		reloaded := g.Reconfigure(block)
		validated, _ := g.Run("validate")
		for _, out := range []string{fmt.Sprint(reloaded), validated} {
			if !regexp.MustCompile(`\nError: \S*Caddyfile:\d+: ` + want + `\s*$`).MatchString(out) {
				t.Errorf("got %s", out)
			}
		}
	}
}

func TestCaddysOtherCommandsWork(t *testing.T) {
	t.Parallel()
	g := harness.Prepare(t, "auth none")
	for line, want := range map[string]string{
		"version": ", Caddy v2.", "--version": ", Caddy v2.", "build-info": "caddyserver/caddy", "list-modules": "http.handlers.ctxgate",
		"adapt": `"handler":"ctxgate"`, "completion bash": "__start_ctxgate", "manpage --directory man": "",
	} {
		out, err := g.Run(strings.Fields(line)...)
		harness.Check(t, err)
		harness.Contains(t, out, want)
	}
	_, err := os.Stat(filepath.Join(g.Dir, "man", "ctxgate-keys-create.1"))
	harness.Check(t, err)
}
