package sqltools

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
)

// minValueBytes is the largest value that a statement may handle, unless max_bytes is higher.
const minValueBytes = 8 << 20

// file is one database, with its grants and sessions.
type file struct {
	path            string
	grants          []*grant
	rules           int
	valueBytes      int
	atStart         map[*rule]*binding
	readers, writer *pool
}

func newFile(path string) *file {
	f := &file{path: path, valueBytes: minValueBytes, atStart: map[*rule]*binding{}}
	f.readers = &pool{file: f, slots: make(chan struct{}, max(8, 2*runtime.GOMAXPROCS(0)))}
	f.writer = &pool{file: f, slots: make(chan struct{}, 1), writable: true}
	return f
}

func (f *file) add(g *grant) {
	f.grants, f.valueBytes = append(f.grants, g), max(f.valueBytes, g.limits.bytes)
	for _, r := range g.rules {
		r.id = f.rules
		f.rules++
	}
}

// check binds every rule.
func (f *file) check(ctx context.Context) error {
	return f.readers.run(ctx, "", "", func(s *session) (err error) {
		for _, g := range f.grants {
			for _, r := range g.rules {
				if f.atStart[r], err = s.binding(r); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// resolve follows symbolic links, which may not leave any grant's directory.
func (f *file) resolve() (string, error) {
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		return "", fmt.Errorf("name a SQLite file that exists: %w", err)
	}
	for _, g := range f.grants {
		directory, err := filepath.EvalSymlinks(g.directory)
		if err != nil {
			return "", err
		}
		if _, err := within(directory, path); err != nil {
			return "", err
		}
	}
	return path, nil
}
