package db

import (
	"context"
	"database/sql"
	"fmt"
	"runtime/debug"
)

// maxGroup bounds how many writes the first of a group waits for.
const maxGroup = 256

type write struct {
	fn   func(*Tx) error
	err  error
	done chan struct{}
}

func (f *file) write(ctx context.Context, _ string, fn func(*Tx) error) error {
	w := &write{fn: fn, done: make(chan struct{})}
	select {
	case f.writes <- w:
		<-w.done
		return w.err
	case <-f.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *file) serveWrites() {
	for {
		select {
		case first := <-f.writes:
			f.commitGroup(first)
		case <-f.closing:
			return
		}
	}
}

// commitGroup commits first and the writes that are waiting behind it.
func (f *file) commitGroup(first *write) {
	group, statements := []*write{first}, newFileTx(f.prepared)
	defer f.keepStatements(statements)
	tx := &Tx{Reader: Reader{context.Background(), statements}, exec: statements.exec}
	err := f.Write(context.Background(), func(inner *sql.Tx) error {
		statements.tx = inner
		for {
			if err := group[len(group)-1].apply(tx); err != nil || len(group) == maxGroup {
				return err
			}
			select {
			case next := <-f.writes:
				group = append(group, next)
			default:
				return nil
			}
		}
	})
	for _, w := range group {
		if w.err == nil && err != nil {
			w.err = fmt.Errorf("write to %s: %w", FileName, err)
		}
		close(w.done)
	}
}

// keepStatements prepares a finished transaction's new statements for later
// ones. Within it the pool had no connection to spare for that.
func (f *file) keepStatements(tx *fileTx) {
	for query := range tx.statements {
		if f.prepared[query] != nil {
			continue
		}
		if statement, err := f.Writer.Prepare(forSQLite(query)); err == nil {
			f.prepared[query] = statement
		}
	}
}

// apply runs the write under a savepoint. An error means that the transaction
// itself is lost, as on a full disk.
func (w *write) apply(tx *Tx) error {
	if _, err := tx.Exec("SAVEPOINT one_write"); err != nil {
		return err
	}
	if w.err = runWrite(w.fn, tx); w.err != nil {
		if _, err := tx.Exec("ROLLBACK TO one_write"); err != nil {
			// The text alone: another caller's error must not become this one's answer.
			return fmt.Errorf("%w, after: %s", err, w.err.Error())
		}
	}
	_, err := tx.Exec("RELEASE one_write")
	return err
}

// runWrite keeps one caller's panic from ending the process.
func runWrite(fn func(*Tx) error, tx *Tx) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a write: %v\n%s", cause, debug.Stack())
		}
	}()
	return fn(tx)
}
