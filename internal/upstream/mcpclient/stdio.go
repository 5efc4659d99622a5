package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/upstream/mcpclient/child"
	"github.com/ctxgate/ctxgate/internal/upstream/mcpclient/frame"
)

// Bounds on what a process's standard error adds to the log.
const (
	maxLogLine     = 2 << 10
	logLinesPerSec = 50
	logLineBurst   = 500
	// shortestSecret keeps values such as "1" or "debug" from being blanked.
	shortestSecret = 8
)

// Command is the program of a stdio upstream.
type Command struct {
	Path string
	Args []string
	Dir  string
	// Env is the whole environment, but for PATH and HOME, which are the
	// gateway's unless it sets them.
	Env map[string]string
}

// processWire carries one message on each line of a child's standard streams.
type processWire struct {
	outbox
	process *child.Process
	lines   *frame.Reader
	logged  chan struct{} // closed at the end of standard error
}

func (c Command) start(s *session) (link, error) {
	options := &s.client.options
	command := exec.Command(c.Path, c.Args...)
	command.Dir, command.Env = c.Dir, c.environment()
	process, err := child.Start(command)
	if err != nil {
		return nil, options.Failed("cannot be started", err)
	}
	w := &processWire{process: process, lines: frame.NewReader(process.Stdout, options.MaxAnswer), logged: make(chan struct{})}
	w.outbox = newOutbox(s, func(body []byte) error {
		_, err := process.Stdin.Write(append(body, '\n'))
		return err
	})
	go w.logStderr(c.redactor())
	return newDuplex(s, w), nil
}

func (c Command) environment() []string {
	environment := []string{} // nil would pass on all of ours
	for _, name := range child.Essentials {
		if value, ok := os.LookupEnv(name); ok {
			environment = append(environment, name+"="+value)
		}
	}
	for name, value := range c.Env { // of two with one name, the later counts
		environment = append(environment, name+"="+value)
	}
	return environment
}

// redactor blanks the configured values, which is where secrets are passed.
func (c Command) redactor() *strings.Replacer {
	names := map[string]string{}
	for name, value := range c.Env {
		for line := range strings.Lines(value) { // as it is logged
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				names[line] = name
			}
		}
	}
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return len(b) - len(a) }) { // one may begin another
		pairs = append(pairs, secret, "${"+names[secret]+"}")
	}
	return strings.NewReplacer(pairs...)
}

func (w *processWire) logStderr(redactor *strings.Replacer) {
	defer close(w.logged)
	options := &w.session.client.options
	lines, allowance := frame.NewReader(w.process.Stderr, 4*maxLogLine), rate.NewLimiter(logLinesPerSec, logLineBurst)
	defer lines.Release()
	for continued := false; ; {
		line, err := lines.Line()
		if err != nil && !errors.Is(err, frame.ErrTooLarge) {
			return
		}
		if !continued && len(line) > 0 && allowance.Allow() {
			text := redactor.Replace(string(line))
			options.Log.InfoContext(w.session.ctx, "upstream wrote to stderr", "upstream", options.Name, "line", text[:min(len(text), maxLogLine)])
		}
		continued = err != nil
	}
}

func (w *processWire) read() ([]byte, error) {
	line, err := w.lines.Line()
	return bytes.Clone(line), err
}

func (w *processWire) close() {
	s, status := w.session, w.process.Stop()
	<-w.logged
	if cause := context.Cause(s.ctx); fault.Is(cause, fault.UpstreamFailed) {
		s.client.options.Log.WarnContext(s.ctx, "upstream process ended", "upstream", s.client.options.Name, "status", status, "error", cause)
	}
}
