package ftsindex

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxIdle is how long a Store with a Source keeps an index that nobody searches.
	MaxIdle = 24 * time.Hour
	// Sweeps take a hundredth of the time, within these pauses.
	minSweepPause = time.Second
	maxSweepPause = 15 * time.Second
)

// indexFile also matches a file's logs, which a crash may have left without it.
var indexFile = regexp.MustCompile(`^((?:shared|[0-9a-f]{64})\.([0-9a-f]+)\.db)(?:-wal|-shm)?$`)

// keepSweeping sweeps at once, for what was erased while this Store was closed, and then until it closes.
func (s *Store) keepSweeping() {
	for failing := false; ; {
		began := time.Now()
		left, err := s.sweep(s.life)
		select {
		case <-s.swept:
		default:
		}
		if left != nil {
			s.swept <- left
		}
		if err != nil && !failing && s.life.Err() == nil {
			s.log.Warn("unused search indexes could not be removed; this is tried again", "error", err.Error())
		}
		failing = err != nil
		select {
		case <-time.After(min(max(100*time.Since(began), minSweepPause), maxSweepPause)):
		case <-s.life.Done():
			return
		}
	}
}

// sweep removes the idle indexes, and those of partitions that were erased or replaced, and returns the rest.
func (s *Store) sweep(ctx context.Context) ([]target, error) {
	defer s.files.closeMoved()
	entries, err := os.ReadDir(s.files.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := map[int64]string{}
	for _, entry := range entries {
		parts := indexFile.FindStringSubmatch(entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), scratchPrefix) && isIdle(entry):
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.files.dir, entry.Name())))
		case parts == nil:
		case parts[0] == parts[1] && isIdle(entry):
			err = errors.Join(err, s.files.remove(parts[1]))
		default:
			epoch, _ := strconv.ParseInt(parts[2], 16, 64) // no partition has one that is out of range
			names[epoch] = parts[1]
		}
	}
	left, failed := s.removeEnded(ctx, names)
	return left, errors.Join(err, failed)
}

func isIdle(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > MaxIdle
}

func (s *Store) removeEnded(ctx context.Context, names map[int64]string) (left []target, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	asked := time.Now()
	live, err := s.source.Live(ctx, slices.Collect(maps.Keys(names)))
	if err != nil {
		return nil, err
	}
	for p, head := range live {
		p.epoch = head.Epoch
		left = append(left, target{p, head, asked})
		delete(names, head.Epoch)
	}
	for _, name := range names {
		err = errors.Join(err, s.files.remove(name))
	}
	return left, err
}

// touch records a use in the file's time of change, at most once a minute.
func (f *file) touch() {
	now := time.Now()
	if minute := now.Unix() / 60; f.touched.Swap(minute) != minute {
		_ = os.Chtimes(f.path, now, now) // at worst the index expires early
	}
}
