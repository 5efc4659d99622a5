package frame

import (
	"bytes"
	"slices"
	"sync"
)

const (
	smallBuffer   = 8 << 10
	largestPooled = 4 << 20
	// maxWaste is how many times its own size a message may keep alive.
	maxWaste = 16
)

var (
	smallBuffers = sync.Pool{New: func() any { return &Memory{make([]byte, smallBuffer)} }}
	largeBuffers = sync.Pool{New: func() any { return new(Memory) }}
)

// Memory is the buffer that a message lies in.
type Memory struct{ buffer []byte }

// Free lets the memory be used again, once nothing refers to its message. One
// that is never freed is collected as usual. A nil Memory may be freed.
func (m *Memory) Free() {
	switch {
	case m == nil || len(m.buffer) > largestPooled:
	case len(m.buffer) == smallBuffer:
		smallBuffers.Put(m)
	default:
		largeBuffers.Put(m)
	}
}

// keep gives the caller a part of the buffer that has been read.
func (r *Reader) keep(part []byte) ([]byte, *Memory) {
	memory := r.large
	if memory == nil || len(part) < len(memory.buffer)/maxWaste || r.end-r.start > smallBuffer {
		return bytes.Clone(part), nil
	}
	r.large = nil
	r.moveTo(r.small.buffer)
	return slices.Clip(part), memory
}

// keepLast is keep for the end of the stream, which may take the small buffer too.
func (r *Reader) keepLast(part []byte) ([]byte, *Memory) {
	memory := r.small
	if r.large != nil || len(part) < smallBuffer/maxWaste {
		return r.keep(part)
	}
	r.small = nil
	return slices.Clip(part), memory
}

// moveTo puts the unread bytes at the start of a buffer.
func (r *Reader) moveTo(buffer []byte) {
	r.buffer, r.start, r.end = buffer, 0, copy(buffer, r.buffer[r.start:r.end])
}

func (r *Reader) fill() {
	switch unread := r.end - r.start; {
	case unread == 0: // so a quiet stream holds no large buffer
		r.large.Free()
		r.large = nil
		r.moveTo(r.small.buffer)
	case r.end < len(r.buffer):
	case unread <= len(r.buffer)/2:
		r.moveTo(r.buffer)
	default:
		if r.large == nil {
			r.large = largeBuffers.Get().(*Memory)
		}
		if len(r.large.buffer) <= len(r.buffer) {
			r.large.buffer = make([]byte, 2*len(r.buffer))
		}
		r.moveTo(r.large.buffer)
	}
	var n int
	n, r.err = r.source.Read(r.buffer[r.end:])
	r.end += n
}
