package db

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ctxgate/ctxgate/internal/fault"
)

// session runs statements on PostgreSQL's pool or on one of its connections.
type session struct {
	on interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	}
	pulse *pulse
}

type rowFunc func(dest ...any) error

func (scan rowFunc) Scan(dest ...any) error { return scan(dest...) }

func (s session) row(ctx context.Context, query string, args []any) Row {
	return rowFunc(func(dest ...any) error {
		return s.pulse.bound(ctx, func(ctx context.Context) error { return s.on.QueryRowContext(ctx, query, args...).Scan(dest...) })
	})
}

func (s session) each(ctx context.Context, query string, args []any, visit func(Row) error) error {
	return s.pulse.bound(ctx, func(ctx context.Context) error {
		rows, err := s.on.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		return visitRows(rows, visit)
	})
}

func (s session) exec(ctx context.Context, query string, args []any) (result sql.Result, err error) {
	err = s.pulse.bound(ctx, func(ctx context.Context) (err error) {
		result, err = s.on.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

// PostgreSQL's codes for values that it cannot hold.
const (
	characterNotInRepertoire = "22021"
	programLimitExceeded     = "54000"
)

// public gives a statement's error the form that a caller may see.
func public(err error) error {
	if _, known := errors.AsType[*fault.Error](err); known || err == nil || errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch refused.Code {
		case characterNotInRepertoire:
			return fault.New(fault.InvalidRequest, "a name or id holds a NUL character or is not UTF-8").Because(err)
		case programLimitExceeded:
			return fault.New(fault.TooLarge, "a name or id is too long to be stored").Because(err)
		}
	}
	return fault.NewOutage("the database is unavailable").Because(err)
}
