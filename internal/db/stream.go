package db

import (
	"cmp"
	"database/sql"
)

// Each visits a result's rows without keeping them. An error from visit ends
// the query and is returned as it is. visit must not use r.
func (r Reader) Each(query string, args []any, visit func(Row) error) error {
	var own error
	err := r.source.each(r.ctx, query, args, func(row Row) error {
		own = visit(row)
		return own
	})
	return cmp.Or(own, err)
}

// Wrap gives a transaction on some other SQLite file the form of this package's.
func Wrap(tx *sql.Tx) *Tx { return newStatements(tx).tx() }
