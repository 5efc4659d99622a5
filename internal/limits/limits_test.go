package limits

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
)

var (
	ann = identity.Owner{Tenant: "acme", Subject: "ann"}
	bob = identity.Owner{Tenant: "acme", Subject: "bob"}
	eve = identity.Owner{Tenant: "globex", Subject: "ann"}
)

func hourly(count int) Rate { return Rate{count, time.Hour} }

func limiter(limits ...Limit) *Limiter { return New(limits, new(Counters)) }

func call(l *Limiter, owner identity.Owner, skill string) error {
	pass, err := l.Admit(context.Background(), owner)
	defer pass.Done()
	if err != nil {
		return err
	}
	return pass.Skill(context.Background(), skill)
}

// wantAdmitted makes twenty calls, and checks how many pass.
func wantAdmitted(t *testing.T, l *Limiter, owner identity.Owner, skill string, want int) {
	t.Helper()
	got := 0
	for range 20 {
		if call(l, owner, skill) == nil {
			got++
		}
	}
	if got != want {
		t.Errorf("%v calling %s: %d passed, want %d", owner, skill, got, want)
	}
}

func TestARefusalCostsNoOtherLimit(t *testing.T) {
	l := limiter(Limit{Per: Tenant, Rate: hourly(8)}, Limit{Per: Subject, Rate: hourly(5)}, Limit{Per: Skill, Name: "export", Rate: hourly(2)})
	wantAdmitted(t, l, ann, "export", 2)
	wantAdmitted(t, l, bob, "export", 0)
	wantAdmitted(t, l, ann, "find", 3)
	wantAdmitted(t, l, bob, "find", 3)
	wantAdmitted(t, l, eve, "export", 2)
	wantAdmitted(t, l, identity.Owner{Realm: "partner", Tenant: "acme", Subject: "ann"}, "find", 5)
}

func TestARefusedCallStaysRefused(t *testing.T) {
	l := limiter(Limit{Per: Skill, Name: "export", Rate: hourly(1)})
	wantAdmitted(t, l, ann, "export", 1)
	pass, _ := l.Admit(t.Context(), ann)
	defer pass.Done()
	for _, skill := range []string{"export", "export", "find"} {
		if err := pass.Skill(t.Context(), skill); !fault.Is(err, fault.RateLimited) {
			t.Errorf("%s: got %v", skill, err)
		}
	}
}

func TestNamedAndSharedLimits(t *testing.T) {
	l := limiter(
		Limit{Per: Tenant, Name: "globex", Rate: hourly(100), Burst: 9}, Limit{Per: Tenant, Name: "acme", Concurrency: 1},
		Limit{Per: Tenant, Rate: hourly(4)}, Limit{Per: Skill, Name: "print", Rate: hourly(1), AllTenants: true})
	wantAdmitted(t, l, ann, "print", 1)
	wantAdmitted(t, l, eve, "print", 0)
	wantAdmitted(t, l, ann, "find", 3)
	wantAdmitted(t, l, eve, "find", 9)
	wantAdmitted(t, l, identity.Owner{}, "find", 4)
}

func TestRetryAfterIsEnough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(Limit{Per: Subject, Rate: Rate{6, time.Minute}})
		wantAdmitted(t, l, ann, "find", 6)
		refusal := fault.From(call(l, ann, "find"))
		if refusal.Code != fault.RateLimited || refusal.RetryAfter != 10*time.Second {
			t.Errorf("got %+v", refusal)
		}
		time.Sleep(refusal.RetryAfter)
		wantAdmitted(t, l, ann, "find", 1)
	})
}

func TestCountersSurviveAReload(t *testing.T) {
	counters := new(Counters)
	running, _ := New([]Limit{{Per: Subject, Rate: hourly(3)}}, counters).Admit(t.Context(), ann)
	reloaded := New([]Limit{{Per: Subject, Rate: hourly(9), Concurrency: 1}}, counters)
	wantAdmitted(t, reloaded, ann, "find", 0)
	running.Done()
	running.Done()
	wantAdmitted(t, reloaded, ann, "find", 2)
}

