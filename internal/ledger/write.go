package ledger

import (
	"context"
	"math"
	"time"
)

// writeBatches is the writer. A record that finds it idle is written at once.
func (l *Ledger) writeBatches() {
	var spare []byte
	for unpacked := 0; ; {
		select {
		case <-l.wake:
		case <-l.closing:
		}
		b, closed := l.take(spare)
		if spare = nil; b != nil {
			if !l.persist(b) {
				return
			}
			if size := l.config.Load().segmentBytes(); unpacked+len(b.frames) >= size {
				unpacked = 0
				l.keepPace(size)
			} else {
				unpacked += len(b.frames)
			}
			if cap(b.frames) <= segmentBytes {
				spare = b.frames[:0]
			}
		}
		if closed {
			return
		}
		select {
		case <-time.After(l.pause()):
		case <-l.hurry:
		case <-l.closing:
		}
	}
}

// pause is the least time between two batches that nobody waits for.
func (l *Ledger) pause() time.Duration {
	if l.shared {
		return shareEvery
	}
	return writeEvery
}

// keepPace has the batches packed. If records come faster than that is done,
// the writer packs too, which slows calls and keeps the ledger within its size.
func (l *Ledger) keepPace(size int) {
	defer signal(l.tidy)
	for buffer := new([]byte); ; {
		waiting, err := l.unpackedBytes(context.Background(), math.MaxInt64)
		if err != nil || waiting < 3*size {
			return
		}
		if _, err := l.packOldest(size, time.Time{}, buffer); err != nil {
			return // keepTidy meets and reports the same
		}
	}
}

// take starts a new batch in buffer and returns the old one, if it has records.
func (l *Ledger) take(buffer []byte) (b *batch, closed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open.count > 0 {
		l.writing, l.open = l.open, &batch{frames: buffer, number: l.open.number + 1}
	}
	return l.writing, l.closed
}

// persist tries until the batch is written. It gives up only once the ledger
// has been closing for some time.
func (l *Ledger) persist(b *batch) bool {
	for lastTries := patience / retryEvery; lastTries > 0; {
		began := time.Now()
		err := l.insert(b)
		if l.report(b, err); err == nil {
			return true
		}
		signal(l.tidy) // retention may make room
		time.Sleep(retryEvery)
		select {
		case <-l.closing:
			lastTries -= time.Since(began) / retryEvery
		default:
		}
	}
	return false
}

func (l *Ledger) report(b *batch, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && l.failure == nil {
		l.log.Error("the ledger cannot be written; its records wait in memory, and calls are refused if that lasts", "error", err)
	} else if err == nil && l.failure != nil {
		l.log.Info("the ledger can be written again")
	}
	if l.failure = err; err == nil {
		b.written, l.writing = true, nil
	}
	close(l.changed)
	l.changed = make(chan struct{})
}

// insert numbers a batch's records and stores them. Writers take turns from
// numbering to commit, so no reader sees a number before a lower one.
func (l *Ledger) insert(b *batch) error {
	kind := appending
	if b.durable {
		kind = appendingToDisk
	}
	return l.write(kind, func(tx txn) error {
		if tx.shared {
			if first, err := tx.claim(l.name, b); err != nil || !first {
				return err
			}
		}
		var last int64
		if err := tx.QueryRow(`UPDATE ledger_head SET last_seq = last_seq + $1 RETURNING last_seq`, b.count).Scan(&last); err != nil {
			return err
		}
		seq := last - int64(b.count)
		for f := range frames(b.frames) {
			seq++
			f.setSeq(seq)
		}
		return tx.exec(`INSERT INTO ledger_batches VALUES ($1, $2, $3)`, last, b.since.UnixMicro(), b.frames)
	})
}
