package switches

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open stands for one process on a database.
func open(t *testing.T, where db.Location) *Board {
	database := must(db.Open(t.Context(), where))
	board := must(Open(t.Context(), database, slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { board.Close(); database.Close() })
	return board
}

func TestOtherProcessesHaveFollowedWhenSetReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		where := testdb.SQLite(t)
		server, command := open(t, where), open(t, where)
		for kind, code := range map[Kind]fault.Code{Skill: fault.NotFound, Key: fault.Unauthenticated, Tenant: fault.ContextForbidden} {
			if !must(command.Set(t.Context(), kind, "x", true)) || must(command.Set(t.Context(), kind, "x", true)) {
				t.Errorf("%s: only the first Set is a change", kind)
			}
			if err := server.Check(kind, "x"); !fault.Is(err, code) || server.Off(kind, "X") || !open(t, where).Off(kind, "x") {
				t.Errorf("%s: got %v", kind, err)
			}
			if all := must(server.List(t.Context())); len(all) != 1 || all[0].Kind != kind {
				t.Errorf("%s: listed %v", kind, all)
			}
			must(command.Set(t.Context(), kind, "x", false))
			must(0, server.Check(kind, "x"))
		}
	})
}

func TestAnOutageSwitchesNothingOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		board := open(t, testdb.SQLite(t))
		must(board.Set(t.Context(), Tenant, "acme", true))
		board.db.Close()
		if time.Sleep(time.Second); !board.Off(Tenant, "acme") {
			t.Error("the tenant is on again")
		}
	})
}

func TestASwitchNamesSomething(t *testing.T) {
	board := open(t, testdb.Location(t))
	for kind, name := range map[Kind]string{"user": "ann", Key: ""} {
		if _, err := board.Set(t.Context(), kind, name, true); err == nil {
			t.Errorf("%s %q was switched off", kind, name)
		}
	}
}
