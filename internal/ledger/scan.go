package ledger

import (
	"bytes"
	"context"
	"database/sql"
	"slices"
)

// scan is one walk over the records that match a filter.
type scan struct {
	Filter
	// after and before bound the sequence numbers, exclusively.
	after, before int64
	backward      bool
	// anyOf, if set, lets the walk skip blocks that hold none of these keys.
	anyOf []key
	// visit sees each match, of which only the head is decoded. Neither
	// argument outlasts the call. It returns errEnough to end the walk.
	visit func(head *Record, f frame) error

	head   Record
	buffer []byte
}

// candidate is the blocks of one segment that may hold matches.
type candidate struct {
	id     int64
	blocks blockSet
}

// query runs work on a state of the tables that has this process's records. If
// those cannot be written, it still shows the rest.
func (s *Store) query(ctx context.Context, work func(txn) error) error {
	_ = s.settle(ctx)
	return s.read(ctx, work)
}

func (s *scan) run(ctx context.Context, tx txn) error {
	parts := []func(context.Context, txn) error{s.segments, s.batches}
	for _, part := range inOrder(parts, s.backward) {
		if err := part(ctx, tx); err != nil {
			return unlessEnough(err)
		}
	}
	return nil
}

func inOrder[T any](list []T, backward bool) []T {
	if backward {
		slices.Reverse(list)
	}
	return list
}

func (s *scan) batches(_ context.Context, tx txn) error {
	query, args := `SELECT frames FROM ledger_batches WHERE id > $1`, []any{s.after}
	if s.ContextID != "" {
		holds := ` AND instr(frames, $2) > 0`
		if tx.shared {
			holds = ` AND position($2 IN frames) > 0`
		}
		query, args = query+holds, append(args, []byte(s.ContextID))
	}
	if query += ` ORDER BY id`; s.backward {
		query += ` DESC`
	}
	var run sql.RawBytes
	return tx.each(query, args, []any{&run}, func() error { return s.frames(run) })
}

func (s *scan) segments(ctx context.Context, tx txn) error {
	candidates, err := s.candidates(tx)
	if err != nil {
		return err
	}
	for _, c := range inOrder(candidates, s.backward) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.segment(tx, c); err != nil {
			return err
		}
	}
	return nil
}

// candidates narrows the segments by sequence number, time and index.
func (s *scan) candidates(tx txn) ([]candidate, error) {
	var (
		all   []candidate
		id    int64
		count int
	)
	since, until := s.period()
	err := tx.each(`SELECT id, blocks FROM ledger_segments WHERE id > $1 AND latest >= $2 AND earliest <= $3 ORDER BY id`,
		[]any{s.after, since, until}, []any{&id, &count}, func() error {
			if all = append(all, candidate{id, firstBlocks(count)}); id >= s.before {
				return errEnough
			}
			return nil
		})
	if err := unlessEnough(err); err != nil || all == nil {
		return nil, err
	}
	for _, keys := range append(slices.Collect(slices.Chunk(s.keys(), 1)), s.anyOf) {
		if keys == nil {
			continue
		}
		found, err := tx.lookUp(keys, all[0].id)
		if err != nil {
			return nil, err
		}
		for i := range all {
			all[i].blocks &= found[all[i].id]
		}
	}
	return slices.DeleteFunc(all, func(c candidate) bool { return c.blocks == 0 }), nil
}

func (s *scan) segment(tx txn, c candidate) (err error) {
	var ids []int64
	for block := range maxBlocks {
		if c.blocks&(1<<block) != 0 {
			ids = append(ids, blockID(c.id, block))
		}
	}
	for _, id := range inOrder(ids, s.backward) {
		var packed []byte
		if err := tx.QueryRow(`SELECT frames FROM ledger_blocks WHERE id = $1`, id).Scan(&packed); err != nil {
			return err
		}
		if s.buffer, err = decompress(packed, s.buffer); err != nil {
			return err
		}
		if err := s.frames(s.buffer); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) frames(run []byte) error {
	id := []byte(s.ContextID)
	for _, f := range inOrder(slices.Collect(frames(run)), s.backward) {
		if len(f) > 0 && !bytes.Contains(f, id) { // far cheaper than decoding
			continue
		}
		if err := f.readHead(&s.head); err != nil {
			return err
		}
		if s.head.Seq <= s.after || s.head.Seq >= s.before || !s.matches(&s.head) {
			continue
		}
		if err := s.visit(&s.head, f); err != nil {
			return err
		}
	}
	return nil
}
