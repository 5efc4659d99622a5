//go:build postgres

package contexts

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func replicas(t *testing.T) []*Store {
	where := db.Location{Postgres: testdb.Postgres(t)}
	return []*Store{open(t, where, Options{}), open(t, where, Options{})}
}

func TestOneOfManySharersWins(t *testing.T) {
	stores := replicas(t)
	var winners atomic.Int32
	var members sync.WaitGroup
	for i := range 100 {
		members.Go(func() {
			key := Key{Owner: identity.Owner{Tenant: "acme", Subject: fmt.Sprint(i)}, ID: fmt.Sprint(i / 10)}
			if _, err := put(t, stores[i%2], key, start, Record{Shared: true}); err == nil {
				winners.Add(1)
			} else {
				wantCode(t, err, fault.ContextConflict)
			}
		})
	}
	if members.Wait(); winners.Load() != 10 {
		t.Errorf("10 ids were shared by %d", winners.Load())
	}
}

func TestSearchFollowsAnotherReplicasErasure(t *testing.T) {
	stores := replicas(t)
	for id, text := range map[string]string{"a": `"valve valve"`, "b": `"valve valve valve"`} {
		must(put(t, stores[0], Key{Owner: ann, ID: id}, start, Record{Notes: value(text)}))
	}
	must(stores[1].Search(t.Context(), ann, "valve", 1, start))
	must(stores[0].EraseTenant(t.Context(), ann.Realm, ann.Tenant))
	must(put(t, stores[0], Key{Owner: ann, ID: "c"}, start, Record{Notes: value(`"a valve among other words"`)}))
	if hits := must(stores[1].Search(t.Context(), ann, "valve", 1, start)); len(hits) != 1 || hits[0].ID != "c" {
		t.Errorf("got %v", hits)
	}
}

func TestCountsSurviveSweepsBesideWrites(t *testing.T) {
	stores := replicas(t)
	var work sync.WaitGroup
	for i := range 200 {
		work.Go(func() {
			s, key := stores[i%2], Key{Owner: []identity.Owner{ann, bob}[i/2%2], ID: fmt.Sprint(i)}
			record := Record{Fields: value(`1`), Expires: start.Add(time.Duration(1+i%3) * time.Hour)}
			must(pin(t, s, key, start, record))
			var err error
			switch i % 7 {
			case 0, 1:
				err = s.End(t.Context(), key, start)
			case 2:
				err = s.Sweep(t.Context(), start.Add(time.Hour))
			case 3:
				_, err = s.EraseTenant(t.Context(), ann.Realm, ann.Tenant)
			default:
				_, err = put(t, s, key, start, record)
			}
			if err != nil && !fault.Is(err, fault.NotFound) && !fault.Is(err, fault.ContextExpired) {
				t.Error(err)
			}
		})
	}
	work.Wait()
	counted, live := count(t, stores[0], `SELECT coalesce(sum(live), 0) FROM context_owners`), count(t, stores[0], `SELECT count(*) FROM contexts WHERE body <> ''`)
	if counted != live {
		t.Errorf("%d are counted, and %d have values", counted, live)
	}
}
