// Package cputime reads a process's processor time from Linux's /proc.
package cputime

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Of is the time for which the process's living threads have run.
func Of(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var running time.Duration
		statistics, _ := os.ReadFile(thread) // a thread may have ended
		_, _ = fmt.Sscan(string(statistics), &running)
		total += running
	}
	return total
}

// AwaitQuiet waits until the process has finished its background work.
func AwaitQuiet(pid int) {
	const span = 500 * time.Millisecond
	for before := -span; Of(pid)-before > span/50; time.Sleep(span) {
		before = Of(pid)
	}
}
