package caddymodule

import (
	"github.com/ctxgate/ctxgate/internal/ledger"
)

// ledger reads `ledger off`, or a block of the ledger's options.
func (p *parser) ledger(into *ledger.Config) option {
	return option{usage: "[on|off]", read: func(arguments []string) error {
		var on bool
		if err := p.flag(&on).read(arguments); err != nil {
			return err
		}
		into.Off = !on
		return p.block(options{
			"retention": p.duration(&into.Retention),
			"max_size":  size(p, &into.MaxSize),
			"arguments": p.flag(&into.Arguments),
			"results":   p.flag(&into.Results),
		})
	}}
}
