package mcpclient

import (
	"context"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
)

const (
	firstDelay = 100 * time.Millisecond
	maxDelay   = 30 * time.Second
	maxWait    = time.Second      // a caller is refused rather than kept waiting longer
	steadyLife = 10 * time.Second // a process that served this long was not crashing in a loop
)

// backoff spaces the starts of a process that keeps exiting.
type backoff struct {
	startAt time.Time
	delay   time.Duration // between this process's exit and the next start
}

// nextStart plans the process that follows this one, which has ended.
func (s *session) nextStart() (backoff, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.openedAt.IsZero() && s.endedAt.Sub(s.openedAt) >= steadyLife {
		return backoff{delay: firstDelay}, nil
	}
	next := backoff{s.endedAt.Add(s.backoff.delay), min(max(2*s.backoff.delay, firstDelay), maxDelay)}
	if wait := time.Until(next.startAt); wait > maxWait {
		down := fault.New(fault.Unavailable, "upstream %s keeps exiting and will be started again in %s; the log has its output", s.client.options.Name, wait.Round(time.Second))
		down.RetryAfter = wait
		return backoff{}, down.Because(context.Cause(s.ctx))
	}
	return next, nil
}
