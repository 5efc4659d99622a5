package e2e

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/oauth/oauthtest"
)

var (
	exampleStep   = regexp.MustCompile("(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?")
	examplePrompt = regexp.MustCompile(`Open (http\S+) and type (\S+)`)
)

// A README's sh blocks are typed into one shell, and a text block is what the
// block before it must print.
func TestExamplesRunAsTheirREADMEsSay(t *testing.T) {
	t.Parallel()
	program, err := process.Build("./examples/standin")
	harness.Check(t, err)
	standIn, err := process.Start(process.Options{Binary: program, Args: []string{"-port", "{$PORT}"}})
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, standIn.Close()) })
	readmes, _ := filepath.Glob(harness.Path(t, "examples", "*", "README.md"))
	if len(readmes) < 4 {
		t.Fatalf("found only %v", readmes)
	}
	for _, path := range readmes {
		folder := filepath.Base(filepath.Dir(path))
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			run := exampleCopy(t, standIn.Port)
			readme, err := os.ReadFile(filepath.Join(run.Dir, folder, "README.md"))
			harness.Check(t, err)
			steps, enter := exampleStep.FindAllStringSubmatch(string(readme), -1), exampleShell(t, run, folder)
			if len(steps) == 0 {
				t.Error("the README has no commands")
			}
			for _, step := range steps {
				printed := enter(step[1])
				if !exampleOutput(step[2]).MatchString(printed) {
					t.Fatalf("%sprinted:\n%s\nwant:\n%s", step[1], printed, step[2])
				}
				if prompt := examplePrompt.FindStringSubmatch(printed); prompt != nil {
					oauthtest.NewBrowser(t).Open(prompt[1]).LogIn("code", prompt[2])
				}
			}
		})
	}
}

// exampleOutput matches text that has these lines, in order and among others.
func exampleOutput(lines string) *regexp.Regexp {
	return regexp.MustCompile(strings.NewReplacer("…", ".*", "\n", "\n(?s:.*)").Replace(regexp.QuoteMeta(lines)))
}

// exampleCopy is the examples in a folder of their own, on free ports.
func exampleCopy(t *testing.T, standInPort int) *process.Process {
	run, err := process.New(process.Options{})
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, run.Close()) })
	ports := strings.NewReplacer(":8080", fmt.Sprint(":", run.Port), ":9000", fmt.Sprint(":", standInPort))
	examples := os.DirFS(harness.Path(t, "examples"))
	harness.Check(t, fs.WalkDir(examples, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "data") {
			return fs.SkipDir // of someone's own run
		} else if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(examples, name)
		harness.Check(t, err)
		return run.WriteFile(name, ports.Replace(string(content)))
	}))
	return run
}

// exampleShell opens a shell in a folder, with ctxgate on its path. The function
// enters commands, which must succeed, and returns their standard output.
func exampleShell(t *testing.T, run *process.Process, folder string) func(commands string) string {
	harness.Check(t, os.Symlink(run.Binary, filepath.Join(run.Dir, "ctxgate")))
	log, err := os.Create(filepath.Join(run.Dir, "output.log"))
	harness.Check(t, err)
	defer log.Close()
	output, outputEnd, err := os.Pipe()
	harness.Check(t, err)
	defer outputEnd.Close()
	harness.Check(t, output.SetReadDeadline(time.Now().Add(2*time.Minute)))

	shell := exec.Command("sh", "-e")
	shell.Dir, shell.Env = filepath.Join(run.Dir, folder), append(run.Command().Env, "PATH="+run.Dir+":"+os.Getenv("PATH"))
	shell.Stdout, shell.Stderr, shell.SysProcAttr = outputEnd, log, &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	harness.Check(t, err)
	harness.Check(t, shell.Start())
	t.Cleanup(func() {
		input.Close()
		if t.Failed() {
			_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
		}
		if _, err := io.Copy(io.Discard, output); err != nil { // the gateway holds the pipe until it ends
			t.Errorf("the README leaves the gateway running: %v", err)
			_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
		}
		_ = shell.Wait()
		output.Close()
	})

	const done = "exit status "
	lines := bufio.NewScanner(output)
	return func(commands string) (printed string) {
		fmt.Fprintf(input, "trap 'echo; echo %[1]s$?' EXIT\n%[2]secho; echo %[1]s0\n", done, commands)
		for lines.Scan() && !strings.HasPrefix(lines.Text(), done) {
			printed += lines.Text() + "\n"
		}
		if lines.Text() != done+"0" {
			t.Fatalf("%sfailed (%s):\n%s%s", commands, lines.Text(), printed, run.Logs())
		}
		return printed
	}
}