func TestConcurrencyHoldsUnderContention(t *testing.T) {
	l := limiter(Limit{Per: Tenant, Concurrency: 5})
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if _, err := l.Admit(t.Context(), ann); err == nil {
				admitted.Add(1)
			}
		})
	}
	if callers.Wait(); admitted.Load() != 5 {
		t.Errorf("%d run at once", admitted.Load())
	}
}

func TestDefaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter()
		for i := range 90_000 {
			if i%300 == 0 {
				time.Sleep(10 * time.Millisecond)
			}
			if call(l, ann, "find") != nil {
				t.Fatal("30,000 calls a second are throttled")
			}
		}
		for range defaultTenant.Concurrency {
			_, _ = l.Admit(t.Context(), ann)
			_, _ = l.Admit(t.Context(), identity.Owner{})
		}
		wantAdmitted(t, l, bob, "find", 0)
		wantAdmitted(t, l, eve, "find", 20)
		wantAdmitted(t, l, identity.Owner{}, "find", 20)
	})
}

func TestOnlyAFloodsRefusalsAreHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := limiter(Limit{Per: Tenant, Rate: hourly(1)}), time.Now()
		for range 1 + quickRefusalBurst {
			_ = call(l, ann, "find")
		}
		wantAdmitted(t, l, eve, "find", 1)
		if quick := time.Since(start); call(l, ann, "find") == nil || quick != 0 || time.Since(start) < holdBack {
			t.Errorf("waited %v, then %v", quick, time.Since(start))
		}
	})
}

func TestMemoryIsBoundedAndTheExhaustedAreKept(t *testing.T) {
	l := limiter(Limit{Per: Subject, Rate: hourly(3)})
	wantAdmitted(t, l, ann, "find", 3)
	for i := range maxCounters + 1 {
		_ = call(l, identity.Owner{Subject: strconv.Itoa(i)}, "find")
		if size := len(l.counters.callers.counters); size > maxCounters {
			t.Fatalf("%d counters", size)
		}
	}
	wantAdmitted(t, l, ann, "find", 0)
}

func TestAddresses(t *testing.T) {
	l := limiter(Limit{Per: Address, Rate: hourly(1)})
	for _, c := range []struct {
		purpose, address string
		passes           bool
	}{
		{"login", "192.0.2.1:1", true}, {"login", "192.0.2.1:2", false}, {"login", "::ffff:192.0.2.1", false},
		{"public", "192.0.2.1", true}, {"login", "192.0.2.2", true},
		{"login", "[2001:db8::1]:1", true}, {"login", "2001:db8::2", false}, {"login", "2001:db8:0:1::1", true},
	} {
		if err := l.Address(t.Context(), c.purpose, c.address); (err == nil) != c.passes {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestMistakes(t *testing.T) {
	for _, limits := range [][]Limit{
		{{Per: "user", Concurrency: 1}}, {{Per: Tenant}}, {{Per: Tenant, Burst: 1, Concurrency: 1}}, {{Per: Address, Concurrency: 1}},
		{{Per: Tenant, Concurrency: 1, AllTenants: true}}, {{Per: Skill, Concurrency: 1}, {Per: Skill, Rate: hourly(1)}},
	} {
		if Validate(limits) == nil {
			t.Errorf("%+v is valid", limits)
		}
	}
	for text, want := range map[string]string{"5/S": "5/s", "5/minute": "5/m", "5/1h": "5/h", "5/day": "5/d", "5/10s": "5/10s", "5": "", "0/s": "", "5/0s": ""} {
		var rate Rate
		if err := rate.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && rate.String() != want {
			t.Errorf("%s: got %v, %v", text, rate, err)
		}
	}
}

func FuzzRate(f *testing.F) {
	f.Add("100/1m30s")
	f.Fuzz(func(t *testing.T, text string) {
		var rate, again Rate
		if rate.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(rate.String())) != nil || again != rate) {
			t.Errorf("%q is %v, then %v", text, rate, again)
		}
	})
}
