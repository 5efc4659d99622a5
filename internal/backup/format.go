package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// An archive is the line "ctxgate backup 1", a zstd stream of parts in gob's
// encoding, and the SHA-256 of both. The names of the members below are part
// of the format.
const (
	firstLine = "ctxgate backup %d\n"
	format    = 1
)

var errDamaged = errors.New("the backup is cut short or damaged: use another copy")

// part has one member set. They come in this order: the header, documents,
// each table followed by its rows, the end.
type part struct {
	Header    *header
	Documents []document
	Table     *table
	Rows      []cell // whole rows, one after another
	End       *end
}

type header struct {
	// Versions holds the version of each owner's tables.
	Versions map[string]int
}

type document struct {
	Shared             bool
	Tenant, Collection string
	ID, Title, Text    string
	Time               time.Time
	Fields             map[string]jsontext.Value
}

type table struct {
	Name    string
	Columns []string
	Rows    int64
}

type end struct{ Documents int64 }

// encode writes an archive of the parts that produce gives.
func encode(w io.Writer, produce func(emit func(*part) error) error) error {
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	if _, err := fmt.Fprintf(summed, firstLine, format); err != nil {
		return err
	}
	packed, err := zstd.NewWriter(summed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	parts := gob.NewEncoder(packed)
	if err := produce(func(p *part) error { return parts.Encode(p) }); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// Archive is an open backup whose checksum is right.
type Archive struct {
	file   *os.File
	stream *io.SectionReader
}

// Open reads a whole file, and refuses it unless it is an intact backup in a known format.
func Open(path string) (*Archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	stream, err := check(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return &Archive{file, stream}, nil
}

// Close closes the file.
func (a *Archive) Close() error { return a.file.Close() }

// MayOverwrite reports whether a path has nothing, an empty file or a backup.
func MayOverwrite(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return err != nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, length := readFirstLine(file)
	return length > 0 || info.Size() == 0
}

// readFirstLine gives the length 0 for a file of another kind.
func readFirstLine(file io.Reader) (version int, length int64) {
	line, _ := bufio.NewReader(io.LimitReader(file, 64)).ReadString('\n') // what was read decides
	if _, err := fmt.Sscanf(line, firstLine, &version); err != nil {
		return 0, 0
	}
	return version, int64(len(line))
}

// check returns the part of a file that holds the stream.
func check(file *os.File) (*io.SectionReader, error) {
	version, start := readFirstLine(file)
	if start == 0 {
		return nil, errors.New("this is not a file that `ctxgate backup` wrote; one tenant's backup is read by `ctxgate tenant restore`")
	} else if version > format {
		return nil, fmt.Errorf("backup format %d, where %d is the newest known: %w", version, format, sqlite.ErrNewerFormat)
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, fmt.Errorf("a backup is read twice, so it must be a file and not a pipe: %w", err)
	}
	stop := size - sha256.Size
	if stop < start {
		return nil, errDamaged
	}
	sum, stated := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, stop)); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(io.NewSectionReader(file, stop, sha256.Size), stated); err != nil {
		return nil, err
	}
	if !bytes.Equal(sum.Sum(nil), stated) {
		return nil, errDamaged
	}
	return io.NewSectionReader(file, start, stop-start), nil
}

// decode gives emit the archive's parts.
func (a *Archive) decode(emit func(*part) error) error {
	unpacked, err := zstd.NewReader(io.NewSectionReader(a.stream, 0, a.stream.Size()), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer unpacked.Close()
	for parts := gob.NewDecoder(unpacked); ; {
		var next part
		if err := parts.Decode(&next); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		if err := emit(&next); err != nil || next.End != nil {
			return err
		}
	}
}
