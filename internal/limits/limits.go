// Package limits bounds the rate and concurrency of calls per tenant, subject
// and skill, and the rate of requests without a login per address.
//
// Each process counts for itself. With a [Bank], what it admits is also counted
// across replicas.
package limits

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/wait"
)

// Limiter applies one configuration's limits. It is safe for concurrent use.
type Limiter struct {
	counters *Counters
	general  map[Per]*Limit
	named    map[key]*Limit
	// noTenant is the tenant's limit for calls that have none.
	noTenant *Limit

	bank    *Bank // nil without replicas
	gateway string
}

// New makes a limiter from limits that are valid.
func New(limits []Limit, counters *Counters) *Limiter {
	l := &Limiter{
		counters: counters, named: map[key]*Limit{},
		general: map[Per]*Limit{Tenant: defaultTenant.over(nil), Address: defaultAddress.over(nil)},
	}
	for _, limit := range limits {
		if limit.Name != "" {
			continue
		}
		if l.general[limit.Per] = limit.configured().over(l.general[limit.Per]); limit.Per == Tenant {
			l.noTenant = limit.configured().over(nil)
		}
	}
	for _, limit := range limits {
		if limit.Name != "" {
			l.named[key{per: limit.Per, name: limit.Name}] = limit.configured().over(l.general[limit.Per])
		}
	}
	return l
}

// Across makes the configured limits hold for the gateways of that name in all
// replicas, unless the bank is nil. It returns the limiter.
func (l *Limiter) Across(bank *Bank, gateway string) *Limiter {
	l.bank, l.gateway = bank, gateway
	return l
}

// limitOf is nil for what has no limit.
func (l *Limiter) limitOf(per Per, name string) *Limit {
	if per == Tenant && name == "" {
		return l.noTenant
	} else if limit := l.named[key{per: per, name: name}]; limit != nil {
		return limit
	}
	return l.general[per]
}

// Pass is one call's share of its limits. It is for one goroutine, and must
// not be copied once it is in use. The zero value holds nothing.
type Pass struct {
	limiter *Limiter
	owner   identity.Owner
	table   *table
	held    []*counter
	leases  []*lease
	skill   string
	refusal error // of a skill
}

// Admit counts a call against its tenant and subject. The error is a
// fault.RateLimited, or the database's, after which nothing is held or spent.
func (l *Limiter) Admit(ctx context.Context, owner identity.Owner) (Pass, error) {
	pass := Pass{limiter: l, owner: owner, table: &l.counters.callers, held: make([]*counter, 0, 3)}
	err := pass.take(ctx,
		demand{key{Tenant, owner.Realm, owner.Tenant, ""}, l.limitOf(Tenant, owner.Tenant)},
		demand{key{Subject, owner.Realm, owner.Tenant, owner.Subject}, l.limitOf(Subject, owner.Subject)})
	return pass, err
}

// Skill counts an admitted call against a skill too, once however often it is
// asked. A refusal gives back what Admit took, and so is final.
func (p *Pass) Skill(ctx context.Context, name string) error {
	limit := p.limiter.limitOf(Skill, name)
	if limit == nil || name == p.skill || p.refusal != nil {
		return p.refusal
	}
	k := key{Skill, p.owner.Realm, p.owner.Tenant, name}
	if p.skill = name; limit.AllTenants {
		k = key{per: Skill, name: name}
	}
	p.refusal = p.take(ctx, demand{k, limit})
	return p.refusal
}

// Done ends the call. It may be called again.
func (p *Pass) Done() {
	p.releaseLeases(false)
	if len(p.held) > 0 {
		p.table.mu.Lock()
		defer p.table.mu.Unlock()
		p.release()
	}
}

func (p *Pass) release() {
	for _, c := range p.held {
		c.running--
	}
	p.held = p.held[:0]
}

func (p *Pass) releaseLeases(refund bool) {
	for _, l := range p.leases {
		l.release(refund)
	}
	p.leases = nil
}

// Address counts a failed login, or a request that needs none, against the
// client's IP address, which may have a port. Each purpose is counted apart.
// An IPv6 client is its /64. While the database is away, each replica counts alone.
func (l *Limiter) Address(ctx context.Context, purpose, address string) error {
	pass := Pass{limiter: l, table: &l.counters.addresses}
	defer pass.Done()
	return pass.take(ctx, demand{key{per: Address, realm: purpose, name: Network(address, HostBits)}, l.general[Address]})
}

type demand struct {
	key   key
	limit *Limit // nil for none
}

func (p *Pass) take(ctx context.Context, demands ...demand) error {
	flooding, err := p.takeAll(demands)
	if err == nil && p.limiter.bank != nil {
		flooding, err = p.leaseAll(demands)
	}
	if err != nil {
		p.releaseLeases(true)
	}
	if flooding {
		_ = wait.For(ctx, holdBack+rand.N(holdBack)) // spread, or a flood's connections come back in step
	}
	return err
}

// takeAll takes a call from every counter, or gives back all that the pass holds.
func (p *Pass) takeAll(demands []demand) (flooding bool, err error) {
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	now := time.Now()
	p.table.sweep(now)
	for _, d := range demands {
		if d.limit == nil {
			continue
		}
		c := p.table.counter(d.key, d.limit, now)
		if refusal := c.check(d.limit, now); refusal != nil {
			return p.refuse(c, now), refusal
		}
		c.spend(1, now)
		c.running++
		p.held = append(p.held, c)
	}
	return false, nil
}

// leaseAll is takeAll for the counts that replicas share.
func (p *Pass) leaseAll(demands []demand) (flooding bool, err error) {
	bank := p.limiter.bank
	for _, d := range demands {
		if d.limit == nil || !d.limit.sharesRate && !d.limit.sharesConcurrency {
			continue
		}
		l := bank.open(leaseKey{p.limiter.gateway, d.key})
		if err = l.take(d.limit); err == nil {
			p.leases = append(p.leases, l)
			continue
		}
		if bank.close(l); d.key.per == Address && !fault.Is(err, fault.RateLimited) {
			continue
		}
		p.table.mu.Lock()
		now := time.Now()
		flooding = p.refuse(p.table.counter(d.key, d.limit, now), now)
		p.table.mu.Unlock()
		return flooding, err
	}
	return false, nil
}

// refuse gives back the counters that the pass holds, and reports whether the
// one that refused is flooded. It needs the table's lock.
func (p *Pass) refuse(by *counter, now time.Time) (flooding bool) {
	for _, taken := range p.held {
		taken.spend(-1, now)
	}
	p.release()
	return by.flooding(now)
}
