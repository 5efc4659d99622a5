//go:build install

package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
)

// sandbox stands for a machine or a container. Commands run in it as its user
// with its variables alone, their paths moved below root and port 8080 to a free one.
type sandbox struct {
	t          *testing.T
	root       string
	port       int
	user, home string // UID:GID, and the working directory
	env        []string
	// moves are pairs of a text and what replaces it. Of two that begin at one place, the earlier counts.
	moves []string
}

func newSandbox(t *testing.T, folders ...string) *sandbox {
	if os.Geteuid() != 0 {
		t.Fatal("run these tests as root: they run the gateway as another user")
	}
	root, err := os.MkdirTemp("", "ctxgate-root-") // t.TempDir is closed to other users
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, os.RemoveAll(root)) })
	harness.Check(t, os.Chmod(root, 0o755))
	s := &sandbox{t: t, root: root, port: freePort(t), home: "/"}
	s.moves = []string{":8080", fmt.Sprint(":", s.port)}
	for _, folder := range folders {
		s.moves = append(s.moves, folder, root+folder)
	}
	return s
}

func freePort(t *testing.T) int {
	port, err := process.FreePort()
	harness.Check(t, err)
	return port
}

func (s *sandbox) address() string { return fmt.Sprint("127.0.0.1:", s.port) }

func (s *sandbox) caller() harness.Caller { return harness.NewCaller(s.t, "http://"+s.address()) }

func (s *sandbox) move(text string) string { return strings.NewReplacer(s.moves...).Replace(text) }

// write stores a text file with its paths and addresses moved.
func (s *sandbox) write(path, content string) {
	harness.Check(s.t, os.MkdirAll(filepath.Dir(s.root+path), 0o755))
	harness.Check(s.t, os.WriteFile(s.root+path, []byte(s.move(content)), 0o644))
}

// give makes a folder of the user's own.
func (s *sandbox) give(folder string) {
	harness.Check(s.t, os.MkdirAll(s.root+folder, 0o755))
	run(s.t, "chown", s.user, s.root+folder)
}

func (s *sandbox) command(words ...string) *exec.Cmd {
	uid, gid, _ := strings.Cut(s.user, ":")
	if uid == "" || uid == "0" {
		s.t.Fatalf("the user is %q", s.user)
	}
	args := []string{"--reuid", uid, "--regid", gid, "--clear-groups", "--no-new-privs", "env", "-i", "-C", s.root + s.home}
	for _, word := range slices.Concat(s.env, words) {
		args = append(args, s.move(word))
	}
	return exec.Command("setpriv", args...)
}

func (s *sandbox) run(words ...string) string {
	s.t.Helper()
	return output(s.t, s.command(words...))
}

// start runs a server until the test ends.
func (s *sandbox) start(words ...string) *process.Process {
	s.t.Helper()
	cmd := s.command(words...)
	return start(s.t, process.Options{Binary: cmd.Path, Args: cmd.Args[1:], Port: s.port})
}

func start(t *testing.T, options process.Options) *process.Process {
	t.Helper()
	server, err := process.Start(options)
	harness.Check(t, err)
	t.Cleanup(func() {
		if logs := server.Logs(); t.Failed() {
			t.Logf("the end of the log:\n%s", logs[max(0, len(logs)-2000):])
		}
		harness.Check(t, server.Close())
	})
	return server
}

// sockets gives the protocol of each socket of a process, by inode.
func sockets(t *testing.T, server *process.Process) map[string]string {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", server.PID()))
	harness.Check(t, err)
	protocols, name := map[string]string{}, make([]byte, 32)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have been closed
		if n, err := unix.Getxattr(descriptor, "system.sockprotoname", name); err == nil {
			protocols[strings.Trim(target, "socket:[]")] = unix.ByteSliceToString(name[:n])
		}
	}
	return protocols
}

// wantOneListener fails unless the server listens on its own port of 127.0.0.1
// and nowhere else, and not with Multipath TCP, on which reloads lose connections.
func wantOneListener(t *testing.T, server *process.Process) {
	t.Helper()
	const address, state, inode, listening = 1, 3, 9, "0A"
	protocols := sockets(t, server)
	var got []string
	for line := range strings.Lines(read(t, "/proc/net/tcp") + read(t, "/proc/net/tcp6")) {
		if row := strings.Fields(line); row[state] == listening && protocols[row[inode]] != "" {
			got = append(got, protocols[row[inode]]+" "+row[address])
		}
	}
	if want := fmt.Sprintf("TCP 0100007F:%04X", server.Port); !slices.Equal(slices.Compact(got), []string{want}) {
		t.Errorf("it listens on %q, want %q", got, want)
	}
}
