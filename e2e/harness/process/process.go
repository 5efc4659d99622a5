package process

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	patience = time.Minute
	logFile  = "output.log"
)

// Options describe a run. The zero value runs the file named Caddyfile.
type Options struct {
	// Files are written to the run's folder, by relative name.
	Files map[string]string
	// Env holds NAME=VALUE pairs. PORT and ADMIN_PORT are set to free ports.
	Env []string
	// Args replace `run --config Caddyfile`. In them {$PORT} stands for the port.
	Args []string
	// Binary replaces the gateway with another program that listens on PORT.
	Binary string
	// Port, if not zero, replaces the free one.
	Port int
}

// Process is a gateway with a temporary folder of its own.
type Process struct {
	Options
	Dir       string
	URL       string // http://127.0.0.1:PORT
	AdminPort int

	cmd    *exec.Cmd
	exited chan struct{}
}

// Caddyfile wraps a site's directives in a file that serves on the run's ports.
func Caddyfile(site string) string {
	return "{\n\tadmin 127.0.0.1:{$ADMIN_PORT}\n\tauto_https off\n}\nhttp://:{$PORT} {\n\tbind 127.0.0.1\n" + site + "\n}\n"
}

// claims holds a UDP socket for each port that FreePort has returned.
var claims sync.Map

// FreePort returns a loopback TCP port that stays free. It is below those that
// systems hand out, and no other call returns it, in any process, while this one runs.
func FreePort() (port int, err error) {
	const first, count, attempts = 10_000, 20_000, 100
	for range attempts {
		port = first + rand.IntN(count)
		address := "127.0.0.1:" + strconv.Itoa(port)
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		claims.Store(port, claim)
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no port is free: %w", err)
}

// New prepares a run without starting it. The caller closes it.
func New(options Options) (p *Process, err error) {
	p = &Process{Options: options}
	if p.Binary == "" {
		if p.Binary, err = Binary(); err != nil {
			return nil, err
		}
	}
	port, portErr := FreePort()
	if p.AdminPort, err = FreePort(); err != nil || portErr != nil {
		return nil, errors.Join(err, portErr)
	}
	p.Port = cmp.Or(p.Port, port)
	p.URL = "http://127.0.0.1:" + strconv.Itoa(p.Port)
	if p.Dir, err = os.MkdirTemp("", "ctxgate-"); err != nil {
		return nil, err
	}
	for name, content := range p.Files {
		if err := p.WriteFile(name, content); err != nil {
			return nil, errors.Join(err, p.Close())
		}
	}
	return p, nil
}

// Start prepares a run, starts it and waits until it listens.
func Start(options Options) (*Process, error) {
	p, err := New(options)
	if err != nil {
		return nil, err
	}
	if err := p.Start(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// WriteFile writes a file in the run's folder.
func (p *Process) WriteFile(name, content string) error {
	path := filepath.Join(p.Dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

// Command is the binary with these arguments, in the run's folder and environment.
func (p *Process) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.Binary)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "{$PORT}", strconv.Itoa(p.Port)))
	}
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "OTEL_") })
	cmd.Dir, cmd.Env = p.Dir, slices.Concat(inherited, []string{
		"XDG_DATA_HOME=" + filepath.Join(p.Dir, "xdg-data"), "XDG_CONFIG_HOME=" + filepath.Join(p.Dir, "xdg-config"),
		"PORT=" + strconv.Itoa(p.Port), "ADMIN_PORT=" + strconv.Itoa(p.AdminPort),
		"CADDY_ADMIN=127.0.0.1:" + strconv.Itoa(p.AdminPort),
	}, p.Env)
	return cmd
}

// Start runs the program and waits until it listens. It may follow Stop or Kill.
func (p *Process) Start() error {
	log, err := os.OpenFile(filepath.Join(p.Dir, logFile), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := p.Command("run", "--config", "Caddyfile"), make(chan struct{})
	if p.Args != nil {
		cmd = p.Command(p.Args...)
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	go func() { _ = cmd.Wait(); close(exited) }()
	return p.awaitListening()
}

func (p *Process) awaitListening() error {
	for deadline := time.After(patience); ; {
		if conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://")); err == nil {
			return conn.Close()
		}
		select {
		case <-p.exited:
			return fmt.Errorf("the program ended at once (%s):\n%s", p.cmd.ProcessState, p.Logs())
		case <-deadline:
			return fmt.Errorf("the program did not listen on %s:\n%s", p.URL, p.Logs())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// PID is the id of the latest process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed when the latest process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Logs is all that the run has printed, over restarts too.
func (p *Process) Logs() string {
	content, _ := os.ReadFile(filepath.Join(p.Dir, logFile))
	return string(content)
}

// Reload has the gateway read its Caddyfile again, as an operator would.
func (p *Process) Reload(flags ...string) error {
	if out, err := p.Command(append([]string{"reload", "--config", "Caddyfile"}, flags...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("reload: %w\n%s", err, out)
	}
	return nil
}

// Stop asks the process to end, and waits. It is an error if it must be killed.
func (p *Process) Stop() error {
	if p.cmd == nil {
		return nil
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-p.exited:
		return nil
	case <-time.After(patience):
		p.Kill()
		return fmt.Errorf("the program was still running %s after SIGTERM", patience)
	}
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Restart stops the process and starts another on the same folder and ports.
func (p *Process) Restart() error {
	if err := p.Stop(); err != nil {
		return err
	}
	return p.Start()
}

// Close stops the process and removes its folder.
func (p *Process) Close() error { return errors.Join(p.Stop(), os.RemoveAll(p.Dir)) }
