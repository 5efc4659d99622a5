package testdb

import (
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness/process"
)

// Server is a PostgreSQL cluster of one test, which may stop and start it.
type Server struct {
	URL string

	t       testing.TB
	dir     string
	port    int
	running bool
}

// StartServer makes a cluster on loopback that ends with the test. It needs
// initdb and pg_ctl, on PATH or where Debian puts them.
func StartServer(t testing.TB) *Server {
	t.Helper()
	port, err := process.FreePort()
	check(t, err)
	s := &Server{t: t, port: port}
	s.URL = fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres", s.port)
	s.dir, err = os.MkdirTemp("", "ctxgate-postgres-")
	check(t, err)
	t.Cleanup(func() {
		s.Crash()
		check(t, os.RemoveAll(s.dir))
	})
	if os.Geteuid() == 0 {
		check(t, osexec.Command("chown", "postgres", s.dir).Run())
	}
	s.run("initdb", "--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	s.Start()
	return s
}

// Start starts the server again on its port, and waits until it accepts connections.
func (s *Server) Start() {
	s.t.Helper()
	s.run("pg_ctl", "start", "--pgdata=data", "--log=log", "--wait",
		fmt.Sprintf("--options=-p %d -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c shared_buffers=16MB -c fsync=off", s.port))
	s.running = true
}

// Stop shuts the server down in good order.
func (s *Server) Stop() { s.t.Helper(); s.stop("fast") }

// Crash ends the server at once, so that it must recover when it starts.
func (s *Server) Crash() { s.t.Helper(); s.stop("immediate") }

func (s *Server) stop(mode string) {
	s.t.Helper()
	if s.running {
		s.run("pg_ctl", "stop", "--pgdata=data", "--wait", "--mode="+mode)
		s.running = false
	}
}

func (s *Server) run(program string, args ...string) {
	s.t.Helper()
	path, err := osexec.LookPath(program)
	if installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program); err != nil && installed != nil {
		path, err = slices.Max(installed), nil
	}
	check(s.t, err)
	cmd := osexec.Command(path, args...)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		cmd = osexec.Command("runuser", append([]string{"-u", "postgres", "--", path}, args...)...)
	}
	cmd.Dir = s.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		s.t.Fatalf("%s: %v\n%s%s", program, err, out, log)
	}
}
