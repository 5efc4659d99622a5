//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

var faultRounds = flag.Int("rounds", 5, "how often the fault tests kill or reload the gateway")

// faultMetric reads one of the Go runtime's metrics.
func faultMetric(t *testing.T, g *harness.Gateway, name string) int {
	t.Helper()
	admin := harness.NewCaller(t, "http://127.0.0.1:"+strconv.Itoa(g.AdminPort)).With("Connection", "close")
	line := regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindStringSubmatch(string(admin.Get("/metrics").Body))
	if line == nil {
		t.Fatalf("there is no metric %s", name)
	}
	value, err := strconv.ParseFloat(line[1], 64)
	harness.Check(t, err)
	return int(value)
}

// faultCapMemory fails the test if, by its end, the gateway's heap and stacks
// have ever been this much larger than now. The runtime's figure never falls,
// and unlike resident memory it is the same under the race detector.
func faultCapMemory(t *testing.T, g *harness.Gateway, mebibytes int) {
	t.Helper()
	const reserved = "go_memstats_sys_bytes"
	before := faultMetric(t, g, reserved)
	t.Cleanup(func() {
		grown := (faultMetric(t, g, reserved) - before) >> 20
		if t.Logf("memory grew by %d MiB at its peak", grown); grown > mebibytes {
			t.Errorf("that is over the %d MiB allowed", mebibytes)
		}
	})
}

// faultUsage is what a process can leak.
type faultUsage struct{ Goroutines, Descriptors, Children int }

func faultUsageOf(t *testing.T, g *harness.Gateway) faultUsage {
	t.Helper()
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.PID()))
	harness.Check(t, err)
	usage := faultUsage{Goroutines: faultMetric(t, g, "go_goroutines"), Descriptors: len(descriptors)}
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", g.PID())) {
			usage.Children++
		}
	}
	return usage
}

// faultAwaitUsage waits until the gateway holds no more than it is allowed.
func faultAwaitUsage(t *testing.T, g *harness.Gateway, allowed faultUsage) {
	t.Helper()
	if g.Postgres != "" {
		allowed.Descriptors += 8 // one slow moment fills its pool of 16
	}
	var now faultUsage
	defer func() { t.Logf("allowed %+v, and now %+v", allowed, now) }()
	harness.Eventually(t, "the gateway to let go", func() bool {
		now = faultUsageOf(t, g)
		return now.Goroutines <= allowed.Goroutines && now.Descriptors <= allowed.Descriptors && now.Children <= allowed.Children
	})
}

// plus leaves room for so many pooled connections, and for those that the databases open when they first need them.
func (u faultUsage) plus(connections int) faultUsage {
	return faultUsage{u.Goroutines + 2*connections, u.Descriptors + connections + 8, u.Children}
}
