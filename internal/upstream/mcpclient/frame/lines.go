// Package frame cuts a byte stream into messages of bounded size: lines,
// server-sent events, or one whole body.
package frame

import (
	"bytes"
	"errors"
	"io"
)

// ErrTooLarge is the error for a message past the reader's limit.
var ErrTooLarge = errors.New("the message is over the limit")

// window bounds the search for one kind of line break, so that a stream which
// uses only the other is still read in linear time.
const window = 2 << 10

// Reader reads messages through pooled buffers. A small message is copied out
// of its buffer, and a large one takes the buffer with it.
type Reader struct {
	source     io.Reader
	limit      int
	small      *Memory
	large      *Memory // is the buffer while a message needs it
	buffer     []byte
	start, end int   // buffer[start:end] is unread
	afterCR    bool  // a line feed that comes next ends no line
	err        error // what follows the unread bytes
}

// NewReader reads messages of at most limit bytes from source.
func NewReader(source io.Reader, limit int64) *Reader {
	small := smallBuffers.Get().(*Memory)
	return &Reader{source: source, limit: int(min(limit, 1<<30)), small: small, buffer: small.buffer}
}

// Release gives the buffers back. The reader must not be used afterwards.
func (r *Reader) Release() {
	r.small.Free()
	r.large.Free()
	r.small, r.large, r.buffer = nil, nil, nil
}

// Ended reports whether the source has been read to its end.
func (r *Reader) Ended() bool { return r.err != nil }

// All returns the rest of the stream, and its memory if that can be used again.
// Only Release may follow.
func (r *Reader) All() ([]byte, *Memory, error) {
	for r.err == nil && r.end-r.start <= r.limit {
		r.fill()
	}
	if r.end-r.start > r.limit {
		return nil, nil, ErrTooLarge
	} else if !errors.Is(r.err, io.EOF) {
		return nil, nil, r.err
	}
	rest := r.buffer[r.start:r.end]
	r.start = r.end
	all, memory := r.keepLast(rest)
	return all, memory, nil
}

// Line returns the next line without its CR, LF or CRLF. It is valid until the
// next read. A line past the limit comes in pieces, all but the last of them
// with ErrTooLarge.
func (r *Reader) Line() ([]byte, error) { return r.line(r.limit) }

func (r *Reader) line(limit int) ([]byte, error) {
	for searched := 0; ; r.fill() {
		if r.afterCR && r.start < r.end {
			if r.afterCR = false; r.buffer[r.start] == '\n' {
				r.start++
			}
		}
		unread := r.buffer[r.start:min(r.end, r.start+limit+1)]
		if at := lineBreak(unread, searched); at >= 0 {
			r.start, r.afterCR = r.start+at+1, unread[at] == '\r'
			return unread[:at], nil
		}
		switch searched = len(unread); {
		case searched > limit:
			r.start += limit
			return unread[:limit], ErrTooLarge
		case searched > 0 && errors.Is(r.err, io.EOF):
			r.start = r.end
			return unread, nil
		case r.err != nil:
			return nil, r.err
		}
	}
}

func lineBreak(data []byte, from int) int {
	for ; from < len(data); from += window {
		part := data[from:min(len(data), from+window)]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return from + cr
		} else if lf >= 0 {
			return from + lf
		}
	}
	return -1
}
