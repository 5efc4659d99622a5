package app

import (
	"context"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
)

const (
	// readyFor is how long one answer of the store serves every probe.
	readyFor     = 250 * time.Millisecond
	readyTimeout = 2 * time.Second
)

// readiness is the store's latest answer.
type readiness struct {
	mu    sync.Mutex // held while asking
	until time.Time
	err   error
}

// ready says why the gateway should be sent no requests, if there is a reason.
func (a *App) ready() error {
	if a.host.Exiting() {
		return fault.New(fault.Unavailable, "the gateway is shutting down")
	}
	last := &a.readiness
	last.mu.Lock()
	defer last.mu.Unlock()
	if time.Now().Before(last.until) {
		return last.err
	}
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	err := a.State.DB.Read(ctx).QueryRow(`SELECT count(*) FROM secrets`).Scan(new(int))
	if err != nil && last.err == nil {
		a.host.Log.Warn("not ready: the store does not answer", "error", err.Error())
	}
	if last.until, last.err = time.Now().Add(readyFor), nil; err != nil {
		last.err = fault.New(fault.Unavailable, "the store does not answer; the log has the cause")
	}
	return last.err
}
