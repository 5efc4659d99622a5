package mcpdoor

import (
	"container/list"
	"context"
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
)

// endedPerGeneration is the least number of ended sessions remembered.
const endedPerGeneration = 100_000

// registry holds the sessions that are in memory. An idle one can be dropped
// at any time, because its id holds what is needed to make it again.
type registry struct {
	ctx    context.Context // ends when the door closes
	limits Limits
	kept   atomic.Int64

	mu       sync.Mutex
	live     map[string]*session
	accounts map[identity.Owner]*account
	idle     list.List // of *session, oldest first
	// The hashed ids of ended sessions, against a request that was already on its
	// way. A full generation replaces the older.
	ended, endedEarlier map[[sha256.Size]byte]bool
}

func newRegistry(ctx context.Context, limits Limits) *registry {
	return &registry{
		ctx: ctx, limits: limits,
		live: map[string]*session{}, accounts: map[identity.Owner]*account{}, ended: map[[sha256.Size]byte]bool{},
	}
}

func sessionNotFound() *fault.Error {
	return fault.New(fault.NotFound, "the MCP session is unknown or has ended; send initialize to start another")
}

// find returns the credential's session of that id, if it is in memory. The
// caller must release it.
func (g *registry) find(id string, credential *identity.Credential) *session {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.live[id]
	if s == nil || s.owner.Realm != credential.Realm || s.owner.Subject != credential.Subject {
		return nil
	}
	g.use(s)
	return s
}

// admit puts a session in memory, or returns the one that is already there
// under its id. The caller must release it.
func (g *registry) admit(s *session) (*session, error) {
	hash := sha256.Sum256([]byte(s.id))
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended[hash] || g.endedEarlier[hash] {
		return nil, sessionNotFound()
	}
	if first := g.live[s.id]; first != nil {
		g.use(first)
		return first, nil
	}
	if err := g.makeRoom(s.owner); err != nil {
		return nil, err
	}
	if s.account = g.accounts[s.owner]; s.account == nil {
		s.account = &account{keptByAll: &g.kept}
		g.accounts[s.owner] = s.account
	}
	s.ctx, s.stop = context.WithCancel(g.ctx)
	s.account.sessions++
	g.live[s.id], s.users = s, 1
	return s, nil
}

func (g *registry) makeRoom(owner identity.Owner) error {
	idle, limit, code := &g.idle, g.limits.Sessions, fault.Unavailable
	if own := g.accounts[owner]; own != nil && own.sessions >= g.limits.SessionsPerOwner {
		idle, limit, code = &own.idle, g.limits.SessionsPerOwner, fault.RateLimited
	} else if len(g.live) < limit {
		return nil
	}
	if idle.Len() == 0 {
		full := fault.New(code, "the limit of %d MCP sessions in use at once is reached; close a stream or try again later", limit)
		full.RetryAfter = time.Second
		return full
	}
	g.drop(idle.Front().Value.(*session))
	return nil
}

// use counts another user of the session.
func (g *registry) use(s *session) {
	g.unlistIdle(s)
	s.users++
}

func (g *registry) release(s *session) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.users--; s.users == 0 && g.live[s.id] == s {
		s.idleSince, s.amongAll, s.amongOwn = time.Now(), g.idle.PushBack(s), s.account.idle.PushBack(s)
	}
}

func (g *registry) unlistIdle(s *session) {
	if s.amongAll != nil {
		g.idle.Remove(s.amongAll)
		s.account.idle.Remove(s.amongOwn)
		s.amongAll, s.amongOwn = nil, nil
	}
}

// end drops a session and refuses its id from then on.
func (g *registry) end(s *session) {
	hash := sha256.Sum256([]byte(s.id))
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.ended) >= endedPerGeneration {
		g.ended, g.endedEarlier = map[[sha256.Size]byte]bool{}, g.ended
	}
	g.ended[hash] = true
	if g.live[s.id] == s {
		g.drop(s)
	}
}

func (g *registry) drop(s *session) {
	g.unlistIdle(s)
	delete(g.live, s.id)
	if s.account.sessions--; s.account.sessions == 0 {
		delete(g.accounts, s.owner)
	}
	s.stop()
	go s.discard() // may wait for a write
}

// expireIdle drops the sessions that nothing uses, until the door closes.
func (g *registry) expireIdle() {
	for wait := g.limits.IdleTime; pause(g.ctx, wait) == nil; {
		wait = g.dropExpired()
	}
}

// dropExpired returns the time until another session can expire.
func (g *registry) dropExpired() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.idle.Len() > 0 {
		oldest := g.idle.Front().Value.(*session)
		if left := g.limits.IdleTime - time.Since(oldest.idleSince); left > 0 {
			return left
		}
		g.drop(oldest)
	}
	return g.limits.IdleTime
}
