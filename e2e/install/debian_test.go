//go:build install

package install

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
)

const (
	unitFile  = "/lib/systemd/system/ctxgate.service"
	unitLink  = "/etc/systemd/system/multi-user.target.wants/ctxgate.service"
	caddyfile = "/etc/ctxgate/Caddyfile"
)

// machine is a private root for dpkg, with the test in the place of systemd.
type machine struct{ *sandbox }

func testPackage(t *testing.T, deb string) {
	m := machine{newSandbox(t, "/etc/ctxgate", "/usr/bin", "/var/lib/ctxgate", "/run/ctxgate")}
	harness.Check(t, os.MkdirAll(m.root+"/var/lib/dpkg", 0o755))
	m.dpkg("--install", deb)
	m.lint(deb)
	wantLicences(t, m.root+"/usr/bin/ctxgate", m.root+"/usr/share/doc/ctxgate/copyright")
	m.want(unitLink, true)

	m.write(caddyfile, read(t, m.root+caddyfile))
	service := m.startService()
	wantOneListener(t, service)
	m.caller().Post("/mcp/tools/search_documents", `{"query":"lamp"}`).Want(401, "")
	acme := m.caller().Bearer(m.run(append([]string{"/usr/bin/ctxgate"}, append(keyFor("acme"), "--config", caddyfile)...)...))

	edited := strings.Replace(read(t, m.root+caddyfile), "# upstream tools mcp http://127.0.0.1:9000/mcp", "upstream tools mcp "+newTools(t).URL, 1)
	harness.Check(t, os.WriteFile(m.root+caddyfile, []byte(edited), 0o644))
	m.run(strings.Fields(m.setting("ExecReload"))...)
	mainJob(acme)

	// An upgrade keeps the data, the configuration and the operator's `systemctl disable`.
	harness.Check(t, os.Remove(m.root+unitLink))
	m.dpkg("--install", deb)
	m.want(unitLink, false)
	harness.Check(t, service.Restart())
	search(acme)
	acme.Post("/mcp/tools/find", `{}`).Want(200, "")

	harness.Check(t, service.Stop())
	m.dpkg("--remove", "ctxgate")
	m.want("/usr/bin/ctxgate", false)
	m.want(caddyfile, true)
	m.dpkg("--purge", "ctxgate")
	m.want(caddyfile, false)

	m.dpkg("--install", deb)
	m.want(unitLink, true)
	m.write(caddyfile, read(t, m.root+caddyfile))
	m.startService()
	search(acme)
}

// dpkg leaves this machine's own system alone: the package's scripts heed DPKG_ROOT.
func (m machine) dpkg(args ...string) {
	m.t.Helper()
	run(m.t, "dpkg", append([]string{"--root=" + m.root, "--log=" + m.root + "/dpkg.log", "--force-script-chrootless", "--force-depends", "--path-include=*"}, args...)...)
}

func (m machine) want(path string, present bool) {
	m.t.Helper()
	if _, err := os.Lstat(m.root + path); (err == nil) != present {
		m.t.Errorf("%s: got %v, want it present: %t", path, err, present)
	}
}

func (m machine) lint(deb string) {
	run(m.t, "lintian", "--allow-root", "--fail-on", "error,warning", deb)
	unit := m.t.TempDir() + "/ctxgate.service"
	moved := strings.ReplaceAll(read(m.t, m.root+unitFile), "=/usr/bin/", "="+m.root+"/usr/bin/")
	harness.Check(m.t, os.WriteFile(unit, []byte(moved), 0o644))
	// It reports an unknown setting and still succeeds.
	if out, err := exec.Command("systemd-analyze", "verify", "--man=no", unit).CombinedOutput(); err != nil || strings.Contains(string(out), "ctxgate") {
		m.t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}
	run(m.t, "systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)
}

func (m machine) find(file, pattern string) []string {
	m.t.Helper()
	match := regexp.MustCompile("(?m)^" + pattern + "$").FindStringSubmatch(read(m.t, m.root+file))
	if match == nil {
		m.t.Fatalf("%s has no %s", file, pattern)
	}
	return match[1:]
}

func (m machine) setting(name string) string { return m.find(unitFile, name+"=(.*)")[0] }

// startService runs the unit's command as its user, and waits for the notice that systemd waits for.
func (m machine) startService() *process.Process {
	account := m.find("/etc/passwd", m.setting("User")+`:x:(\d+:\d+):[^:]*:([^:]*):.*/nologin`)
	m.user, m.home = account[0], m.setting("WorkingDirectory")
	if got := run(m.t, "stat", "--format=%u:%g %a", m.root+"/var/lib/"+m.setting("StateDirectory")); got != m.user+" 700" {
		m.t.Errorf("the data's owner and mode are %s", got)
	}
	m.give("/run/" + m.setting("RuntimeDirectory"))

	notices, err := net.ListenPacket("unixgram", "@"+m.address())
	harness.Check(m.t, err)
	defer notices.Close()
	m.env = []string{"HOME=" + account[1], "NOTIFY_SOCKET=" + notices.LocalAddr().String()}
	service := m.start(strings.Fields(m.setting("ExecStart"))...)
	harness.Check(m.t, notices.SetDeadline(time.Now().Add(time.Minute)))
	for notice := make([]byte, 256); !strings.Contains(string(notice), "READY=1"); {
		_, _, err := notices.ReadFrom(notice)
		harness.Check(m.t, err)
	}
	return service
}
