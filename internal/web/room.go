package web

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ctxgate/ctxgate/internal/fault"
)

// A large body is in memory until its request ends, so large bodies take turns.
const (
	smallBody     = 64 << 10
	roomPerCaller = 64 << 20
	roomPerTenant = 128 << 20
	roomInAll     = 256 << 20
	roomWait      = 30 * time.Second
	// A body that has room must use it: after the grace, at this many bytes a second.
	leastRate = 32 << 10
	rateGrace = time.Minute
)

// The rooms are the process's, as memory is. A forwarded body keeps its place at
// the sender too, so with one room two replicas could each wait for the other's.
var Direct, Forwarded Room

// Room is memory for large bodies.
type Room struct {
	sizes  sizes      // or zero for those of requests
	mu     sync.Mutex // covers shares, and their claims
	shares map[scope]*share
}

type sizes struct{ perCaller, perTenant, inAll int64 }

// Caller is who sends a body, or gets one from an upstream. The tenant may be empty.
type Caller struct{ Realm, Tenant, Subject, Upstream string }

// scope names a share: a caller's, a tenant's or everyone's.
type scope struct {
	Caller
	size  int64
	whose string     // for the refusal
	code  fault.Code // of the refusal
}

// scopes has the narrowest first, so that a caller's queue is in nobody else's way.
func (r *Room) scopes(c Caller) []scope {
	size := cmp.Or(r.sizes, sizes{roomPerCaller, roomPerTenant, roomInAll})
	scopes := []scope{{c, size.perCaller, "your", fault.RateLimited}}
	if c.Tenant != "" {
		scopes = append(scopes, scope{Caller{Realm: c.Realm, Tenant: c.Tenant, Upstream: c.Upstream}, size.perTenant, "your tenant's", fault.RateLimited})
	}
	return append(scopes, scope{Caller{Upstream: c.Upstream}, size.inAll, "all callers'", fault.Unavailable})
}

type share struct {
	*semaphore.Weighted
	scope  scope
	claims int
}

// join finds or makes a share, which stays until all have left it.
func (r *Room) join(s scope) *share {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shares == nil {
		r.shares = map[scope]*share{}
	}
	if r.shares[s] == nil {
		r.shares[s] = &share{Weighted: semaphore.NewWeighted(s.size), scope: s}
	}
	r.shares[s].claims++
	return r.shares[s]
}

func (r *Room) leave(s *share) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.claims--; s.claims == 0 {
		delete(r.shares, s.scope)
	}
}

// Claim is one request's place in a room. A nil one holds nothing.
type Claim struct {
	io.ReadCloser
	room     *Room
	caller   Caller
	shares   []*share
	held     int64 // of each
	deadline time.Time
	users    atomic.Int32
}

// NeedsRoom reports whether a request's body may be large.
func NeedsRoom(r *http.Request) bool { return r.ContentLength < 0 || r.ContentLength > smallBody }

// Claim has ReadBody wait for room before it reads a large body. Release must
// follow the request's end.
func (r *Room) Claim(request *http.Request, caller Caller) *Claim {
	claim := r.newClaim(caller)
	claim.ReadCloser, request.Body = request.Body, claim
	return claim
}

func (r *Room) newClaim(caller Caller) *Claim {
	claim := &Claim{room: r, caller: caller}
	claim.users.Store(1)
	return claim
}

// KeepRoom is for work that outlives its request, and needs a Release of its own.
func KeepRoom(r *http.Request) *Claim {
	claim, _ := r.Body.(*Claim)
	if claim != nil {
		claim.users.Add(1)
	}
	return claim
}

// read takes room for the whole body before it reads on, so that no two bodies
// can each wait for the other's. One of unknown length may be of the largest.
func (c *Claim) read(ctx context.Context, declared, limit int64) ([]byte, error) {
	if declared > limit {
		return nil, ErrTooLarge
	}
	body, size := io.Reader(c), declared
	if declared < 0 {
		head, err := io.ReadAll(io.LimitReader(c, smallBody+1))
		if err != nil || len(head) <= smallBody && int64(len(head)) <= limit {
			return head, err
		}
		body, size = io.MultiReader(bytes.NewReader(head), c), limit
	}
	ctx, cancel := context.WithTimeout(ctx, roomWait)
	defer cancel()
	if err := c.take(ctx, size); err != nil {
		return nil, err
	}
	c.deadline = time.Now().Add(rateGrace)
	data, err := ReadAtMost(body, declared, limit)
	c.shrink(len(data))
	return data, err
}

func (c *Claim) Read(into []byte) (int, error) {
	n, err := c.ReadCloser.Read(into)
	if !c.deadline.IsZero() {
		if c.deadline = c.deadline.Add(time.Duration(n) * time.Second / leastRate); err == nil && time.Now().After(c.deadline) {
			return 0, fault.New(fault.InvalidRequest, "the request body came more slowly than the limit of %d bytes a second", leastRate)
		}
	}
	return n, err
}

// take gives a body that is larger than its caller's share all of that.
func (c *Claim) take(ctx context.Context, size int64) error {
	scopes := c.room.scopes(c.caller)
	size = min(size, scopes[0].size)
	c.held = size
	for _, scope := range scopes {
		share := c.room.join(scope)
		if share.Acquire(ctx, size) != nil {
			c.room.leave(share)
			c.giveBack(size)
			return scope.full()
		}
		c.shares = append(c.shares, share)
	}
	return nil
}

func (s scope) full() error {
	full := fault.New(s.code, "%s large requests under way are at the limit of %d bytes together; send this one when some have ended", s.whose, s.size)
	full.RetryAfter = time.Second
	return full
}

func (c *Claim) shrink(to int) { c.giveBack(max(0, c.held-int64(to))) }

func (c *Claim) giveBack(size int64) {
	c.held -= size
	for _, share := range c.shares {
		share.Release(size)
	}
}

// Release gives the room back, unless the claim has another user.
func (c *Claim) Release() {
	if c == nil || c.users.Add(-1) > 0 {
		return
	}
	c.giveBack(c.held)
	for _, share := range c.shares {
		c.room.leave(share)
	}
}
