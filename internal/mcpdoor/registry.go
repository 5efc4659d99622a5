package mcpdoor

import (
	"context"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/wait"
)

// endedPerGeneration is the least number of ended sessions remembered.
const endedPerGeneration = 100_000

// registry holds the sessions that are in memory. An idle one can be dropped
// at any time, because its id holds what is needed to make it again.
type registry struct {
	ctx    context.Context // ends when the door closes
	limits Limits
	all    *account

	mu       sync.Mutex
	live     map[string]*session
	accounts map[accountKey]*account // those that have a session
	// The hashed ids of ended sessions, against a request that was already on its
	// way. A full generation replaces the older.
	ended, endedEarlier map[[sha256.Size]byte]bool
}

func newRegistry(ctx context.Context, limits Limits) *registry {
	return &registry{
		ctx: ctx, limits: limits, all: newAccount(accountKey{level: ofAll}, nil, limits.Sessions, maxKept),
		live: map[string]*session{}, accounts: map[accountKey]*account{}, ended: map[[sha256.Size]byte]bool{},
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
	s.account = g.accountOf(s.owner)
	if err := g.makeRoom(s.account); err != nil {
		return nil, err
	}
	for in := s.account; in != nil; in = in.parent {
		in.sessions++
		g.accounts[in.accountKey] = in
	}
	s.ctx, s.stop = context.WithCancel(g.ctx)
	g.live[s.id], s.users = s, 1
	return s, nil
}

// accountOf finds or makes an owner's account, and its tenant's. A gateway
// without tenants has no others to leave room for.
func (g *registry) accountOf(owner identity.Owner) *account {
	find := func(key accountKey, parent *account, maxSessions int, maxKept int64) *account {
		if found := g.accounts[key]; found != nil {
			return found
		}
		return newAccount(key, parent, maxSessions, maxKept)
	}
	parent := g.all
	if owner.Tenant != "" {
		tenant := identity.Owner{Realm: owner.Realm, Tenant: owner.Tenant}
		parent = find(accountKey{ofTenant, tenant}, parent, g.limits.SessionsPerTenant, maxKeptPerTenant)
	}
	return find(accountKey{ofOwner, owner}, parent, g.limits.SessionsPerOwner, maxKeptPerOwner)
}

// makeRoom drops an idle session of the narrowest account that is full.
func (g *registry) makeRoom(in *account) error {
	for in.sessions < in.maxSessions {
		if in = in.parent; in == nil {
			return nil
		}
	}
	if idle := in.oldestIdle(); idle != nil {
		g.drop(idle)
		return nil
	}
	full := fault.New(fault.RateLimited, "the limit of %d MCP sessions in use at once is reached; close a stream or try again later", in.maxSessions)
	if full.RetryAfter = time.Second; in == g.all {
		full.Code = fault.Unavailable
	}
	return full
}

// use counts another user of the session.
func (g *registry) use(s *session) {
	s.unlistIdle()
	s.users++
}

func (g *registry) release(s *session) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.users--; s.users == 0 && g.live[s.id] == s {
		s.idleSince = time.Now()
		s.listIdle()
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
	s.unlistIdle()
	delete(g.live, s.id)
	for in := s.account; in != nil; in = in.parent {
		if in.sessions--; in.sessions == 0 {
			delete(g.accounts, in.accountKey)
		}
	}
	s.stop()
	go s.discard() // may wait for a write
}

// expireIdle drops the sessions that nothing uses, until the door closes.
func (g *registry) expireIdle() {
	for next := g.limits.IdleTime; wait.For(g.ctx, next) == nil; {
		next = g.dropExpired()
	}
}

// dropExpired returns the time until another session can expire.
func (g *registry) dropExpired() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	for oldest := g.all.oldestIdle(); oldest != nil; oldest = g.all.oldestIdle() {
		if left := g.limits.IdleTime - time.Since(oldest.idleSince); left > 0 {
			return left
		}
		g.drop(oldest)
	}
	return g.limits.IdleTime
}
