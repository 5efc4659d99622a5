package mcpclient

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// maxOwnerSessions keeps one owner from filling the pool.
const maxOwnerSessions = 64

var errUnused = errors.New("the session is no longer in use")

// sessionKey holds all that is fixed when a session opens. The zero key is the
// gateway's own session, or the one that all owners share.
type sessionKey struct {
	owner, capabilities, header, query string
}

func (c *Client) keyOf(request *upstream.Request) (key sessionKey) {
	if !c.settings.Shared {
		key.owner = request.Owner
	}
	if c.kind.local {
		return key
	}
	if key.owner != "" {
		key.capabilities = string(request.Client.Capabilities)
	}
	var bound []string
	for name, values := range request.Header {
		bound = append(bound, name+":"+strings.Join(values, "\r"))
	}
	slices.Sort(bound)
	key.header, key.query = strings.Join(bound, "\n"), request.Query.Encode()
	return key
}

// pool holds a client's sessions, capped and ended when idle.
type pool struct {
	client *Client

	mu       sync.Mutex              // also covers each session's usage
	sessions map[sessionKey]*session // one that has ended stays until it is replaced or idle
	owned    map[string][]*session   // the same, by owner
	alive    map[*session]struct{}   // those not yet closed, retired ones included
	closed   bool
}

// usage is the pool's record of a session.
type usage struct {
	users    int
	lastUsed time.Time
	idle     *time.Timer
}

// acquire returns the request's session, open. The caller must release it.
func (p *pool) acquire(ctx context.Context, request *upstream.Request) (*session, error) {
	s, err := p.find(request)
	if err != nil {
		return nil, err
	}
	if err = await(ctx, s.ready); err == nil {
		err = s.openErr
	}
	if err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

func (p *pool) find(request *upstream.Request) (*session, error) {
	key := p.client.keyOf(request)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, p.client.errClosed()
	}
	s := p.sessions[key]
	if s == nil || s.ctx.Err() != nil {
		var err error
		if s, err = p.replace(s, key, request); err != nil {
			return nil, err
		}
	}
	s.users++
	s.renew(request.Credential)
	return s, nil
}

// replace starts a session in the place of one that has ended or is evicted.
func (p *pool) replace(previous *session, key sessionKey, request *upstream.Request) (*session, error) {
	var restart backoff
	var err error
	if previous == nil {
		previous, err = p.makeRoom(key)
	} else if p.client.kind.local {
		restart, err = previous.nextStart()
	}
	if err != nil {
		return nil, err
	} else if previous != nil {
		p.remove(previous)
	}
	s := newSession(p.client, key, request)
	s.backoff, s.idle = restart, time.AfterFunc(p.client.settings.IdleTimeout, func() { p.expire(s) })
	p.sessions[key], p.owned[key.owner], p.alive[s] = s, append(p.owned[key.owner], s), struct{}{}
	go func() {
		s.run(previous)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.alive, s)
	}()
	return s, nil
}

// makeRoom names the session that must go, if any. The zero key is not
// counted, so that the gateway's listening never keeps a caller out.
func (p *pool) makeRoom(key sessionKey) (*session, error) {
	if key == (sessionKey{}) {
		return nil, nil
	}
	count, limit, candidates := len(p.sessions), p.client.settings.MaxConnections, maps.Values(p.sessions)
	if p.sessions[sessionKey{}] != nil {
		count--
	}
	if own := p.owned[key.owner]; key.owner != "" && len(own) >= maxOwnerSessions {
		count, limit, candidates = len(own), maxOwnerSessions, slices.Values(own)
	}
	if count < limit {
		return nil, nil
	} else if idle := longIdle(candidates); idle != nil {
		return idle, nil
	}
	busy := fault.New(fault.Unavailable, "upstream %s has all of its %d connections in use; try again shortly", p.client.options.Name, limit)
	busy.RetryAfter = time.Second
	return nil, busy
}

// evictionSample is how many idle sessions are compared to pick one to end.
const evictionSample = 64

// longIdle is the longest idle of a sample of the sessions, or nil if all are in use.
func longIdle(sessions iter.Seq[*session]) (longest *session) {
	seen := 0
	for s := range sessions {
		if s.users > 0 || s.key == (sessionKey{}) {
			continue
		}
		if longest == nil || s.lastUsed.Before(longest.lastUsed) {
			longest = s
		}
		if seen++; seen == evictionSample {
			break
		}
	}
	return longest
}

// retain keeps an acquired session open until one more release.
func (s *session) retain() {
	s.client.pool.mu.Lock()
	defer s.client.pool.mu.Unlock()
	s.users++
}

func (s *session) release() {
	if s == s.client.stateless {
		return
	}
	p := &s.client.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users, s.lastUsed = s.users-1, time.Now()
	// A stalled handshake must not hold up the next caller, but a process
	// that is slow to start is given its time.
	if s.users == 0 && (p.sessions[s.key] != s || !s.opened() && !s.client.kind.local) {
		p.remove(s)
	}
}

// retire lets a session's calls finish, and gives it no new ones.
func (p *pool) retire(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(s)
}

func (p *pool) remove(s *session) {
	if p.sessions[s.key] == s {
		delete(p.sessions, s.key)
		owner := s.key.owner
		if p.owned[owner] = slices.DeleteFunc(p.owned[owner], func(other *session) bool { return other == s }); len(p.owned[owner]) == 0 {
			delete(p.owned, owner)
		}
	}
	s.idle.Stop()
	if s.users == 0 {
		s.end(errUnused)
	}
}

func (p *pool) expire(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	left := p.client.settings.IdleTimeout
	if s.users == 0 {
		left -= time.Since(s.lastUsed)
	}
	if left > 0 && p.sessions[s.key] == s {
		s.idle.Reset(left)
	} else {
		p.remove(s)
	}
}

// close first lets refusals and cancellations go out, without which a server
// would go on waiting for the client.
func (p *pool) close(cause error) {
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeTime)
	defer cancel()
	p.mu.Lock()
	again, closing := p.closed, slices.Collect(maps.Keys(p.alive))
	p.closed = true
	p.mu.Unlock()
	for _, s := range closing {
		if !again {
			s.quiesce(ctx)
		}
		s.end(cause)
	}
	p.mu.Lock()
	for _, s := range p.sessions {
		p.remove(s)
	}
	p.mu.Unlock()
	for _, s := range closing {
		<-s.closed
	}
}
