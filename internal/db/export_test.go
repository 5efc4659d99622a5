//go:build postgres

package db

// ExhaustStatementLimit makes every statement too long for a request.
func (db *DB) ExhaustStatementLimit() { db.store.(*server).pulse.limit = 0 }
