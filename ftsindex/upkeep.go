package ftsindex

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"
)

// KeepCurrent has a Store with a Source catch its files up after each sweep until
// it closes, so that what was deleted or replaced leaves them without a search.
// It is for the one process that a directory belongs to.
func (s *Store) KeepCurrent() {
	if s.source == nil {
		return
	}
	s.sweeper.Go(func() { // beside the sweeps, which a long catching up must not delay
		var reached map[Partition]Position
		for failing := false; ; {
			select {
			case targets := <-s.swept:
				var err error
				if reached, err = s.refreshAll(targets, reached); err != nil && !failing && s.life.Err() == nil {
					s.log.Warn("search indexes could not be brought up to date; this is tried again", "error", err.Error())
				}
				failing = err != nil
			case <-s.life.Done():
				return
			}
		}
	})
}

// refreshAll passes over the files that were at their heads before, and returns those that are now.
func (s *Store) refreshAll(targets []target, before map[Partition]Position) (reached map[Partition]Position, failure error) {
	reached = make(map[Partition]Position, len(targets))
	for _, t := range targets {
		done := before[t.Partition] == t.head
		if !done {
			err := s.files.use(s.life, t.fileName(), false, func(f *file) (err error) {
				done, err = s.refresh(s.life, f, t)
				return err
			})
			failure = cmp.Or(failure, err)
		}
		if done {
			reached[t.Partition] = t.head
		}
	}
	return reached, failure
}

// refresh catches a file up and empties its log, or removes it if it cannot
// catch up. This is no use of the file, which expires when it would have.
func (s *Store) refresh(ctx context.Context, f *file, t target) (done bool, err error) {
	idle, err := os.Stat(f.path)
	if err != nil {
		return false, unlessMissing(err)
	}
	defer func() {
		_ = os.Chtimes(f.path, time.Time{}, idle.ModTime()) // at worst the index expires late
		f.touched.Store(0)
	}()
	err = f.blame(s.catchUp(ctx, f, t))
	if errors.Is(err, ErrDiverged) || isDamaged(err) || f.moved() {
		return false, s.files.discard(f)
	} else if err != nil {
		return false, err
	}
	return f.db.TryEmptyLog(ctx)
}
