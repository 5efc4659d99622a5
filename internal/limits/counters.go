package limits

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ctxgate/ctxgate/internal/fault"
)

const (
	// A table is swept when it has doubled, from minSweep on.
	minSweep    = 1024
	maxCounters = 200_000
)

// Counters is what has been used. It outlives a configuration, so that a
// reload forgives nothing. The zero value is ready, and has nothing to close.
type Counters struct {
	// Addresses are apart, so that strangers cannot crowd callers out.
	callers, addresses table
}

// key names a counter.
type key struct {
	per                 Per
	realm, tenant, name string
}

var seed = maphash.MakeSeed()

// table holds counters by a hash of their key, so that each has a fixed size.
type table struct {
	mu       sync.Mutex // covers the counters too
	counters map[uint64]*counter
	sweepAt  int
}

type counter struct {
	bucket   *rate.Limiter // nil without a rate
	running  int
	refusals *rate.Limiter // nil until the first
}

// counter finds or makes a counter, and sets it to the limit as it now is.
func (t *table) counter(k key, limit *Limit, now time.Time) *counter {
	hash := maphash.Comparable(seed, k)
	c := t.counters[hash]
	if c == nil {
		c = new(counter)
		t.counters[hash] = c
	}
	switch perSecond := limit.Rate.perSecond(); {
	case limit.Rate.Count == 0:
		c.bucket = nil
	case c.bucket == nil:
		c.bucket = rate.NewLimiter(perSecond, limit.Burst)
	case c.bucket.Limit() != perSecond || c.bucket.Burst() != limit.Burst:
		c.bucket.SetLimitAt(now, perSecond)
		c.bucket.SetBurstAt(now, limit.Burst)
	}
	return c
}

// sweep forgets the counters that are as good as new. If too many remain, it
// also forgets those that are least used up, so that a crowd of new callers
// frees the exhausted last.
func (t *table) sweep(now time.Time) {
	if len(t.counters) < t.sweepAt {
		return
	} else if t.counters == nil {
		t.counters = map[uint64]*counter{}
	}
	for i, left := range []float64{1, 0.5, 0.1, 0} {
		maps.DeleteFunc(t.counters, func(_ uint64, c *counter) bool {
			return (i == 0 || len(t.counters) > maxCounters/2) && c.running == 0 &&
				(c.bucket == nil || max(c.bucket.TokensAt(now), 0) >= left*float64(c.bucket.Burst()))
		})
		if len(t.counters) <= maxCounters/2 {
			break
		}
	}
	t.sweepAt = max(minSweep, 2*len(t.counters))
}

// check refuses one more call, if it would be past the limit.
func (c *counter) check(limit *Limit, now time.Time) error {
	if c.bucket != nil {
		if lacking := 1 - c.bucket.TokensAt(now); lacking > 0 {
			return limit.usedUp(limit.Rate.timeFor(lacking))
		}
	}
	if limit.Concurrency > 0 && c.running >= limit.Concurrency {
		return limit.crowded()
	}
	return nil
}

func (l *Limit) usedUp(wait time.Duration) error {
	refusal := fault.New(fault.RateLimited, "the rate limit of %s for this %s is used up: wait as long as Retry-After says", l.Rate, l.Per)
	refusal.RetryAfter = max(wait, time.Millisecond)
	return refusal
}

func (l *Limit) crowded() error {
	refusal := fault.New(fault.RateLimited, "the concurrency limit of %d for this %s is reached: try again when a call has ended", l.Concurrency, l.Per)
	refusal.RetryAfter = time.Second
	return refusal
}

// spend takes calls from the bucket, or gives them back if negative.
func (c *counter) spend(calls int, now time.Time) {
	if c.bucket != nil {
		c.bucket.AllowN(now, calls)
	}
}

// A refusal costs nearly as much as a call, so one that is quick does not stop
// a flood. Past a budget of them, each is held back, which ties up the sender.
const (
	quickRefusals     = 20 // a second
	quickRefusalBurst = 200
	holdBack          = 250 * time.Millisecond
)

// flooding counts a refusal, and reports whether it is past the budget.
func (c *counter) flooding(now time.Time) bool {
	if c.refusals == nil {
		c.refusals = rate.NewLimiter(quickRefusals, quickRefusalBurst)
	}
	return !c.refusals.AllowN(now, 1)
}
