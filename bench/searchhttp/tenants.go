package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/corpus"
	"github.com/ctxgate/ctxgate/bench/internal/memory"
	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

const maxDescriptors = 1024

// benchTenants fails if any tenant does not find its own document under the limit.
func benchTenants(text *corpus.Text) error {
	g, err := prepare("", searchSkill)
	if err != nil {
		return err
	}
	defer g.Close()
	if err := g.Start(); err != nil {
		return err
	}
	if output, err := exec.Command("prlimit", "--pid", strconv.Itoa(g.PID()), "--nofile="+strconv.Itoa(maxDescriptors)).CombinedOutput(); err != nil {
		return fmt.Errorf("prlimit: %w: %s", err, output)
	}
	uploads := make([]string, *tenants)
	for i := range uploads {
		uploads[i] = string(rawjson.From([]ftsindex.Document{{ID: fmt.Sprint("of-", i), Text: "invoice"}, text.Document(1), text.Document(2)}).Bytes())
	}
	for _, step := range []struct {
		name string
		send func(c *client, i int) error
	}{
		{"writing to", func(c *client, i int) error {
			return c.post("collections/docs/documents", strconv.Itoa(i), uploads[i], `"ok"`)
		}},
		{"searching", func(c *client, i int) error {
			return c.post("tools/find", strconv.Itoa(i), `{"query":"invoice"}`, fmt.Sprintf(`"of-%d"`, i))
		}},
	} {
		start := time.Now()
		if _, err := g.parallel(func(i int) bool { return i < *tenants }, step.send); err != nil {
			return err
		}
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.PID()))
		if err != nil {
			return err
		}
		fmt.Printf("%s %d tenants: %.1f s; %d of %d descriptors open, %.0f MB resident\n",
			step.name, *tenants, time.Since(start).Seconds(), len(open), maxDescriptors, memory.Of(g.PID()).Resident)
	}
	return nil
}
