//go:build postgres

package switches

import (
	"log/slog"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func TestAReplicaThatCannotReadItsSwitchesStopsServing(t *testing.T) {
	for name, statement := range map[string]string{"hangs": `LOCK TABLE switches_version`, "fails": `DELETE FROM switches_version`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := testdb.Postgres(t)
			database := testdb.Open(t, db.Location{Postgres: url})
			board := must(openWith(t.Context(), database, slog.New(slog.DiscardHandler), 4*interval))
			defer board.Close()
			await := func(serving bool) {
				for deadline := time.Now().Add(8 * time.Second); ; time.Sleep(10 * time.Millisecond) {
					err := board.Check(Tenant, "acme")
					if serving && err == nil || !serving && fault.Is(err, fault.Unavailable) {
						return
					} else if time.Now().After(deadline) {
						t.Errorf("got %v", err)
						return
					}
				}
			}
			must(0, database.Write(t.Context(), "test", func(tx *db.Tx) error {
				_, err := tx.Exec(statement)
				if name == "hangs" {
					await(false)
				}
				return err
			}))
			if name == "fails" {
				await(false)
				testdb.Exec(t, url, `INSERT INTO switches_version VALUES (1)`)
			}
			await(true)
		})
	}
}
