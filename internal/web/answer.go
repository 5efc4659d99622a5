package web

import (
	"context"
	"net/http"
)

// A large answer is in memory until its caller has taken it, so those take turns too.
const (
	smallAnswer      = 512 << 10
	answersPerCaller = 256 << 20
	answersPerTenant = 512 << 20
	answersInAll     = 1 << 30
)

var answers = Room{sizes: sizes{answersPerCaller, answersPerTenant, answersInAll}}

// Recipient is whom an upstream's answer is for.
type Recipient struct {
	Caller
	// Served ends once the answer has been passed on.
	Served context.Context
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
	if large := max(m.read, m.response.ContentLength) > smallAnswer; large && m.claim == nil && m.recipient != nil {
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
		context.AfterFunc(m.recipient.Served, claim.Release)
	}
}
