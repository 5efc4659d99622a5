package mcpclient

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream/mcpclient/frame"
)

const (
	// headerWait is for servers that hold back a stream's headers until its
	// first event.
	headerWait = 500 * time.Millisecond
	// reopenPause spares calls an attempt each at a stream that keeps failing.
	reopenPause = 5 * time.Second
)

// standalone is one attempt at a legacy session's GET stream.
type standalone struct {
	began  time.Time
	opened chan struct{} // closed when there is no more point in waiting for it
	lost   chan struct{} // never closed if the server offers no such stream
	err    error         // set before lost is closed
}

func (l *streamable) watch(ctx context.Context, needed bool) (<-chan struct{}, error) {
	if !needed && l.id.Load() == nil {
		return nil, nil // without a session, nothing on it could be for this call
	}
	stream := l.current(needed)
	if err := await(ctx, stream.opened); err != nil {
		return nil, err
	}
	if needed && stream.isLost() {
		return nil, stream.err
	}
	return stream.lost, nil
}

func (l *streamable) current(needed bool) *standalone {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.standalone; old == nil || old.isLost() && (needed || time.Since(old.began) > reopenPause) {
		l.standalone = &standalone{began: time.Now(), opened: make(chan struct{}), lost: make(chan struct{})}
		go l.follow(l.standalone)
	}
	return l.standalone
}

func (s *standalone) isLost() bool { return isClosed(s.lost) }

// follow reads the stream for as long as it can be resumed without a gap.
func (l *streamable) follow(stream *standalone) {
	s := l.session
	opened := sync.OnceFunc(func() { close(stream.opened) })
	defer opened()
	defer time.AfterFunc(headerWait, opened).Stop()
	response, err := l.get(s.ctx, s.bound.Load(), "") //nolint:bodyclose // readEvents does
	if rejected, ok := errors.AsType[*rejection](err); ok && !rejected.passing() {
		// Either there is no such stream or the session is gone.
		if err = s.ping(); err == nil {
			return
		}
	}
	for position := (frame.Position{}); err == nil; {
		opened()
		err = l.readEvents(s.ctx, response, &position, nil, nil)
		if position.LastID == "" || errors.Is(err, frame.ErrTooLarge) {
			err = s.client.readFailure(err)
		} else {
			response, err = l.resume(s.ctx, s.bound.Load(), position) //nolint:bodyclose // readEvents does
		}
	}
	stream.err = err
	close(stream.lost)
}

func (s *session) ping() error {
	ctx, cancel := context.WithTimeout(s.ctx, backgroundTimeout)
	defer cancel()
	if _, err := s.ask(ctx, s.bound.Load(), mcp.Ping, rawjson.Object()); !declined(err) {
		return err
	}
	return nil
}
