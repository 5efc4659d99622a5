package app

import (
	"context"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/ledger"
)

// ledgerKey names a ledger that outlives a reload, along with its database.
type ledgerKey struct{ database *db.DB }

// openLedger returns nil if the ledger is off.
func (a *App) openLedger(ctx context.Context) (*ledger.Ledger, error) {
	if a.Config.Ledger.Off {
		return nil, nil
	}
	return share(a, ledgerKey{a.State.DB}, func() (*ledger.Ledger, error) {
		if a.State.DB.Shared() {
			return ledger.Join(a.State.DB, a.host.Log), nil
		}
		return ledger.Open(ctx, a.Config.DataDir, a.host.Log)
	})
}

// LimitLedgers applies the retention and size of a configuration's started
// gateways until withdraw is called. Those that share a ledger come and go in
// one step, so that the narrower limits never hold alone.
func LimitLedgers(apps []*App) (withdraw func()) {
	settings := map[*ledger.Ledger][]ledger.Config{}
	for _, a := range apps {
		if records := a.Gateway.Ledger; records != nil {
			settings[records] = append(settings[records], a.Config.Ledger)
		}
	}
	var withdrawals []func()
	for records, configs := range settings {
		withdrawals = append(withdrawals, records.Configure(configs...))
	}
	return func() {
		for _, withdraw := range withdrawals {
			withdraw()
		}
	}
}
