package mcpdoor

import (
	"sync/atomic"

	"github.com/ctxgate/ctxgate/internal/identity"
)

// The bytes that may be kept for clients to fetch later: replay and the
// results of finished tasks.
const (
	maxKept          = 256 << 20
	maxKeptPerTenant = 128 << 20
	maxKeptPerOwner  = 64 << 20
	keptOverhead     = 512 // charged for each item
)

// The levels at which a session is counted.
const (
	ofOwner = iota
	ofTenant
	ofAll
	levels
)

type accountKey struct {
	level int
	identity.Owner
}

// account is what an owner, a tenant or everyone has in memory.
type account struct {
	accountKey
	parent      *account // that it is part of, if any
	maxSessions int
	maxKept     int64
	kept        atomic.Int64

	// Guarded by the registry.
	sessions int
	idle     place // the head of their queue, which has the oldest first
}

func newAccount(key accountKey, parent *account, maxSessions int, maxKept int64) *account {
	a := &account{accountKey: key, parent: parent, maxSessions: maxSessions, maxKept: maxKept}
	a.idle.previous, a.idle.next = &a.idle, &a.idle
	return a
}

// reserve claims room for an item. One that the client has probably received
// is not urgent, and leaves three quarters of the room to those that are.
func (a *account) reserve(size int, urgent bool) bool {
	fits := true
	for in := a; in != nil; in = in.parent {
		kept := in.kept.Add(int64(size + keptOverhead))
		fits = fits && kept <= in.maxKept && (urgent || kept <= in.maxKept/4)
	}
	if !fits {
		a.refund(size)
	}
	return fits
}

func (a *account) refund(size int) {
	for in := a; in != nil; in = in.parent {
		in.kept.Add(-int64(size + keptOverhead))
	}
}

// place is a link in a ring of idle sessions. Unlike an element of
// container/list, it costs no allocation each time that a request ends.
type place struct {
	previous, next *place
	session        *session
}

// oldestIdle is nil if all of the account's sessions are in use.
func (a *account) oldestIdle() *session { return a.idle.next.session }

func (s *session) listIdle() {
	for in := s.account; in != nil; in = in.parent {
		own := &s.places[in.level]
		*own = place{in.idle.previous, &in.idle, s}
		own.previous.next, own.next.previous = own, own
	}
}

func (s *session) unlistIdle() {
	for level, own := range s.places {
		if own.session != nil {
			own.previous.next, own.next.previous = own.next, own.previous
			s.places[level] = place{}
		}
	}
}
