//go:build install

package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
)

// image is docker/Dockerfile, built without a container engine.
type image struct {
	out                     string // stands for the first stage's /out
	copies                  [][]string
	user, workdir           string
	env                     []string
	entrypoint, cmd, health []string
}

func buildImage(t *testing.T) *image {
	i := &image{out: t.TempDir()}
	for line := range strings.Lines(strings.ReplaceAll(read(t, harness.Path(t, "docker/Dockerfile")), "\\\n", "")) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		words := strings.Fields(rest)
		list := func() []string { return texts(harness.JSON(rest[strings.Index(rest, "["):])) }
		switch instruction {
		case "FROM":
			i.copies = nil
		case "RUN":
			script := strings.ReplaceAll(strings.Join(slices.DeleteFunc(words, isFlag), " "), "/out", i.out)
			output(t, command(harness.Path(t), []string{"RELEASE_FLAGS=" + driverTags}, "sh", "-c", script))
		case "COPY":
			i.copies = append(i.copies, words)
		case "ENV":
			i.env = append(i.env, words...)
		case "USER":
			i.user = rest
		case "WORKDIR":
			i.workdir = rest
		case "ENTRYPOINT":
			i.entrypoint = list()
		case "CMD":
			i.cmd = list()
		case "HEALTHCHECK":
			i.health = list()
		case "", "#", "VOLUME", "EXPOSE":
		default:
			t.Fatalf("the test cannot carry out %s", instruction)
		}
	}
	return i
}

func isFlag(word string) bool { return strings.HasPrefix(word, "--") }

func texts(list harness.JSON) (words []string) {
	for _, item := range list.Items() {
		words = append(words, item.Text())
	}
	return words
}

// container is a sandbox with the image's files, user and variables.
type container struct {
	*sandbox
	*image
}

// newContainer is empty until it is started, so that others can first learn its address.
func (i *image) newContainer(t *testing.T) container {
	s := newSandbox(t, "/etc/", "/usr/bin", "/data", "/tmp")
	s.user, s.home, s.env = i.user, i.workdir, slices.Clone(i.env)
	// What listens on all of a container's interfaces takes only loopback here.
	s.moves = append(s.moves, "http://:8080 {", fmt.Sprintf("http://:%d {\n\tbind 127.0.0.1", s.port), "0.0.0.0", "127.0.0.1")
	return container{s, i}
}

func (c container) copy(words []string) {
	paths := slices.DeleteFunc(slices.Clone(words), isFlag)
	target := paths[len(paths)-1]
	for _, source := range paths[:len(paths)-1] {
		if !slices.Contains(words, "--from=build") {
			c.write(target+filepath.Base(source), read(c.t, harness.Path(c.t, source)))
			continue
		}
		harness.Check(c.t, os.MkdirAll(filepath.Dir(c.root+target), 0o755))
		run(c.t, "sh", "-c", `cp -Rl $0 "$1"`, strings.Replace(source, "/out", c.out, 1), c.root+target)
	}
	if slices.Contains(words, "--chown="+c.image.user) {
		c.give(target)
	}
}

// start runs the image with these arguments or its own, and files mounted by path, until it is healthy.
func (c container) start(args []string, mounts map[string]string) *process.Process {
	c.t.Helper()
	for _, words := range c.copies {
		c.copy(words)
	}
	c.give("/tmp")
	for path, content := range mounts {
		c.write(path, content)
	}
	if args == nil {
		args = c.cmd
	}
	server := c.sandbox.start(slices.Concat(c.entrypoint, args)...)
	harness.Eventually(c.t, "the health check", func() bool { return c.command(c.health...).Run() == nil })
	return server
}

// key makes a tenant's key, as `docker exec` would.
func (c container) key(tenant string) string {
	return c.run(slices.Concat(c.entrypoint, keyFor(tenant))...)
}
