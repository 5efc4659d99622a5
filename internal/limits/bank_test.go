//go:build postgres

package limits

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

// replicas are three limiters on one database.
func replicas(t *testing.T, limits ...Limit) (all []*Limiter) {
	database := testdb.Open(t, db.Location{Postgres: testdb.Postgres(t)})
	for i := range 3 {
		bank := OpenBank(BankOptions{DB: database, Replica: fmt.Sprint(i), Replicas: func() int { return 3 }, Pseudonym: func(name string) string { return name }})
		t.Cleanup(func() { _ = bank.Close() }) // some tests close the database first
		all = append(all, New(limits, new(Counters)).Across(bank, "gateway"))
	}
	return all
}

// loads say which replica takes each call. The uneven one leaves leases at the others.
var loads = map[string]func(call int) int{
	"even": func(call int) int { return call % 3 },
	"uneven": func(call int) int {
		if call < 6 {
			return call % 3
		}
		return 0
	},
}

func wantNear(t *testing.T, got int, want float64) {
	t.Helper()
	if miss := float64(got)/want - 1; math.Abs(miss) > 0.1 {
		t.Errorf("%d calls passed, want %.0f", got, want)
	} else {
		t.Logf("%d calls passed of %.0f: %+.1f%%", got, want, 100*miss)
	}
}

func TestQuotasAndConcurrencyHoldAcrossReplicas(t *testing.T) {
	for name, replicaOf := range loads {
		for _, count := range []int{5, 100, 1000} {
			for kind, limit := range map[string]Limit{"quota": {Per: Tenant, Rate: Rate{count, 24 * time.Hour}}, "concurrency": {Per: Tenant, Concurrency: count}} {
				t.Run(fmt.Sprint(name, " ", kind, " of ", count), func(t *testing.T) {
					t.Parallel()
					all, admitted := replicas(t, limit), 0
					for i := range count + count/5 + 6 {
						if _, err := all[replicaOf(i)].Admit(t.Context(), ann); err == nil {
							admitted++
						} else if !fault.Is(err, fault.RateLimited) {
							t.Fatal(err)
						}
					}
					wantNear(t, admitted, float64(count))
					if err := call(all[1], eve, "find"); err != nil {
						t.Errorf("another tenant was refused: %v", err)
					}
				})
			}
		}
	}
}

func TestARateRefillsOnceForAllReplicas(t *testing.T) {
	for name, replicaOf := range loads {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := replicas(t, Limit{Per: Tenant, Rate: Rate{200, time.Second}})
			const enough = 400 // the burst, and a second of the rate
			var admitted, calls atomic.Int64
			var callers sync.WaitGroup
			began := time.Now()
			for range 300 { // enough to go on asking while refusals are held back
				callers.Go(func() {
					ctx, cancel := context.WithDeadline(t.Context(), began.Add(time.Minute))
					defer cancel()
					for ctx.Err() == nil && admitted.Load() < enough {
						pass, err := all[replicaOf(int(calls.Add(1)))].Admit(ctx, ann)
						if pass.Done(); err == nil {
							admitted.Add(1)
						}
					}
				})
			}
			callers.Wait()
			if most := 200 + 200*time.Since(began).Seconds(); admitted.Load() < enough || float64(admitted.Load()) > 1.1*most {
				t.Errorf("%d calls passed, want from %d to %.0f", admitted.Load(), enough, most)
			} else {
				t.Logf("%d calls passed of %.0f", admitted.Load(), most)
			}
		})
	}
}

func TestASlotIsFreeAtOnceAndARefusalCostsNoQuota(t *testing.T) {
	all := replicas(t, Limit{Per: Tenant, Rate: hourly(9), Concurrency: 1}, Limit{Per: Skill, Name: "export", Rate: hourly(1)})
	for i := range 6 {
		if err := call(all[i%3], ann, "export"); (err == nil) != (i == 0) {
			t.Errorf("export %d: %v", i, err)
		}
	}
	for i := range 12 {
		if err := call(all[i%3], ann, "find"); (err == nil) != (i < 8) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

func TestWithoutTheDatabaseOnlyWhatIsLeasedPasses(t *testing.T) {
	l := replicas(t, Limit{Per: Subject, Rate: hourly(3000), Concurrency: 300}, Limit{Per: Address, Rate: hourly(5)})[0]
	for range 2 {
		if err := call(l, ann, "find"); err != nil {
			t.Fatal(err)
		}
	}
	if err := l.bank.DB.Close(); err != nil {
		t.Fatal(err)
	}
	admitted := 0
	for ; admitted <= 3000 && call(l, ann, "find") == nil; admitted++ {
	}
	if err := call(l, ann, "find"); admitted != 80 || !fault.Is(err, fault.Unavailable) {
		t.Errorf("%d calls passed, and then: %v", admitted, err)
	}
	if err := l.Address(t.Context(), "public", "127.0.0.1"); err != nil {
		t.Errorf("an address was refused: %v", err)
	}
	wantAdmitted(t, New(nil, new(Counters)).Across(l.bank, "gateway"), ann, "find", 20)
}

func TestALostReplicasSlotsComeFree(t *testing.T) {
	all := replicas(t, Limit{Per: Tenant, Concurrency: 1})
	if _, err := all[0].Admit(t.Context(), ann); err != nil {
		t.Fatal(err)
	}
	all[0].bank.stop()
	all[0].bank.tidying.Wait()
	wantAdmitted(t, all[1], ann, "find", 0)
	if err := all[1].bank.write(t.Context(), "", func(tx *db.Tx) error {
		_, err := tx.Exec(`UPDATE replica_renewals SET renewed = now() - interval '11 seconds' WHERE replica = '0'`)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	wantAdmitted(t, all[1], ann, "find", 20)
}
