package ledger

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"
)

// keepTidy packs batches and applies retention, away from the writer.
func (l *Ledger) keepTidy() {
	var failed bool
	for buffer := new([]byte); ; {
		select {
		case <-l.tidy:
		case <-time.After(min(l.config.Load().grain(), time.Minute)):
		case <-l.closing:
			return
		}
		err := l.tidyUp(l.config.Load(), buffer)
		if err != nil && !failed {
			l.log.Warn("the ledger could not be packed or trimmed; this is tried again", "error", err)
		}
		failed = err != nil
	}
}

// tidyUp works in short transactions, so that the writer gets its turns.
func (l *Ledger) tidyUp(config *Config, buffer *[]byte) error {
	for {
		var dropped bool
		packed, err := l.packOldest(config.segmentBytes(), time.Now().Add(-config.grain()), buffer)
		if config != nil {
			var dropErr error
			dropped, dropErr = l.dropOldest(time.Now().Add(-config.retention()), config.maxSize(), buffer)
			err = errors.Join(err, dropErr)
		}
		select {
		case <-l.closing:
			return err
		default:
		}
		if err != nil || !packed && !dropped {
			return err
		}
	}
}

// packOldest turns the oldest batches into a segment, if they fill one or the
// first of them was written before stale. It reports whether to go on.
func (s *Store) packOldest(size int, stale time.Time, buffer *[]byte) (bool, error) {
	s.packing.Lock()
	defer s.packing.Unlock()
	last, err := s.readOldest(size, stale, buffer)
	if err != nil || last == 0 {
		return false, err
	}
	packed, err := pack(*buffer)
	if err != nil {
		return false, err
	}
	return true, s.write(tidying, func(tx txn) error {
		// Another process may have packed these batches meanwhile.
		if now, _, err := tx.unpacked(last); err != nil || now != len(*buffer) {
			return err
		}
		if err := tx.exec(`DELETE FROM ledger_batches WHERE id <= $1`, last); err != nil {
			return err
		}
		return tx.insertSegment(last, packed)
	})
}

// unpacked gives the size of the batches up to last, and when the first was written.
func (tx txn) unpacked(last int64) (size int, written int64, err error) {
	err = tx.QueryRow(`SELECT coalesce(sum(length(frames)), 0), coalesce(min(written), 0) FROM ledger_batches WHERE id <= $1`,
		last).Scan(&size, &written)
	return size, written, err
}

func (s *Store) unpackedBytes(ctx context.Context, last int64) (size int, err error) {
	err = s.read(ctx, func(tx txn) (err error) {
		size, _, err = tx.unpacked(last)
		return err
	})
	return size, err
}

// readOldest fills buffer with the batches that are due, and returns the id of the last.
func (s *Store) readOldest(size int, stale time.Time, buffer *[]byte) (last int64, err error) {
	*buffer = (*buffer)[:0]
	err = s.read(context.Background(), func(tx txn) error {
		if have, written, err := tx.unpacked(math.MaxInt64); err != nil || have < size && written >= stale.UnixMicro() {
			return err
		}
		var run sql.RawBytes
		return tx.each(`SELECT id, frames FROM ledger_batches ORDER BY id`, nil, []any{&last, &run}, func() error {
			if *buffer = append(*buffer, run...); len(*buffer) >= size {
				return errEnough
			}
			return nil
		})
	})
	return last, unlessEnough(err)
}

// dropOldest deletes one segment that has expired, or makes some room, or gives
// back some space that the ledger may not keep. It reports whether it did any.
//
// Calls refused for their rate cost their caller nothing, so beyond a tenth of
// the size they make room before anyone's other records do.
func (s *Store) dropOldest(expiry time.Time, maxSize int64, buffer *[]byte) (bool, error) {
	var used, throttled int64
	var expired, oldest, flooded sql.NullInt64
	err := s.read(context.Background(), func(tx txn) (err error) {
		if used, err = s.used(tx); err != nil {
			return err
		}
		return tx.QueryRow(`SELECT (SELECT min(id) FROM ledger_segments WHERE latest < $1), min(id), coalesce(sum(throttled), 0),
			(SELECT id FROM ledger_segments ORDER BY throttled DESC, id LIMIT 1) FROM ledger_segments`,
			expiry.UnixMicro()).Scan(&expired, &oldest, &throttled, &flooded)
	})
	// What arrives before the next round has to fit as well.
	full := used > maxSize-min(maxSize/4, 4*segmentBytes)
	switch {
	case err != nil:
		return false, err
	case expired.Valid:
		return true, s.write(tidying, func(tx txn) error { return tx.deleteSegment(expired.Int64) })
	case full && throttled > maxSize/10:
		_, err := s.repackWithout(flooded.Int64, (*Record).throttled, buffer)
		return true, err
	case full && oldest.Valid:
		return true, s.write(tidying, func(tx txn) error { return tx.deleteSegment(oldest.Int64) })
	}
	return s.shrink(maxSize)
}
