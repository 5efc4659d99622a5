//go:build install

package install

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/testissuer"
)

const module = "github.com/ctxgate/ctxgate"

func TestBuildsFromAGitURL(t *testing.T) {
	t.Parallel()
	repository, commit := snapshot(t)
	t.Cleanup(func() { forgetDownload(t, commit) })
	env := []string{
		"GOPRIVATE=" + module, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		// Nothing but the module proxy and that repository is asked.
		"GOPROXY=" + strings.TrimSuffix(run(t, "go", "env", "GOPROXY"), ",direct"), "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + os.DevNull,
	}

	t.Run("go install", func(t *testing.T) {
		t.Parallel()
		home := t.TempDir()
		output(t, command(home, slices.Concat(env, []string{"GOBIN=" + home}), "go", "install", "-ldflags=-w", module+"/cmd/ctxgate@"+commit))
		harness.Contains(t, run(t, home+"/ctxgate", "version"), "ctxgate v0.0.0-", commit[:12])
		wantDriver(t, home+"/ctxgate", pureDriver)
		serve(t, home+"/ctxgate")
	})
	t.Run("xcaddy", func(t *testing.T) {
		t.Parallel()
		home := t.TempDir()
		caddy := run(t, "go", "list", "-m", "-f", "{{.Version}}", "github.com/caddyserver/caddy/v2")
		cgo := []string{"CGO_ENABLED=1", "XCADDY_GO_BUILD_FLAGS=-ldflags=-w " + driverTags}
		output(t, command(home, slices.Concat(env, cgo), "xcaddy", "build", caddy, "--with", module+"/caddymodule@"+commit))
		wantDriver(t, home+"/caddy", cgoDriver)
		serve(t, home+"/caddy")
	})
}

// snapshot commits the checkout's files, less the ignored ones, to a new
// repository. The same files make the same commit, whose build Go has cached.
func snapshot(t *testing.T) (repository, commit string) {
	repository, checkout := t.TempDir(), harness.Path(t)
	run(t, "git", "init", "--bare", "--initial-branch=main", repository)
	env := []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=" + checkout, "GIT_CONFIG_GLOBAL=" + os.DevNull}
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		env = append(env, role+"_NAME=test", role+"_EMAIL=test@example.com", role+"_DATE=2020-01-01T00:00:00Z")
	}
	add := command(checkout, env, "git", "update-index", "--add", "--remove", "-z", "--stdin")
	add.Stdin = strings.NewReader(run(t, "git", "-C", checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
	output(t, add)
	output(t, command(checkout, env, "git", "commit", "--message=Snapshot"))
	return repository, run(t, "git", "-C", repository, "rev-parse", "HEAD")
}

// forgetDownload takes the snapshot out of Go's module cache. A private cache
// would give every dependency another path, and so compile it again.
func forgetDownload(t *testing.T, commit string) {
	cache := run(t, "go", "env", "GOMODCACHE")
	glob := func(pattern string) []string {
		paths, err := filepath.Glob(filepath.Join(cache, pattern))
		harness.Check(t, err)
		return paths
	}
	paths := append(glob(module+"@*-"+commit[:12]), glob("cache/download/"+module+"/@v/*-"+commit[:12]+".*")...)
	for _, info := range glob("cache/vcs/*.info") {
		clone := strings.TrimSuffix(info, ".info")
		if strings.HasSuffix(read(t, info), module) && exec.Command("git", "-C", clone, "cat-file", "-e", commit).Run() == nil {
			paths = append(paths, clone, info)
		}
	}
	for _, path := range append(paths, glob("cache/download/"+module+"/@v/list")...) {
		harness.Check(t, os.RemoveAll(path))
	}
}

func wantDriver(t *testing.T, program, driver string) {
	t.Helper()
	info, err := buildinfo.ReadFile(program)
	harness.Check(t, err)
	harness.Contains(t, info.String(), "dep\t"+driver+"\t")
}

// serve has a program do the main job, before and after a reload.
func serve(t *testing.T, program string) {
	issuer := testissuer.New(harness.Issuer, harness.Audience)
	server := start(t, process.Options{Binary: program, Env: []string{"GODEBUG=", "CADDY_ADMIN=unix/admin.sock"}, Files: map[string]string{
		"Caddyfile":   "http://:{$PORT} {\nbind 127.0.0.1\nctxgate {\n" + harness.Tenants + "upstream tools mcp " + newTools(t).URL + "\nskills skills.yaml\n}\n}\n",
		"skills.yaml": read(t, harness.Path(t, "packaging/skills.yaml")),
		"jwks.json":   string(issuer.JWKS()),
	}})
	acme := harness.NewCaller(t, server.URL).Bearer(issuer.Token(harness.Claims{"org_id": "acme", "sub": "ann", "scope": "write:documents"}))
	mainJob(acme)
	wantOneListener(t, server)
	harness.Check(t, server.Reload("--force"))
	search(acme)
}
