package contexts

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

const modelCap = 2

// model is the store's contract over a map, with no cache, counter or sweep.
type model map[Key]Record

func (m model) find(key Key, now time.Time) (record Record, found bool) {
	for k, r := range m {
		if !r.Expires.IsZero() && !now.Before(r.Expires.Add(Remembered)) {
			delete(m, k)
		}
	}
	if own, ok := m[key]; ok {
		return own, true
	}
	return m.shared(key)
}

func (m model) shared(key Key) (Record, bool) {
	for k, r := range m {
		if r.Shared && !key.Session && k.ID == key.ID && k.Owner.TenantKey() == key.Owner.TenantKey() {
			return r, true
		}
	}
	return Record{}, false
}

func over(r Record, now time.Time) bool { return !r.Expires.IsZero() && !now.Before(r.Expires) }

func (m model) live(owner identity.Owner, now time.Time) (n int) {
	for k, r := range m {
		n += bit(k.Owner == owner && !over(r, now))
	}
	return n
}

func (m model) get(key Key, now time.Time) string {
	r, found := m.find(key, now)
	if !found {
		return "nothing"
	} else if over(r, now) {
		return string(fault.ContextExpired)
	}
	return describe(&r, nil)
}

func (m model) put(key Key, now time.Time, next Record) string {
	current, found := m.find(key, now)
	other, taken := m.shared(key)
	switch {
	case found && over(current, now):
		return string(fault.ContextExpired)
	case next.Shared && taken && other.Key != key:
		return string(fault.ContextConflict)
	case current.Key != key && m.live(key.Owner, now) >= modelCap:
		return string(fault.RateLimited)
	case !current.Expires.IsZero() && (next.Expires.IsZero() || next.Expires.After(current.Expires)):
		next.Expires = current.Expires
	}
	next.Key = key
	m[key] = next
	return describe(&next, nil)
}

func (m model) end(key Key, now time.Time) string {
	r, _ := m.find(key, now)
	if r.Key != key {
		return string(fault.NotFound)
	} else if over(r, now) {
		return string(fault.ContextExpired)
	}
	r.Expires = now
	m[key] = r
	return "nothing"
}

func describe(r *Record, err error) string {
	if err != nil {
		return string(fault.From(err).Code)
	} else if r == nil {
		return "nothing"
	}
	return fmt.Sprint(r.Key, string(r.Fields["v"]), r.Expires, r.Shared)
}

func TestStoreAgreesWithModel(t *testing.T) {
	where, m, now := testdb.Location(t), model{}, start
	stores := []*Store{open(t, where, Options{MaxPerOwner: modelCap})}
	if where.Postgres != "" { // any replica takes any step
		stores = append(stores, open(t, where, Options{MaxPerOwner: modelCap}))
	}
	random := rand.New(rand.NewPCG(1, 2))
	owners := []identity.Owner{ann, bob, strangers[1]}
	const day = 24 * time.Hour
	for step := range 3000 {
		key := Key{Owner: owners[random.IntN(3)], ID: fmt.Sprint(random.IntN(3)), Session: random.IntN(4) == 0}
		s := stores[random.IntN(len(stores))]
		var got, want string
		switch random.IntN(12) {
		case 0:
			now = now.Add(time.Duration(random.IntN(4)) * day)
		case 1:
			got, want = describe(nil, s.End(t.Context(), key, now)), m.end(key, now)
		case 2:
			page, _, err := s.List(t.Context(), key.Owner, "", 0, now)
			hits := must(s.Search(t.Context(), key.Owner, "marker", 0, now))
			got, want = fmt.Sprint(len(must(page, err)), len(hits)), fmt.Sprint(m.live(key.Owner, now), m.live(key.Owner, now))
		case 3:
			if random.IntN(5) == 0 {
				must(0, s.Sweep(t.Context(), now))
			}
		case 4, 5, 6, 7:
			next := Record{Fields: value(fmt.Sprintf(`"marker %d"`, step)), Shared: !key.Session && random.IntN(3) == 0}
			if days := random.IntN(5); days > 0 {
				next.Expires = now.Add(time.Duration(days) * day)
			}
			got, want = describe(pin(t, s, key, now, next)), m.put(key, now, next)
		default:
			got, want = describe(s.Get(t.Context(), key, now)), m.get(key, now)
		}
		if got != want {
			t.Fatalf("step %d, %v: got %s, want %s", step, key, got, want)
		}
	}
}
