package db

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// turnLimit is how long a write waits behind this process's others.
	turnLimit = 20 * time.Second
	// beginWrite names the level: at a stricter one the snapshot would be taken before the lock is had.
	beginWrite = `BEGIN ISOLATION LEVEL READ COMMITTED`
	// patient lets a snapshot wait for its reader, which may be writing a file.
	patient = `SET LOCAL idle_in_transaction_session_timeout = '10min'`
)

// lockKey tells schemas apart, since advisory locks belong to the whole database.
func (s *server) lockKey(lock string) int64 {
	sum := sha256.Sum256([]byte(s.schema + "\x00" + lock))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// locking is the statement that waits for a lock.
func (s *server) locking(lock string) string {
	return fmt.Sprintf(`SELECT pg_advisory_xact_lock_shared(%d), pg_advisory_xact_lock(%d)`, s.lockKey(Everything), s.lockKey(lock))
}

func (s *server) write(ctx context.Context, lock string, fn func(*Tx) error) error {
	return s.inTurn(ctx, lock, func() error {
		return s.begin(ctx, beginWrite+`; `+s.locking(lock), func(in session) error {
			return runWrite(fn, &Tx{Reader{context.WithoutCancel(ctx), lockingSession{in, s}}, in.exec})
		})
	})
}

// writeOne sends a whole transaction at once. After a failure the server skips
// the rest, and the pool drops the connection.
func (s *server) writeOne(ctx context.Context, lock, query string, args []any, visit func(Row) error) error {
	var all pgx.Batch
	all.Queue(beginWrite)
	all.Queue(`SELECT pg_advisory_xact_lock_shared($1), pg_advisory_xact_lock($2)`, s.lockKey(Everything), s.lockKey(lock))
	all.Queue(query, args...).Query(func(rows pgx.Rows) (err error) {
		for err == nil && rows.Next() {
			err = visit(rows)
		}
		return cmp.Or(err, rows.Err())
	})
	all.Queue(`COMMIT`)
	return s.inTurn(ctx, lock, func() error {
		return s.pulse.bound(context.WithoutCancel(ctx), func(ctx context.Context) error { return s.pool.SendBatch(ctx, &all).Close() })
	})
}

// inTurn runs a write after this process's others of that lock.
func (s *server) inTurn(ctx context.Context, lock string, write func() error) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.shut {
		return ErrClosed
	}
	turn, leave := s.turns.join(lock)
	defer leave()
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-time.After(turnLimit):
		return public(errors.New("other writes kept this one waiting too long"))
	case <-ctx.Done():
		return ctx.Err()
	}
	return write()
}

type lockingSession struct {
	session
	server *server
}

func (l lockingSession) lock(ctx context.Context, name string) error {
	_, err := l.exec(ctx, l.server.locking(name), nil)
	return err
}

func (s *server) snapshot(ctx context.Context, fn func(Reader) error) error {
	return s.begin(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; `+patient, func(in session) error { return fn(Reader{ctx, in}) })
}

// begin runs a transaction whose first statements take one round trip together.
func (s *server) begin(ctx context.Context, first string, fn func(session) error) error {
	var conn *sql.Conn
	err := s.pulse.bound(ctx, func(ctx context.Context) (err error) {
		if conn, err = s.sql.Conn(ctx); err == nil {
			_, err = conn.ExecContext(ctx, first)
		}
		return err
	})
	if conn == nil {
		return err
	}
	defer conn.Close() // the pool drops a connection that is left in a transaction
	if err == nil {
		err = fn(session{conn, s.pulse})
	}
	if err != nil {
		_ = s.end(ctx, conn, "ROLLBACK")
		return err
	}
	return s.end(ctx, conn, "COMMIT")
}

func (s *server) end(ctx context.Context, conn *sql.Conn, command string) error {
	return s.pulse.bound(context.WithoutCancel(ctx), func(ctx context.Context) error {
		return conn.Raw(func(raw any) error {
			done, err := raw.(*stdlib.Conn).Conn().Exec(ctx, command)
			if err == nil && done.String() != command {
				return errors.New("a statement failed, and the transaction was undone")
			}
			return err
		})
	})
}
