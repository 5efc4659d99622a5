package ledger

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	segmentBytes = 2 << 20
	blockBytes   = 64 << 10
	maxBlocks    = 32 // one for each bit of a blockSet
)

// blockSet names some of a segment's blocks.
type blockSet uint32

func firstBlocks(count int) blockSet { return blockSet(uint64(1)<<count - 1) }

// The options are constant, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2*blockBytes))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil)
		return decoder
	})
)

func decompress(packed, buffer []byte) ([]byte, error) {
	data, err := decompressor().DecodeAll(packed, buffer[:0])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return data, nil
}

// segment is a run of records, packed for storage.
type segment struct {
	earliest, latest int64
	blocks           [][]byte
	keys             [buckets][]byte
	points           []byte
	// bytes is the size of all that, and throttled the share of it that calls refused for their rate take.
	bytes, throttled int64
}

func pack(run []byte) (*segment, error) {
	s := &segment{earliest: math.MaxInt64, latest: math.MinInt64}
	var (
		head       Record
		chart      pointWriter
		start, end int
		throttled  int64
	)
	index, target := make(keyIndex, len(run)/256), max(blockBytes, len(run)/maxBlocks+1)
	for f := range frames(run) {
		if err := f.readHead(&head); err != nil {
			return nil, err
		}
		s.earliest, s.latest = min(s.earliest, head.Time.UnixMicro()), max(s.latest, head.Time.UnixMicro())
		index.add(&head, len(s.blocks))
		if chart.add(&head); head.throttled() {
			throttled += int64(len(f))
		}
		if end += len(f); end-start >= target || end == len(run) {
			s.blocks = append(s.blocks, compressor().EncodeAll(run[start:end], make([]byte, 0, (end-start)/2)))
			start = end
		}
	}
	s.keys, s.points = index.encode(), compressor().EncodeAll(chart.data, nil)
	for _, row := range slices.Concat(s.blocks, s.keys[:], [][]byte{s.points}) {
		s.bytes += int64(len(row))
	}
	s.throttled = s.bytes * throttled / int64(max(len(run), 1))
	return s, nil
}

func blockID(segment int64, block int) int64 { return segment*maxBlocks + int64(block) }

func (tx txn) insertSegment(id int64, s *segment) error {
	if len(s.blocks) == 0 {
		return nil
	}
	for i, block := range s.blocks {
		if err := tx.exec(`INSERT INTO ledger_blocks VALUES ($1, $2)`, blockID(id, i), block); err != nil {
			return err
		}
	}
	for bucket, entries := range s.keys {
		if entries == nil {
			continue
		}
		if err := tx.exec(`INSERT INTO ledger_keys VALUES ($1, $2)`, bucketID(bucket, id), entries); err != nil {
			return err
		}
	}
	if err := tx.exec(`INSERT INTO ledger_points VALUES ($1, $2)`, id, s.points); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO ledger_segments VALUES ($1, $2, $3, $4, $5, $6)`, id, s.earliest, s.latest, len(s.blocks), s.bytes, s.throttled)
}

func (tx txn) deleteSegment(id int64) error {
	for bucket := range buckets {
		if err := tx.exec(`DELETE FROM ledger_keys WHERE id = $1`, bucketID(bucket, id)); err != nil {
			return err
		}
	}
	if err := tx.exec(`DELETE FROM ledger_blocks WHERE id BETWEEN $1 AND $2`, blockID(id, 0), blockID(id, maxBlocks-1)); err != nil {
		return err
	}
	return cmp.Or(tx.exec(`DELETE FROM ledger_points WHERE id = $1`, id), tx.exec(`DELETE FROM ledger_segments WHERE id = $1`, id))
}
