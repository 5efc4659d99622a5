package db

import (
	"context"
	"database/sql"
	"regexp"
)

// preparer is a source made of prepared statements.
type preparer func(ctx context.Context, query string) (*sql.Stmt, error)

func (prepare preparer) row(ctx context.Context, query string, args []any) Row {
	statement, err := prepare(ctx, query)
	if err != nil {
		return failedRow{err}
	}
	return statement.QueryRowContext(ctx, args...)
}

func (prepare preparer) each(ctx context.Context, query string, args []any, visit func(Row) error) error {
	statement, err := prepare(ctx, query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	return visitRows(rows, visit)
}

// statements keeps what has been prepared on one connection or transaction.
type statements struct {
	preparer
	known map[string]*sql.Stmt
}

type connOrTx interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

func newStatements(on connOrTx) *statements {
	s := &statements{known: map[string]*sql.Stmt{}}
	s.preparer = func(ctx context.Context, query string) (statement *sql.Stmt, err error) {
		if statement = s.known[query]; statement != nil {
			return statement, nil
		}
		if statement, err = on.PrepareContext(ctx, forSQLite(query)); err == nil {
			s.known[query] = statement
		}
		return statement, err
	}
	return s
}

func (s *statements) tx() *Tx {
	return &Tx{Reader{context.Background(), s}, func(ctx context.Context, query string, args []any) (sql.Result, error) {
		statement, err := s.preparer(ctx, query)
		if err != nil {
			return nil, err
		}
		return statement.Exec(args...)
	}}
}

// Wrap gives a transaction on some other SQLite file the form of this package's.
func Wrap(tx *sql.Tx) *Tx { return newStatements(tx).tx() }

var placeholder = regexp.MustCompile(`\$(\d)`)

// forSQLite turns $2 into ?2. SQLite would take $2 for a name, and number it
// by where it first appears.
func forSQLite(query string) string { return placeholder.ReplaceAllString(query, "?$1") }
