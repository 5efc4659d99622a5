package db

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
	"unicode/utf8"
)

// IsText reports whether a TEXT column can hold s, or be compared with it, in both stores.
func IsText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

// source runs statements: a store's pool, or a transaction.
type source interface {
	row(ctx context.Context, query string, args []any) Row
	each(ctx context.Context, query string, args []any, visit func(Row) error) error
}

// Reader runs queries, inside a transaction or outside. Statements are
// prepared once and kept, so a query's text must be a constant.
type Reader struct {
	ctx    context.Context
	source source
}

// Row is one row of a result.
type Row interface{ Scan(dest ...any) error }

type failedRow struct{ err error }

func (r failedRow) Scan(...any) error { return r.err }

// QueryRow returns the first row, whose Scan must be called. That gives
// sql.ErrNoRows if there is none.
func (r Reader) QueryRow(query string, args ...any) Row { return r.source.row(r.ctx, query, args) }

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

// Collect returns what scan makes of each row.
func Collect[T any](r Reader, scan func(Row) (T, error), query string, args ...any) ([]T, error) {
	var all []T
	err := r.source.each(r.ctx, query, args, func(row Row) error {
		item, err := scan(row)
		all = append(all, item)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func visitRows(rows *sql.Rows, visit func(Row) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Tx is a write in progress. Its statements cannot be cancelled, because
// SQLite answers an interrupt by undoing the whole shared transaction. After
// one has failed, PostgreSQL accepts no other.
type Tx struct {
	Reader
	exec func(ctx context.Context, query string, args []any) (sql.Result, error)
}

// Lock takes one more lock, as Write does, until the write ends. Writes must
// take their locks in one order.
func (tx *Tx) Lock(name string) error {
	if concurrent, ok := tx.source.(lockingSession); ok {
		return concurrent.lock(tx.ctx, name)
	}
	return nil
}

// Exec runs one statement and returns how many rows it changed.
func (tx *Tx) Exec(query string, args ...any) (int64, error) {
	result, err := tx.exec(tx.ctx, query, args)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
