package app

import (
	"context"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/ledger"
)

type ledgerKey db.Location

// openLedger returns nil if the ledger is off.
func (a *App) openLedger(ctx context.Context) (*ledger.Ledger, error) {
	if a.Config.Ledger.Off {
		return nil, nil
	}
	where := a.Config.Location()
	return share(a, ledgerKey(where), func() (*ledger.Ledger, error) { return ledger.Open(ctx, where, a.host.Log) })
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
