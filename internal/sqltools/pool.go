package sqltools

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// pool lends sessions, preferring one that is already set up for the call.
type pool struct {
	file     *file
	writable bool
	slots    chan struct{} // one per session in use

	mu     sync.Mutex // covers the rest
	idle   []*session // least recently used first
	closed bool
}

var errClosed = errors.New("the SQLite tools are closed")

// run calls work with a session, and again as long as the file is locked or
// its schema changes. The session's key may differ from the one asked for.
func (p *pool) run(ctx context.Context, key, tenant string, work func(*session) error) error {
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	// A statement that outlasts its time does not keep others waiting.
	release := sync.OnceFunc(func() { <-p.slots })
	defer release()
	defer context.AfterFunc(ctx, release)()
	for {
		s, err := p.take(key)
		if err == nil {
			err = s.run(ctx, tenant, work)
			p.give(s)
		}
		if !errors.Is(err, errStale) && resultCode(err) != sqlite.ResultBusy {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(time.Millisecond):
		}
	}
}

func (p *pool) take(key string) (*session, error) {
	s, err := p.takeIdle(key)
	if err != nil {
		return nil, err
	}
	if s != nil {
		// The file may have been replaced since the session opened it.
		if now, err := os.Stat(p.file.path); err == nil && os.SameFile(now, s.opened) {
			return s, nil
		}
		_ = s.close()
	}
	return openSession(p.file, p.writable)
}

// takeIdle returns nil if a new session should be opened.
func (p *pool) takeIdle(key string) (*session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	i := len(p.idle) - 1
	for i >= 0 && p.idle[i].key != key && p.idle[i].key != "" {
		i--
	}
	if i < 0 && len(p.idle)+len(p.slots) <= cap(p.slots) {
		return nil, nil
	}
	i = max(i, 0)
	s := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return s, nil
}

func (p *pool) give(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || s.spent || len(p.idle) == cap(p.slots) {
		_ = s.close()
		return
	}
	p.idle = append(p.idle, s)
}

func (p *pool) close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		err = errors.Join(err, s.close())
	}
	p.idle, p.closed = nil, true
	return err
}
