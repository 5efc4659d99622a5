package web

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ctxgate/ctxgate/internal/fault"
)

// A large body is in memory until its request ends, so large bodies take turns.
const (
	smallBody     = 64 << 10
	roomPerCaller = 64 << 20
	roomInAll     = 256 << 20
	roomWait      = 30 * time.Second
	// A body that has room must use it: after the grace, at this many bytes a second.
	leastRate = 32 << 10
	rateGrace = time.Minute
)

type caller struct{ realm, subject string }

// share is a caller's part of the room.
type share struct {
	*semaphore.Weighted
	claims int
}

// room is the process's, as memory is.
var room = struct {
	all    *semaphore.Weighted
	mu     sync.Mutex
	shares map[caller]*share
}{all: semaphore.NewWeighted(roomInAll), shares: map[caller]*share{}}

// Claim is one request's place in the room. A nil one holds nothing.
type Claim struct {
	io.ReadCloser
	caller   caller
	share    *share
	held     int64
	deadline time.Time
}

// ClaimRoom has ReadBody wait for room before it reads a large body, and returns
// nil for a body that is known to be small. Release must follow the request's end.
func ClaimRoom(r *http.Request, realm, subject string) *Claim {
	if 0 <= r.ContentLength && r.ContentLength <= smallBody {
		return nil
	}
	claim := &Claim{ReadCloser: r.Body, caller: caller{realm, subject}}
	r.Body = claim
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
	if err := c.take(ctx, min(size, roomPerCaller)); err != nil {
		return nil, err
	}
	c.deadline = time.Now().Add(rateGrace)
	data, err := ReadAtMost(body, declared, limit)
	c.giveBack(max(0, c.held-int64(len(data))))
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

func (c *Claim) take(ctx context.Context, size int64) error {
	room.mu.Lock()
	if c.share = room.shares[c.caller]; c.share == nil {
		c.share = &share{Weighted: semaphore.NewWeighted(roomPerCaller)}
		room.shares[c.caller] = c.share
	}
	c.share.claims++
	room.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, roomWait)
	defer cancel()
	if c.share.Acquire(ctx, size) != nil {
		return noRoom(fault.RateLimited, "your", roomPerCaller)
	} else if room.all.Acquire(ctx, size) != nil {
		c.share.Release(size)
		return noRoom(fault.Unavailable, "all callers'", roomInAll)
	}
	c.held = size
	return nil
}

func noRoom(code fault.Code, whose string, limit int) error {
	full := fault.New(code, "%s large requests under way are at the limit of %d bytes together; send this one when some have ended", whose, limit)
	full.RetryAfter = time.Second
	return full
}

func (c *Claim) giveBack(size int64) {
	c.held -= size
	c.share.Release(size)
	room.all.Release(size)
}

// Release gives the room back.
func (c *Claim) Release() {
	if c == nil || c.share == nil {
		return
	}
	c.giveBack(c.held)
	room.mu.Lock()
	defer room.mu.Unlock()
	if c.share.claims--; c.share.claims == 0 {
		delete(room.shares, c.caller)
	}
}
