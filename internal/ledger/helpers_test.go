package ledger

import (
	"log/slog"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/testdb"
	"github.com/ctxgate/ctxgate/policy"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openAt opens a ledger in either store.
func openAt(t testing.TB, where db.Location) *Ledger {
	if where.Postgres == "" {
		return open(t, where.DataDir)
	}
	l := Join(testdb.Open(t, where), slog.New(slog.DiscardHandler))
	t.Cleanup(func() { l.Close() })
	return l
}

func open(t testing.TB, dir string) *Ledger {
	l, err := Open(t.Context(), dir, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func call(id, tenant string) *Record {
	return &Record{
		Time: time.Now().UTC().Truncate(time.Microsecond), ContextID: id, Tenant: tenant, Subject: "ann", Method: "tools/call", Outcome: OK,
		Fields: policy.Fields{{Name: "tenant_id", Value: []byte(`"` + tenant + `"`), Source: policy.FromClaim}},
	}
}

func all(t testing.TB, s *Store, filter Filter) (records []Record) {
	t.Helper()
	_, err := s.Each(t.Context(), filter, 0, func(r *Record) error {
		records = append(records, *r)
		return nil
	})
	check(t, err)
	return records
}

// packAll turns every batch into segments of about this size.
func packAll(t testing.TB, l *Ledger, size int) {
	check(t, l.flush(t.Context()))
	for more := true; more; {
		var err error
		more, err = l.packOldest(size, time.Now().Add(time.Hour), new([]byte))
		check(t, err)
	}
}
