package ftsindex

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

const descriptorBudget = 512

// fileSet keeps the most recently used files open. The shared file is outside
// the bound, so that a search which holds it and a tenant's cannot deadlock.
type fileSet struct {
	dir     string
	limit   int
	readers int
	// disposable says that the files are an index of a Source.
	disposable bool
	log        *slog.Logger

	mu      sync.Mutex // guards what follows, and each slot's users and place
	changed sync.Cond  // a file became idle or was closed
	slots   map[string]*slot
	idle    list.List // of tenants' *slot, least recently used first
	tenants int       // tenants' files that are open, opening or closing
	busy    int       // users of all slots, and files closing
	closed  bool
}

// slot is one file's place in a fileSet.
type slot struct {
	name  string
	open  func() (*file, error) // runs once
	users int
	place *list.Element
	// retired slots are out of the set, and are closed by their last user.
	retired bool
}

func newFileSet(dir string, limit int, disposable bool, log *slog.Logger) *fileSet {
	readers := min(max(runtime.GOMAXPROCS(0), 2), 8)
	// Each connection holds the file and its log, and all share one index of the log.
	descriptors := 2*(readers+1) + 1
	s := &fileSet{dir: dir, disposable: disposable, log: log, readers: readers, limit: cmp.Or(limit, descriptorBudget/descriptors-1), slots: map[string]*slot{}}
	s.changed.L = &s.mu
	return s
}

// use runs fn with the named file open. Unless create is set, a missing file is
// left missing and fn does not run.
func (s *fileSet) use(ctx context.Context, name string, create bool, fn func(*file) error) error {
	for ctx.Err() == nil {
		sl, err := s.acquire(ctx, name, create)
		if sl == nil {
			return err
		}
		f, err := sl.open()
		if err == nil && !f.moved() {
			defer s.release(sl, false)
			return f.blame(fn(f))
		}
		if s.release(sl, true); err != nil {
			return blame(filepath.Join(s.dir, name), err)
		}
	}
	return ctx.Err()
}

func (s *fileSet) acquire(ctx context.Context, name string, create bool) (*slot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed {
		if sl := s.slots[name]; sl != nil {
			if sl.place != nil {
				s.idle.Remove(sl.place)
				sl.place = nil
			}
			sl.users++
			s.busy++
			return sl, nil
		}
		path := filepath.Join(s.dir, name)
		if _, err := os.Stat(path); !create && errors.Is(err, os.ErrNotExist) {
			return nil, nil
		}
		switch {
		case !counted(name) || s.tenants < s.limit:
			s.slots[name] = &slot{name: name, open: sync.OnceValues(func() (*file, error) { return s.open(path) })}
			if counted(name) {
				s.tenants++
			}
		case s.idle.Len() > 0:
			s.evict(s.idle.Front().Value.(*slot))
		default:
			if err := s.wait(ctx); err != nil {
				return nil, err
			}
		}
	}
	return nil, ErrClosed
}

func (s *fileSet) open(path string) (*file, error) {
	if s.disposable {
		return openDisposable(path, s.readers)
	}
	return openFile(path, s.readers)
}

func counted(name string) bool { return !strings.HasPrefix(name, sharedStem) }

// wait lets go of mu until something changes or ctx ends.
func (s *fileSet) wait(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changed.Broadcast()
	})()
	s.changed.Wait()
	return ctx.Err()
}

// evict closes a file that has no users, letting go of mu meanwhile.
func (s *fileSet) evict(sl *slot) {
	if sl.place != nil {
		s.idle.Remove(sl.place)
	}
	if !sl.retired {
		delete(s.slots, sl.name)
	}
	s.busy++
	s.mu.Unlock()
	if err := sl.close(); err != nil {
		s.log.Warn("closing a search index failed", "file", sl.name, "error", err)
	}
	s.mu.Lock()
	s.busy--
	if !sl.retired && counted(sl.name) {
		s.tenants--
	}
	s.changed.Broadcast()
}

// release with retire set makes the next call open the file anew. A retired
// slot stops counting at once, since its users may be waiting for its successor.
func (s *fileSet) release(sl *slot, retire bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if retire && !sl.retired {
		sl.retired = true
		delete(s.slots, sl.name)
		if counted(sl.name) {
			s.tenants--
		}
		s.changed.Broadcast()
	}
	s.busy--
	if sl.users--; sl.users > 0 {
		return
	}
	if sl.retired {
		s.evict(sl)
	} else if counted(sl.name) {
		sl.place = s.idle.PushBack(sl)
	}
	s.changed.Broadcast()
}

// remove deletes a file. Those who have it open find that it has moved.
func (s *fileSet) remove(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return unlink(filepath.Join(s.dir, name))
}

// discard deletes an open file, but not one that has taken its name.
func (s *fileSet) discard(f *file) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.moved() {
		return nil
	}
	return unlink(f.path)
}

// closeMoved frees the room that deleted files take while they are open.
func (s *fileSet) closeMoved() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Collect(maps.Keys(s.slots)) {
		if sl := s.slots[name]; sl != nil && sl.users == 0 {
			if f, err := sl.open(); err == nil && f.moved() {
				s.evict(sl)
			}
		}
	}
}

func (sl *slot) close() error {
	if f, _ := sl.open(); f != nil { // its users were told why it did not open
		return f.close()
	}
	return nil
}

func (s *fileSet) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for s.busy > 0 {
		s.changed.Wait()
	}
	var err error
	for _, sl := range s.slots {
		err = errors.Join(err, sl.close())
	}
	clear(s.slots)
	return err
}
