package db

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/stdlib"
)

func (s *server) write(ctx context.Context, lock string, fn func(*Tx) error) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.shut {
		return ErrClosed
	}
	// Advisory locks belong to the database, which may hold an installation in each schema.
	sum := sha256.Sum256([]byte(s.schema + "\x00" + lock))
	key := int64(binary.BigEndian.Uint64(sum[:]) >> 1)
	turn, leave := s.turns.join(key)
	defer leave()
	err := s.pulse.bound(ctx, func(ctx context.Context) error {
		select {
		case turn <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return err
	}
	defer func() { <-turn }()
	// At a stricter level the snapshot would be taken before the lock is had.
	begin := fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(%d)`, key)
	return s.transact(ctx, begin, func(in session) error {
		return runWrite(fn, &Tx{Reader{context.Background(), in}, in.exec})
	})
}

func (s *server) snapshot(ctx context.Context, fn func(Reader) error) error {
	const begin = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0`
	return s.transact(ctx, begin, func(in session) error { return fn(Reader{ctx, in}) })
}

// transact is database/sql's transaction, but for a begin of several statements
// in one round trip and an end that does not wait for a dead server.
func (s *server) transact(ctx context.Context, begin string, fn func(session) error) error {
	var conn *sql.Conn
	err := s.pulse.bound(ctx, func(ctx context.Context) (err error) {
		if conn, err = s.sql.Conn(ctx); err == nil {
			_, err = conn.ExecContext(ctx, begin)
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
		_ = s.end(conn, "ROLLBACK")
		return err
	}
	return s.end(conn, "COMMIT")
}

func (s *server) end(conn *sql.Conn, command string) error {
	return s.pulse.bound(context.Background(), func(ctx context.Context) error {
		return conn.Raw(func(raw any) error {
			done, err := raw.(*stdlib.Conn).Conn().Exec(ctx, command)
			if err == nil && done.String() != command {
				return errors.New("a statement failed, and the transaction was undone")
			}
			return err
		})
	})
}

// turns lines up this process's writes of one lock, so that they do not each
// hold a connection while they wait.
type turns struct {
	mu    sync.Mutex
	lines map[int64]*line
}

type line struct {
	turn    chan struct{} // holds a value while a write runs
	members int
}

func (t *turns) join(key int64) (turn chan struct{}, leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[int64]*line{}
	}
	l := t.lines[key]
	if l == nil {
		l = &line{turn: make(chan struct{}, 1)}
		t.lines[key] = l
	}
	l.members++
	return l.turn, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if l.members--; l.members == 0 {
			delete(t.lines, key)
		}
	}
}
