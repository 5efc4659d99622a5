package ftsindex

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// maxAttempts bounds how often one call starts over because a file was removed under it.
const maxAttempts = 5

// errMoved means that a file lost its name while it was in use.
var errMoved = errors.New("the search index was removed while it was in use")

// target is a partition's file, and what its Source held once a call had begun.
type target struct {
	Partition
	head  Position
	asked time.Time
}

// current runs fn with partitions whose files hold every write acknowledged so
// far. With a Source, it leaves out those that have none.
func (s *Store) current(ctx context.Context, partitions []Partition, fn func([]Partition) error) error {
	if s.source == nil {
		return fn(partitions)
	}
	for attempt := 1; ; attempt++ {
		asked := time.Now()
		heads, err := s.source.Heads(ctx, partitions)
		if err != nil {
			return err
		}
		var targets []target
		var held []Partition
		for i, p := range partitions {
			if p.epoch = heads[i].Epoch; p.epoch != 0 {
				targets, held = append(targets, target{p, heads[i], asked}), append(held, p)
			}
		}
		err = s.hold(ctx, targets, func() error { return fn(held) })
		if !errors.Is(err, errMoved) || attempt == maxAttempts {
			return err
		}
	}
}

// hold brings the targets' files up to date, and runs fn while they stay open.
// It removes a file that is of no more use, and then fails with errMoved.
func (s *Store) hold(ctx context.Context, targets []target, fn func() error) error {
	if len(targets) == 0 {
		return fn()
	}
	t := targets[0]
	return s.files.use(ctx, t.fileName(), true, func(f *file) error {
		err := f.blame(s.catchUp(ctx, f, t))
		useless := errors.Is(err, ErrDiverged)
		if err == nil {
			f.touch()
			err = s.hold(ctx, targets[1:], fn)
		}
		if damage, ok := errors.AsType[*DamagedError](err); ok && damage.Path == f.path {
			useless = true
			s.log.WarnContext(ctx, "a search index is damaged, so it is built afresh", "file", f.path, "error", damage.Err.Error())
		}
		if useless || err != nil && f.lostLog() {
			if err := s.files.discard(f); err != nil {
				return err
			}
		}
		// What fn read under this name may have been another file, or none.
		if f.moved() {
			return errMoved
		}
		return err
	})
}

// catchUp has one call at a time do the work, for all that were waiting when it began.
func (s *Store) catchUp(ctx context.Context, f *file, t target) error {
	if reached := f.reached.Load(); reached != nil && *reached == t.head {
		return nil
	}
	select {
	case f.following <- struct{}{}:
		defer func() { <-f.following }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if f.followed.After(t.asked) {
		return nil
	} else if f.moved() {
		return errMoved
	}
	began := time.Now()
	// Were this to end with the caller's patience, a large index might never be built.
	reached, edited, err := s.follow(s.life, f, t)
	if err != nil {
		return err
	}
	if f.followed = began; reached == t.head {
		f.followed = t.asked // the Source may not have been asked since
	}
	f.reached.Store(&reached)
	for _, c := range edited {
		s.warm(ctx, f, t.Partition, c)
	}
	return nil
}

// follow applies the changes that a file lacks, a page at a time. One
// transaction takes them all, so searches only ever see a state that the Source had.
func (s *Store) follow(ctx context.Context, f *file, t target) (latest Position, edited map[string]*collection, err error) {
	edited = map[string]*collection{}
	err = f.write(ctx, func(tx *statements) error {
		latest = Position{Epoch: t.epoch}
		if _, err := tx.one(`SELECT number, mark FROM position`, nil, &latest.Number, &latest.Mark); err != nil || latest == t.head {
			return err
		}
		after := latest.Number
		if after == 0 {
			latest = t.head
		}
		write, err := numberWrite(tx, t.Partition)
		for first := latest; err == nil; {
			var page []Change
			if latest, page, err = s.source.Changes(ctx, after, first, latest); err != nil {
				break
			}
			if err = applyChanges(ctx, tx, write, page, edited); len(page) == 0 || page[len(page)-1].Number == latest.Number {
				return cmp.Or(err, tx.exec(`REPLACE INTO position VALUES (1, ?, ?)`, latest.Number, latest.Mark))
			}
			after = page[len(page)-1].Number
		}
		return err
	})
	return latest, edited, err
}

// applyChanges keeps each collection's documents in the Source's order, which breaks ties in ranking.
func applyChanges(ctx context.Context, tx *statements, write int64, page []Change, edited map[string]*collection) error {
	groups := map[string][]Change{}
	for _, change := range page {
		groups[change.Collection] = append(groups[change.Collection], change)
	}
	for name, changes := range groups {
		docs, deleted, err := sortChanges(changes)
		if err != nil {
			return err
		}
		edited[name], err = editCollection(ctx, tx, name, write, func(e *editor) error { return cmp.Or(e.delete(deleted), e.upsert(ctx, docs)) })
		if err != nil {
			return err
		}
	}
	return nil
}

func sortChanges(changes []Change) (docs []Document, deleted []string, err error) {
	for _, change := range changes {
		if change.Body == nil {
			deleted = append(deleted, change.ID)
			continue
		}
		d, err := change.Document()
		if err != nil {
			return nil, nil, err
		}
		docs = append(docs, d)
	}
	return docs, deleted, nil
}
