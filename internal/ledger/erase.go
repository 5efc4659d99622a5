package ledger

import (
	"context"
	"errors"
	"math"
	"time"
)

// Erase deletes a tenant's records, overwrites their bytes in a file, and
// returns how many there were. Calls that end after it has begun may remain.
func (s *Store) Erase(ctx context.Context, realm, tenant string) (erased int, err error) {
	buffer := new([]byte)
	if err := s.packAll(ctx, buffer); err != nil {
		return 0, err
	}
	var holding []candidate
	walk := scan{Filter: OfTenant(realm, tenant), before: math.MaxInt64}
	err = s.read(ctx, func(tx txn) (err error) {
		holding, err = walk.candidates(tx)
		return err
	})
	for i := 0; i < len(holding) && err == nil; i++ {
		var count int
		count, err = s.repackWithout(holding[i].id, walk.matches, buffer)
		erased, err = erased+count, errors.Join(err, ctx.Err())
	}
	if err != nil {
		return erased, err
	}
	return erased, s.scrub(ctx)
}

// packAll packs every batch that there is so far. It goes by their numbers, as replicas' clocks differ.
func (s *Store) packAll(ctx context.Context, buffer *[]byte) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	end, err := s.End(ctx)
	for err == nil {
		var waiting int
		if waiting, err = s.unpackedBytes(ctx, end); err != nil || waiting == 0 {
			break
		}
		_, err = s.packOldest(min(waiting, segmentBytes), time.Time{}, buffer)
	}
	return err
}

// repackWithout takes some records out of one segment.
func (s *Store) repackWithout(id int64, unwanted func(head *Record) bool, kept *[]byte) (erased int, err error) {
	*kept = (*kept)[:0]
	began := time.Now()
	err = s.write(tidying, func(tx txn) error {
		var count int
		if err := tx.QueryRow(`SELECT coalesce(max(blocks), 0) FROM ledger_segments WHERE id = $1`, id).Scan(&count); err != nil {
			return err
		}
		walk := scan{before: math.MaxInt64, visit: func(head *Record, f frame) error {
			if unwanted(head) {
				erased++
			} else {
				*kept = append(*kept, f...)
			}
			return nil
		}}
		if err := walk.segment(tx, candidate{id, firstBlocks(count)}); err != nil || erased == 0 {
			return err
		}
		packed, err := pack(*kept)
		if err == nil {
			err = tx.deleteSegment(id)
		}
		if err != nil {
			return err
		}
		return tx.insertSegment(id, packed)
	})
	// SQLite's lock has no queue: a gateway in another process gets it only if it is left free.
	time.Sleep(time.Since(began))
	return erased, err
}
