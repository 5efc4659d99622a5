package web

import (
	"context"
	"net/http"
	"sync"
)

// A large answer is in memory until its caller has taken it, so those take turns
// too. Each upstream has this room, so that one which stalls holds up no other.
const (
	smallAnswer      = 512 << 10
	answersPerCaller = 256 << 20
	answersPerTenant = 512 << 20
	answersInAll     = 1 << 30
)

var answers = Room{sizes: sizes{answersPerCaller, answersPerTenant, answersInAll}}

// unserved holds the Served of each request that keeps an answer. Such a request
// takes no more room, since it could wait for its own.
var unserved sync.Map

// Recipient is whom an upstream's answer is for.
type Recipient struct {
	Caller
	// Served is closed once the answer has been passed on.
	Served <-chan struct{}
}

func (r *Recipient) takesTurns() bool {
	if r == nil || r.Served == nil {
		return false
	}
	_, keeps := unserved.Load(r.Served)
	return !keeps
}

// Meter reads the messages of a response. Within a large one it waits until the
// recipient has room for all that it may come to, or until its context ends.
type Meter struct {
	ctx       context.Context
	response  *http.Response
	recipient *Recipient
	most      int64
	read      int64 // of this message
	claim     *Claim
}

// NewMeter is for messages of at most limit bytes. With no recipient it never waits.
// Keep must follow the last read.
func NewMeter(ctx context.Context, response *http.Response, recipient *Recipient, limit int64) Meter {
	if response.ContentLength >= 0 {
		limit = min(limit, response.ContentLength)
	}
	return Meter{ctx: ctx, response: response, recipient: recipient, most: limit}
}

func (m *Meter) Read(into []byte) (int, error) {
	if max(m.read, m.response.ContentLength) > smallAnswer && m.claim == nil && m.recipient.takesTurns() {
		if m.claim = answers.newClaim(m.recipient.Caller); m.claim.take(m.ctx, m.most) != nil {
			return 0, context.Cause(m.ctx)
		}
	}
	n, err := m.response.Body.Read(into)
	m.read += int64(n)
	return n, err
}

// Keep ends a message, of which so many bytes stay in memory until the recipient is served.
func (m *Meter) Keep(size int) {
	claim := m.claim
	m.claim, m.read = nil, 0
	if size == 0 {
		claim.Release()
	} else if claim != nil {
		claim.shrink(size)
		served := m.recipient.Served
		unserved.Store(served, nil)
		go func() {
			<-served
			unserved.Delete(served)
			claim.Release()
		}()
	}
}
