package backup

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/documents"
)

// A part is closed once it has this many bytes, or rows.
const (
	partBytes = 1 << 20
	partRows  = 200
)

// dump gives emit the installation's parts, and counts them.
func (in *installation) dump(ctx context.Context, counts *Counts, write func(*part) error) error {
	emit := func(p *part) error { return cmp.Or(write(p), ctx.Err()) }
	return in.snapshot(ctx, func(t tables) error {
		versions, err := t.versions()
		if err != nil {
			return err
		}
		if err := emit(&part{Header: &header{versions}}); err != nil {
			return err
		}
		if counts.Documents, err = in.dumpDocuments(ctx, t, emit); err != nil {
			return err
		}
		all, err := t.describe()
		if err != nil {
			return err
		}
		for _, one := range all {
			if err := t.dump(one, emit); err != nil {
				return fmt.Errorf("table %s: %w", one.Name, err)
			}
		}
		counts.note(all)
		return emit(&part{End: &end{counts.Documents}})
	})
}

func (in *installation) dumpDocuments(ctx context.Context, t tables, emit func(*part) error) (count int64, err error) {
	next, size := new(part), 0
	err = in.eachDocument(ctx, t, func(e *documents.Entry) error {
		d := e.Document
		next.Documents = append(next.Documents, document{e.Partition.IsShared(), e.Partition.Key(), e.Collection, d.ID, d.Title, d.Text, d.Time, d.Fields})
		count, size = count+1, size+d.Size()
		if size < partBytes && len(next.Documents) < partRows {
			return nil
		}
		full := next
		next, size = new(part), 0
		return emit(full)
	})
	if err != nil || next.Documents == nil {
		return count, err
	}
	return count, emit(next)
}

func (t tables) dump(one *table, emit func(*part) error) error {
	if err := emit(&part{Table: one}); err != nil {
		return err
	}
	values, places := make([]any, len(one.Columns)), make([]any, len(one.Columns))
	for i := range values {
		places[i] = &values[i]
	}
	next, size := new(part), 0
	err := t.each(one, func(row db.Row) error {
		if err := row.Scan(places...); err != nil {
			return err
		}
		for _, value := range values {
			c, err := cellOf(value)
			if err != nil {
				return err
			}
			next.Rows, size = append(next.Rows, c), size+len(c.Bytes)
		}
		if size < partBytes && len(next.Rows) < partRows*len(values) {
			return nil
		}
		full := next
		next, size = new(part), 0
		return emit(full)
	})
	if err != nil || next.Rows == nil {
		return err
	}
	return emit(next)
}
