package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/traffic"
)

// command is a run of the binary, and text that it must print.
type command struct {
	name, more, holds string
	// once marks a command that would do other work, or none, a second time.
	once bool
}

// commands are in an order in which each finds what it needs.
func (in *installation) commands() []command {
	const ofTenant = "--tenant " + tenant
	return []command{
		{name: "version"},
		{name: "validate", more: "--config Caddyfile", holds: "Valid"},
		{name: "ingest", more: ofTenant + " documents.jsonl", once: true},
		{name: "search", more: ofTenant + " --json " + in.query, holds: `"score"`},
		{name: "tenant list", holds: tenant},
		{name: "tenant export", more: tenant, holds: in.query},
		{name: "tenant check"},
		{name: "keys create", more: ofTenant + " --owner ann"},
		{name: "keys list", holds: "service-0"},
		{name: "trace", holds: "tenant-"},
		{name: "trace " + traffic.TaskID(0), holds: "tools/call"},
		{name: "ledger export", holds: traffic.TaskID(0)},
		{name: "explain", more: "tool_0 --claim sub=ann --claim org_id=acme", holds: "Allowed"},
		{name: "audit", holds: "tool_0"},
		{name: "pin", holds: "tool_0", once: true},
		{name: "test", more: "calls.yaml"},
		{name: "backup", more: "backup"},
		{name: "restore", more: "backup --replace", once: true},
	}
}

func (in *installation) measureCommands() (rows []row, err error) {
	all := in.commands()
	if in.postgres == "" && havePostgres() {
		url, err := in.newSchema()
		if err != nil {
			return nil, err
		}
		all = append(all, command{name: "migrate", more: "--to " + url, once: true})
	}
	for _, c := range all {
		runs := *rounds
		if c.once {
			runs = 1
		}
		used, err := medianOf(runs, func() (cost, error) { return in.measureCommand(c) })
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		rows = append(rows, row{"ctxgate " + c.name, used})
	}
	return rows, nil
}

// measureCommand runs it through the launcher.
func (in *installation) measureCommand(c command) (used cost, err error) {
	cmd := in.Command(strings.Fields(c.name + " " + c.more)...)
	if cmd.Path, err = os.Executable(); err != nil {
		return used, err
	}
	cmd.Args = append([]string{cmd.Path, "-launch"}, cmd.Args...)
	report, err := cmd.CombinedOutput()
	output, readErr := os.ReadFile(filepath.Join(in.Dir, outputFile))
	if err := errors.Join(err, readErr); err != nil {
		return used, fmt.Errorf("%w: %s%.1000s", err, report, output)
	} else if !bytes.Contains(output, []byte(c.holds)) {
		return used, fmt.Errorf("it did not print %s: %.1000s", c.holds, output)
	}
	_, err = fmt.Sscan(string(report), &used.wall, &used.cpu, &used.peak)
	return used, err
}

const outputFile = "command.log"

// launcher runs a program and prints its cost. It is a small process of its own
// because Linux counts a parent's peak memory as its child's.
func launcher() error {
	output, err := os.Create(outputFile)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd, began := exec.Command(flag.Arg(0), flag.Args()[1:]...), time.Now()
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Run(); err != nil {
		return err
	}
	state := cmd.ProcessState
	_, err = fmt.Printf("%d %d %f", time.Since(began), state.UserTime()+state.SystemTime(), float64(state.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6)
	return err
}
