package ftsindex

import (
	"context"
	"database/sql"
	"slices"
	"strings"
)

// rowsPerStatement spreads the cost of a call into the driver over many rows.
const rowsPerStatement = 128

// editor changes one collection within one transaction.
type editor struct {
	*collection
	tx     *statements
	blocks map[uint32]*block // those changed
}

func newEditor(tx *statements, c *collection, write int64) *editor {
	c.written = write
	return &editor{collection: c, tx: tx, blocks: map[uint32]*block{}}
}

// upsert writes the index last and row by row: FTS5 flushes a new segment
// whenever a statement of many rows begins, or numbers go backwards.
func (e *editor) upsert(ctx context.Context, docs []Document) error {
	docs = lastOfEachID(docs)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	analysed := analyseAhead(ctx, docs)
	first := e.next
	for chunk := range slices.Chunk(docs, rowsPerStatement) {
		if err := e.store(chunk); err != nil {
			return err
		}
	}
	insert := e.sql(`INSERT INTO terms_@ (rowid, h, b, x) VALUES (?, ?, ?, ?)`)
	num := first
	for chunk := range analysed {
		for _, terms := range chunk {
			if err := e.tx.exec(insert, int64(num), terms.title, terms.text, terms.fields); err != nil {
				return err
			}
			if err := e.record(num, terms.words+1, microseconds(docs[num-first].Time)); err != nil {
				return err
			}
			num++
		}
	}
	return ctx.Err()
}

func lastOfEachID(docs []Document) []Document {
	last := make(map[string]int, len(docs))
	for i, d := range docs {
		last[d.ID] = i
	}
	if len(last) == len(docs) {
		return docs
	}
	kept := make([]Document, 0, len(last))
	for i, d := range docs {
		if last[d.ID] == i {
			kept = append(kept, d)
		}
	}
	return kept
}

// analyseAhead analyses docs while the caller is busy with SQLite, until ctx ends.
func analyseAhead(ctx context.Context, docs []Document) <-chan []indexed {
	chunks := make(chan []indexed, 32)
	go func() {
		defer close(chunks)
		var a analyser
		for chunk := range slices.Chunk(docs, rowsPerStatement) {
			terms := make([]indexed, len(chunk))
			for i, d := range chunk {
				terms[i] = a.analyse(d)
			}
			select {
			case chunks <- terms:
			case <-ctx.Done():
				return
			}
		}
	}()
	return chunks
}

// store puts docs in the documents table, in place of any with their ids.
func (e *editor) store(docs []Document) (err error) {
	ids := make([]string, len(docs))
	args := make([]any, 0, 6*len(docs))
	for i, d := range docs {
		ids[i] = d.ID
		if args, err = (numbered{e.next, d}).appendRow(args); err != nil {
			return err
		}
		e.next++
	}
	if err := e.remove(ids); err != nil {
		return err
	}
	return e.tx.exec(e.sql(`INSERT INTO documents_@ VALUES `)+repeated("(?,?,?,?,?,?)", len(docs)), args...)
}

func (e *editor) delete(ids []string) error {
	for chunk := range slices.Chunk(ids, rowsPerStatement) {
		if err := e.remove(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) remove(ids []string) error {
	args := make([]any, len(ids))
	for i, id := range ids {
		args[i] = id
	}
	var nums []uint32
	err := e.tx.each(e.sql(`DELETE FROM documents_@ WHERE id IN (`)+repeated("?", len(ids))+`) RETURNING num`, args, func(rows *sql.Rows) error {
		nums = append(nums, 0)
		return rows.Scan(&nums[len(nums)-1])
	})
	if err != nil {
		return err
	}
	slices.Sort(nums)
	for _, num := range nums {
		if err := e.tx.exec(e.sql(`DELETE FROM terms_@ WHERE rowid = ?`), int64(num)); err != nil {
			return err
		}
		if err := e.record(num, 0, 0); err != nil {
			return err
		}
	}
	return nil
}

func repeated(placeholder string, n int) string {
	return placeholder + strings.Repeat(","+placeholder, n-1)
}

// record sets a document's place in its block, and keeps the totals in step.
func (e *editor) record(num, size uint32, time int64) error {
	b, err := e.block(num / blockSize)
	if err != nil {
		return err
	}
	if size > 0 {
		e.documents++
		e.words += int64(size) - 1
	} else {
		e.documents--
		e.words -= int64(b.sizes[num%blockSize]) - 1
	}
	b.sizes[num%blockSize], b.times[num%blockSize] = size, time
	return nil
}

func (e *editor) block(index uint32) (*block, error) {
	if b := e.blocks[index]; b != nil {
		return b, nil
	}
	b := new(block)
	var data []byte
	found, err := e.tx.one(e.sql(`SELECT data FROM blocks_@ WHERE block = ?`), []any{index}, &data)
	if found {
		b, err = decodeBlock(data)
	}
	e.blocks[index] = b
	return b, err
}

// mergePages is how much merging each write does beyond FTS5's own, which lets
// small segments pile up; a term that is not cached costs a look-up in each.
const mergePages = 32

// finish writes the changed blocks and the totals.
func (e *editor) finish() error {
	if err := e.tx.exec(e.sql(`INSERT INTO terms_@ (terms_@, rank) VALUES ('merge', ?)`), mergePages); err != nil {
		return err
	}
	for index, b := range e.blocks {
		if err := e.tx.exec(e.sql(`REPLACE INTO blocks_@ VALUES (?, ?, ?)`), index, e.written, b.encode()); err != nil {
			return err
		}
	}
	return e.save(e.tx)
}
