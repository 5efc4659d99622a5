package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/memory"
	"github.com/ctxgate/ctxgate/internal/mcp"
)

// soak keeps a gateway at full load, and fails if a call does or if the ledger lacks one.
func (w workload) soak(length time.Duration) error {
	service := startMock(w)
	defer service.Close()
	gateway, err := w.startGateway(service.URL, "")
	if err != nil {
		return err
	}
	defer gateway.Close()
	const parts = 10
	for part := range parts {
		taken, err := gateway.measure(length / parts)
		if err != nil {
			return err
		}
		fmt.Printf("after %8v %7.0f calls/s %5.0f µs a call %5.1f MB private\n", length/parts*time.Duration(part+1), taken.perSecond(), taken.microseconds(), memory.Of(gateway.PID()).Private)
	}
	recorded, err := gateway.recordedCalls()
	if fmt.Printf("%d calls, none failed; %d in the ledger\n", gateway.sent.Load(), recorded); err == nil && recorded != gateway.sent.Load() {
		return errors.New("the ledger does not hold each call once")
	}
	return err
}

func (s *side) recordedCalls() (count int64, err error) {
	export := s.Command("ledger", "export")
	records, err := export.StdoutPipe()
	if err = errors.Join(err, export.Start()); err != nil {
		return 0, err
	}
	for lines := bufio.NewScanner(records); lines.Scan(); {
		if bytes.Contains(lines.Bytes(), []byte(mcp.CallTool)) {
			count++
		}
	}
	return count, export.Wait()
}
