// Package memory reads a process's use of memory from Linux's /proc.
package memory

import (
	"fmt"
	"os"
	"strings"
)

// Use is in megabytes.
type Use struct {
	Resident float64
	// Private is the part of Resident that is no file's, such as the program's.
	Private float64
	// Peak is the most that has been resident.
	Peak float64
}

// Of is what a running process uses now.
func Of(pid int) Use {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // one that has ended uses none
	megabytes := func(name string) (kibibytes float64) {
		_, rest, _ := strings.Cut(string(status), name+":")
		_, _ = fmt.Sscan(rest, &kibibytes)
		return kibibytes * 1024 / 1e6
	}
	return Use{megabytes("VmRSS"), megabytes("RssAnon"), megabytes("VmHWM")}
}

// ResetPeak makes Peak count from now.
func ResetPeak(pid int) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)
}
