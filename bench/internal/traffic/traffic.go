// Package traffic makes the records that fill a ledger.
package traffic

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/policy"
)

const (
	tenants, users, skills = 100, 10_000, 40
	// Tasks are the contexts that get looked up. The calls of each are spread
	// over the whole ledger, which is the worst case.
	Tasks, CallsPerTask = 50, 20
)

// Traffic makes calls of many callers, nearly all with a context id of their own.
type Traffic struct {
	// Count records have been made since Began.
	Count int
	Began time.Time

	random *rand.Rand
	every  int
}

// New spreads the tasks over so many records, which should be 1,000 or more.
func New(records int) *Traffic {
	return &Traffic{random: rand.New(rand.NewPCG(1, 2)), every: max(records/(Tasks*CallsPerTask), 1), Began: time.Now()}
}

// TaskID is the context id of a task of user-N in tenant-N.
func TaskID(n int) string { return "task-" + strconv.Itoa(n%Tasks) }

func (t *Traffic) stage(start ledger.Elapsed, mean time.Duration) ledger.Stage {
	return ledger.Stage{Start: start, Duration: ledger.Elapsed(t.random.ExpFloat64() * float64(mean))}
}

// Next is the record of a call that ends now.
func (t *Traffic) Next() *ledger.Record {
	now, user := time.Now(), t.random.IntN(users)
	id := contexts.NewID(now)
	if turn := t.Count / t.every; t.Count%t.every == 0 && turn < Tasks*CallsPerTask {
		id, user = TaskID(turn), turn%Tasks
	}
	t.Count++
	r := &ledger.Record{
		Time: now, ContextID: id, TraceID: fmt.Sprintf("%016x%016x", t.random.Uint64(), t.random.Uint64()),
		Tenant: "tenant-" + strconv.Itoa(user%tenants), Subject: "user-" + strconv.Itoa(user), Credential: "token",
		Door: "mcp", Method: "tools/call", Skill: "find_orders_" + strconv.Itoa(t.random.IntN(skills)), Upstream: "orders",
		Mode: policy.Strict, AppliedFilters: []string{"tenant_id", "fiscal_year"}, Outcome: ledger.OK,
	}
	r.Fields = policy.Fields{
		{Name: "tenant_id", Value: strconv.AppendQuote(nil, r.Tenant), Source: policy.FromClaim},
		{Name: "user_id", Value: strconv.AppendQuote(nil, r.Subject), Source: policy.FromClaim},
		{Name: "fiscal_year", Value: strconv.AppendInt(nil, 2020+t.random.Int64N(7), 10), Source: policy.FromArgument},
	}
	s := &r.Stages
	s.Identify = t.stage(0, 10*time.Microsecond)
	s.Decide = t.stage(s.Identify.Duration, 20*time.Microsecond)
	if t.random.IntN(50) == 0 {
		r.Fields, r.Outcome, r.MissingFields = r.Fields[:2], string(policy.ValidationFailed), []string{"fiscal_year"}
		r.Message = "the call's context is not valid: supply fiscal_year"
	} else {
		s.Upstream = t.stage(s.Decide.Start+s.Decide.Duration, 30*time.Millisecond)
	}
	r.Duration = s.Identify.Duration + s.Decide.Duration + s.Upstream.Duration
	return r
}
