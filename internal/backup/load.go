package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// unasked lists the tables that a gateway fills just by running. Rows in any other are data.
var unasked = []string{"secrets", "signing_keys", "switches_version", "ledger_head", "holds"}

// loader puts a sequence of parts in place of what an installation holds.
type loader struct {
	*installation
	replace bool
	counts  Counts

	pull    func() (*part, bool)
	current *part
	failure error // of the sequence
}

var errStopped = errors.New("the parts are no longer wanted")

func (in *installation) load(ctx context.Context, replace bool, produce func(emit func(*part) error) error) (Counts, error) {
	l := &loader{installation: in, replace: replace}
	pull, stop := iter.Pull(func(yield func(*part) bool) {
		l.failure = produce(func(p *part) error {
			if !yield(p) {
				return errStopped
			}
			return ctx.Err()
		})
	})
	defer stop()
	l.pull = pull
	err := l.advance()
	if err == nil && in.db.Shared() {
		err = l.intoServer(ctx)
	} else if err == nil {
		err = l.intoFiles(ctx)
	}
	return l.counts, err
}

// intoServer needs one transaction.
func (l *loader) intoServer(ctx context.Context) error {
	return l.transact(ctx, func(t tables) error {
		// Between two statements, a source on SQLite may be opening every tenant's file.
		if _, err := t.main.Exec(`SET LOCAL idle_in_transaction_session_timeout = '10min'`); err != nil {
			return err
		}
		if err := l.begin(ctx, t); err != nil {
			return err
		}
		if err := l.loadShared(ctx, t); err != nil {
			return err
		}
		return l.loadTables(t)
	})
}

// intoFiles does not hold the locks that calls need while it indexes the tenants' files.
func (l *loader) intoFiles(ctx context.Context) error {
	if err := l.snapshot(ctx, func(t tables) error { return l.begin(ctx, t) }); err != nil {
		return err
	}
	err := documents.LoadFiles(ctx, l.index, l.entries)
	begun := err == nil || l.counts.Documents > 0
	if err == nil {
		err = l.transact(ctx, func(t tables) error {
			if name, err := l.tableInUse(t); err != nil {
				return err
			} else if name != "" {
				return fmt.Errorf("a gateway has stored data meanwhile (%s), which only --replace discards", name)
			}
			return l.loadTables(t)
		})
	}
	if err != nil && begun {
		return fmt.Errorf("%w; some documents may have been replaced already, so restore again", err)
	}
	return err
}

func (l *loader) advance() error {
	var more bool
	if l.current, more = l.pull(); more {
		return nil
	}
	l.current = new(part)
	if l.failure == nil {
		return errDamaged
	}
	return l.failure
}

func (l *loader) checkVersions(t tables) error {
	if l.current.Header == nil {
		return errDamaged
	}
	theirs := l.current.Header.Versions
	ours, err := t.versions()
	if err != nil {
		return err
	}
	for _, owner := range slices.Sorted(maps.Keys(theirs)) {
		if theirs[owner] > ours[owner] {
			return fmt.Errorf("%s: format %d, where %d is the newest known: %w", owner, theirs[owner], ours[owner], sqlite.ErrNewerFormat)
		}
	}
	for owner, version := range ours {
		if their, present := theirs[owner]; their < version && (present || owner != ledger.Owner) {
			return fmt.Errorf("%s has an older format in the backup: restore it with the release that wrote it, then upgrade", owner)
		}
	}
	return l.advance()
}

// begin reads the header, and refuses parts that do not fit or a target that has data to keep.
func (l *loader) begin(ctx context.Context, t tables) error {
	if err := l.checkVersions(t); err != nil || l.replace {
		return err
	}
	if name, err := l.tableInUse(t); err != nil {
		return err
	} else if name != "" {
		return fmt.Errorf("%w (%s)", ErrHasData, name)
	}
	return l.eachDocument(ctx, t, func(*documents.Entry) error { return fmt.Errorf("%w (documents)", ErrHasData) })
}

// tableInUse names a table whose rows may not be discarded, if there is one.
func (l *loader) tableInUse(t tables) (string, error) {
	if l.replace {
		return "", nil
	}
	all, err := t.describe()
	for _, one := range all {
		if one.Rows > 0 && !slices.Contains(unasked, one.Name) {
			return one.Name, nil
		}
	}
	return "", err
}

// entries yields the documents that come next.
func (l *loader) entries(yield func(*documents.Entry, error) bool) {
	for l.current.Documents != nil {
		for _, d := range l.current.Documents {
			if l.counts.Documents++; !yield(d.entry(), nil) {
				return
			}
		}
		if err := l.advance(); err != nil {
			yield(nil, err)
			return
		}
	}
}

func (l *loader) loadShared(ctx context.Context, t tables) error {
	if err := documents.LoadShared(t.main, l.entries); err != nil {
		return err
	}
	var stored int64
	if err := l.eachDocument(ctx, t, func(*documents.Entry) error { stored++; return nil }); err != nil {
		return err
	}
	return sameCount("documents", stored, l.counts.Documents)
}

func (d *document) entry() *documents.Entry {
	partition := ftsindex.Tenant(d.Tenant)
	if d.Shared {
		partition = ftsindex.Shared()
	}
	return &documents.Entry{
		Partition: partition, Collection: d.Collection,
		Document: ftsindex.Document{ID: d.ID, Title: d.Title, Text: d.Text, Time: d.Time, Fields: d.Fields},
	}
}

func sameCount(what string, stored, given int64) error {
	if stored != given {
		return fmt.Errorf("%s: %d were stored of %d", what, stored, given)
	}
	return nil
}

// loadTables ends by leaving the mark that makes running gateways forget what they have cached.
func (l *loader) loadTables(t tables) error {
	if err := ledger.Refill(t.ledger, func() error { return l.refill(t) }); err != nil {
		return err
	}
	_, err := t.main.Exec(`INSERT INTO secrets VALUES ('restored', $1) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, []byte(rand.Text()))
	return err
}

func (l *loader) refill(t tables) error {
	names, err := t.names()
	if err != nil {
		return err
	}
	for _, name := range slices.Backward(names) {
		if _, err := t.holding(name).Exec(`DELETE FROM ` + quoted(name)); err != nil {
			return err
		}
	}
	var loaded []*table
	for l.current.End == nil {
		one := l.current.Table
		if one == nil || len(one.Columns) == 0 {
			return errDamaged
		} else if !slices.Contains(names, one.Name) {
			return fmt.Errorf("table %q: %w", one.Name, sqlite.ErrNewerFormat)
		} else if err := l.loadTable(t, one); err != nil {
			return fmt.Errorf("table %s: %w", one.Name, err)
		}
		loaded = append(loaded, one)
	}
	l.counts.note(loaded)
	return sameCount("documents", l.counts.Documents, l.current.End.Documents)
}

func (l *loader) loadTable(t tables, one *table) error {
	for {
		if err := l.advance(); err != nil {
			return err
		} else if l.current.Rows == nil {
			break
		} else if err := t.insert(one, l.current.Rows); err != nil {
			return err
		}
	}
	stored, err := t.count(one.Name)
	if err != nil {
		return err
	}
	return sameCount("rows", stored, one.Rows)
}
