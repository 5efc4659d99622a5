package db

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
)

// maxGroup bounds how many writes the first of a group waits for.
const maxGroup = 256

const maxYields = 2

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
	f.writing.Lock()
	defer f.writing.Unlock()
	group, tx := []*write{first}, f.kept.tx()
	_, err := tx.Exec("BEGIN IMMEDIATE")
	if err == nil {
		first.err = runWrite(first.fn, tx) // alone so far, it needs no savepoint
		err = first.err
	}
	for err == nil && len(group) < maxGroup {
		next := f.waiting()
		if next == nil {
			break
		}
		group, err = append(group, next), next.apply(tx)
	}
	if err == nil {
		_, err = tx.Exec("COMMIT")
	}
	if err != nil {
		_, _ = tx.Exec("ROLLBACK") // SQLite may have done so itself
	}
	for _, w := range group {
		if w.err == nil && err != nil {
			w.err = fmt.Errorf("write to %s: %w", FileName, err)
		}
		close(w.done)
	}
}

// waiting returns a write that is ready, or that becomes so when busy callers
// are given a turn: a commit costs more than several writes. An idle process
// does not wait.
func (f *file) waiting() *write {
	for yields := 0; ; yields++ {
		select {
		case next := <-f.writes:
			return next
		default:
		}
		if yields == maxYields {
			return nil
		}
		runtime.Gosched()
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
