// Package backup copies a whole installation: to a file or from one, on either
// store and beside running gateways, or straight into another.
//
// All three move the same sequence of parts: the documents, and the rows of
// every declared table. It knows nothing of what the rows mean, so a new table
// needs no change here.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/ledger"
)

// ErrHasData means that the target was left alone because it is in use.
var ErrHasData = errors.New("the target already has data")

// Counts is what was copied.
type Counts struct {
	Documents int64
	// Rows holds each table's number.
	Rows map[string]int64
}

// Empty reports whether there was nothing but what every new installation has.
func (c Counts) Empty() bool {
	for table, rows := range c.Rows {
		if rows > 0 && !slices.Contains(unasked, table) {
			return false
		}
	}
	return c.Documents == 0
}

func (c *Counts) note(all []*table) {
	c.Rows = map[string]int64{}
	for _, one := range all {
		c.Rows[one.Name] = one.Rows
	}
}

// Write writes a backup to w. It holds every write that was acknowledged before it began.
func Write(ctx context.Context, from db.Location, w io.Writer) (counts Counts, err error) {
	err = with(ctx, from, reading, func(source *installation) error {
		return encode(w, func(emit func(*part) error) error { return source.dump(ctx, &counts, emit) })
	})
	return counts, err
}

// Restore puts the archive in place of all that an installation holds. Unless
// replace is set, it refuses one that has data. Running gateways notice within
// a fraction of a second.
func (a *Archive) Restore(ctx context.Context, to db.Location, replace bool) (counts Counts, err error) {
	err = with(ctx, to, filling, func(target *installation) (err error) {
		counts, err = target.load(ctx, replace, a.decode)
		return err
	})
	return counts, err
}

// Copy is Write and Restore without the file, from SQLite to an installation that has
// no data. It refuses a source that is in use, whose later writes would stay behind.
func Copy(ctx context.Context, from, to db.Location) (counts Counts, err error) {
	err = with(ctx, from, leaving, func(source *installation) error {
		return with(ctx, to, filling, func(target *installation) (err error) {
			counts, err = target.load(ctx, false, func(emit func(*part) error) error { return source.dump(ctx, new(Counts), emit) })
			return err
		})
	})
	return counts, err
}

// installation is an open one.
type installation struct {
	db *db.DB
	// These are nil on PostgreSQL.
	ledger *ledger.Store // also if there is none
	index  *ftsindex.Store
}

// purpose is what an installation is opened for.
type purpose int

const (
	reading purpose = iota
	leaving         // reading, while nobody else has it open
	filling         // the only one that creates it
)

// with runs work on an installation.
func with(ctx context.Context, where db.Location, why purpose, work func(*installation) error) (err error) {
	create := why == filling
	if _, err := os.Stat(filepath.Join(where.DataDir, db.FileName)); err != nil && where.Postgres == "" && !create {
		return fmt.Errorf("%s holds no data: %w", where, err)
	}
	in := new(installation)
	if why == leaving {
		in.db, err = db.OpenAlone(ctx, where.DataDir)
	} else {
		in.db, err = db.Open(ctx, where)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", where, err)
	}
	defer func() { err = errors.Join(err, in.db.Close()) }()
	if in.db.Shared() {
		return work(in)
	}
	open := ledger.OpenStore
	if create {
		open = ledger.CreateStore
	}
	if in.ledger, err = open(ctx, where); err == nil {
		defer func() { err = errors.Join(err, in.ledger.Close()) }()
	} else if create || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if in.index, err = app.OpenIndex(&config.Config{DataDir: where.DataDir}, in.db, slog.Default()); err != nil {
		return err
	}
	return errors.Join(work(in), in.index.Close())
}

func (in *installation) eachDocument(ctx context.Context, t tables, visit func(*documents.Entry) error) error {
	if t.shared {
		return documents.DumpShared(t.main.Reader, visit)
	}
	return documents.DumpFiles(ctx, in.index, visit)
}

// snapshot gives work one state of each database.
func (in *installation) snapshot(ctx context.Context, work func(tables) error) error {
	return in.db.Snapshot(ctx, func(r db.Reader) error {
		t := in.tables(&db.Tx{Reader: r})
		if in.ledger == nil {
			return work(t)
		}
		return in.ledger.Snapshot(ctx, func(r db.Reader) error {
			t.ledger = &db.Tx{Reader: r}
			return work(t)
		})
	})
}

// transact runs work while nothing else writes to the tables.
func (in *installation) transact(ctx context.Context, work func(tables) error) error {
	return in.db.Write(ctx, db.Everything, func(main *db.Tx) error {
		t := in.tables(main)
		if in.ledger == nil {
			return work(t)
		}
		return in.ledger.Transact(func(records *db.Tx) error {
			t.ledger = records
			return work(t)
		})
	})
}

func (in *installation) tables(main *db.Tx) tables {
	t := tables{main: main, shared: in.db.Shared(), declared: in.db.Tables()}
	if t.shared {
		t.ledger = main
	}
	return t
}
