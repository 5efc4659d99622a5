package ftsindex

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ctxgate/ctxgate/ftsindex/internal/segment"
)

// A page of documents ends at whichever of these it reaches first.
const (
	pageDocuments = 2048
	pageBytes     = 8 << 20
)

const selectDocuments = `SELECT num, id, title, time, fields, text FROM documents_@ `

// numbered is a stored document.
type numbered struct {
	num uint32
	Document
}

func unnumbered(page []numbered) []Document {
	docs := make([]Document, len(page))
	for i, d := range page {
		docs[i] = d.Document
	}
	return docs
}

// appendRow appends the values of a row of the documents table.
func (d numbered) appendRow(args []any) ([]any, error) {
	var when, fields []byte
	var err error
	if !d.Time.IsZero() {
		when = d.Time.AppendFormat(nil, time.RFC3339Nano)
	}
	if len(d.Fields) > 0 {
		fields, err = json.Marshal(d.Fields)
	}
	return append(args, int64(d.num), d.ID, d.Title, string(when), string(fields), d.Text), err
}

func scanDocument(rows *sql.Rows) (d numbered, err error) {
	var when, fields string
	if err := rows.Scan(&d.num, &d.ID, &d.Title, &when, &fields, &d.Text); err != nil {
		return d, err
	}
	if when != "" {
		d.Time, err = time.Parse(time.RFC3339Nano, when)
	}
	if fields != "" && err == nil {
		err = json.Unmarshal([]byte(fields), &d.Fields)
	}
	if err != nil {
		return d, fmt.Errorf("document %d: %w: %w", d.num, segment.ErrDamaged, err)
	}
	return d, nil
}

// readPage returns the first page of the documents that where selects.
func (c *collection) readPage(s *statements, where string, args ...any) ([]numbered, error) {
	var page []numbered
	size := 0
	err := s.each(c.sql(selectDocuments+where), args, func(rows *sql.Rows) error {
		d, err := scanDocument(rows)
		page, size = append(page, d), size+d.Size()
		if err == nil && (len(page) == pageDocuments || size >= pageBytes) {
			return errEnough
		}
		return err
	})
	return page, err
}

// eachPage passes fn the documents numbered from and later, in order.
func (c *collection) eachPage(ctx context.Context, s *statements, from uint32, fn func([]numbered) error) error {
	for ctx.Err() == nil {
		page, err := c.readPage(s, `WHERE num >= ? ORDER BY num`, from)
		if err != nil || len(page) == 0 {
			return err
		}
		from = page[len(page)-1].num + 1
		if err := fn(page); err != nil {
			return err
		}
	}
	return ctx.Err()
}
