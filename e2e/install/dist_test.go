//go:build install

package install

import (
	"debug/buildinfo"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

func TestMakeDist(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	run(t, "make", "-C", harness.Path(t), "dist", "DIST="+dist, "RELEASE_FLAGS="+driverTags)
	archive, deb := only(t, dist+"/*.tar.gz"), only(t, dist+"/*.deb")
	harness.Contains(t, output(t, command(dist, nil, "sha256sum", "--strict", "--check", "SHA256SUMS")), filepath.Base(archive), filepath.Base(deb))

	t.Run("archive", func(t *testing.T) { testArchive(t, archive) })
	t.Run("package", func(t *testing.T) { testPackage(t, deb) })
}

func testArchive(t *testing.T, archive string) {
	name := strings.TrimSuffix(filepath.Base(archive), ".tar.gz")
	folder := filepath.Join(t.TempDir(), name)
	run(t, "tar", "-C", filepath.Dir(folder), "-xf", archive)
	program := folder + "/ctxgate"
	harness.Contains(t, run(t, program, "version"), "ctxgate v"+strings.Split(name, "_")[1]+", Caddy v2.")
	wantDriver(t, program, cgoDriver)
	wantLicences(t, program, folder+"/THIRD-PARTY-LICENSES")
	output(t, command(folder, []string{"BILLING_TOKEN=secret", "XDG_DATA_HOME=" + folder}, program, "validate", "--config", "Caddyfile.example"))
	serve(t, program)

	// Were it not refused, its download would end at this closed port.
	upgrade := exec.Command(program, "upgrade")
	upgrade.Env = []string{fmt.Sprint("HTTPS_PROXY=http://127.0.0.1:", freePort(t))}
	refused(t, upgrade, "would replace ctxgate")
}

// wantLicences fails unless a file has the licence of all that the program links.
func wantLicences(t *testing.T, program, file string) {
	t.Helper()
	info, err := buildinfo.ReadFile(program)
	harness.Check(t, err)
	wanted := []string{read(t, harness.Path(t, "ftsindex/analysis/simplified.LICENSE")), "==== Go: LICENSE", "Permission is hereby granted"}
	for _, dependency := range info.Deps {
		wanted = append(wanted, "==== "+dependency.Path+" "+dependency.Version+": ")
	}
	licences := read(t, file)
	for _, text := range wanted {
		if !strings.Contains(licences, text) {
			t.Errorf("%s lacks %q", file, text)
		}
	}
}

// only is the one file that matches a pattern.
func only(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %q: %v", pattern, paths, err)
	}
	return paths[0]
}
