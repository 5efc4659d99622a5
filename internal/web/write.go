package web

import (
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

const (
	maxPooledBuffer = 4 << 20
	// buffered is an answer too small to wait for its client, unless that has left
	// earlier ones unread, which Caddy's own timeout bounds.
	buffered = 2 << 10
	// A client must take each part of an answer within the timeout.
	writePart    = 512 << 10
	writeTimeout = 30 * time.Second
)

// Buffer is memory in which to encode an answer.
type Buffer struct{ Data []byte }

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer returns an empty buffer, which the caller frees.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Free lets another answer use the memory.
func (b *Buffer) Free() {
	if cap(b.Data) <= maxPooledBuffer {
		b.Data = b.Data[:0]
		buffers.Put(b)
	}
}

// WriteNode sends a value as a whole JSON answer.
func WriteNode(w http.ResponseWriter, status int, value *rawjson.Node) {
	body := NewBuffer()
	defer body.Free()
	body.Data = append(value.Append(body.Data), '\n')
	WriteJSON(w, status, body.Data)
}

// WriteJSON sends a whole JSON answer.
func WriteJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header()["Content-Type"] = []string{JSON}
	WriteWhole(w, status, body)
}

// WriteWhole sends a whole answer, whose Content-Type is set.
func WriteWhole(w http.ResponseWriter, status int, body []byte) {
	w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	if len(body) <= buffered {
		_, _ = w.Write(body) // a client that has gone needs no answer
	} else {
		_ = write(w, body)
	}
}

// WriteNow sends the next part of a stream, which may then stay quiet for any time.
func WriteNow(w http.ResponseWriter, data []byte) error {
	if err := write(w, data); err != nil {
		return err
	}
	if err := http.NewResponseController(w).Flush(); err != nil {
		return err
	}
	setWriteDeadline(w, time.Time{})
	return nil
}

// write gives up on a client that has stopped reading, but not on a slow one.
func write(w http.ResponseWriter, data []byte) error {
	for part := range slices.Chunk(data, writePart) {
		setWriteDeadline(w, time.Now().Add(writeTimeout))
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func setWriteDeadline(w http.ResponseWriter, deadline time.Time) {
	_ = http.NewResponseController(w).SetWriteDeadline(deadline) // a broken connection fails the write too
}
