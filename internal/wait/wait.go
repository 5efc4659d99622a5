// Package wait lets time pass in ways that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For waits for the duration. If ctx ends first, it returns the cause.
func For(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Every does the work at the end of each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, work func()) {
	for ticks := time.Tick(interval); ; work() {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
