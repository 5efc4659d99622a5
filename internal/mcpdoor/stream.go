package mcpdoor

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/web"
)

const (
	keepAliveInterval = 25 * time.Second
	// resumeWindow is how long a client has to come back to a broken stream.
	resumeWindow = 2 * time.Minute
	// A stream keeps this much for replay, or else its newest event alone.
	maxReplayEvents = 256
	maxReplayBytes  = 1 << 20

	comment = ": open\n\n"
)

// stream is a sequence of server-sent events, which outlives the connections
// that carry it. Whoever sends an event writes it, so a stream has no goroutine
// or queue. The zero value is a stream that cannot be resumed.
type stream struct {
	name    string   // the first part of its event ids; empty if it has none
	account *account // pays for the replay
	primes  bool     // the client understands events without data

	mu         sync.Mutex // guards the rest, and is held while writing
	connection *connection
	detachedAt time.Time
	closed     bool
	last       uint64 // number of the newest event
	written    uint64 // number of the newest event that a connection took
	replay     []event
	replaySize int
}

type event struct {
	number uint64
	data   []byte
}

// connection is an HTTP response that carries a stream.
type connection struct {
	x         *exchange
	keepAlive *time.Timer
	done      chan struct{} // closed once the stream has let go of it
}

func (s *stream) eventID() string {
	if s.name == "" {
		return ""
	}
	return s.name + "_" + strconv.FormatUint(s.last, 10)
}

func splitEventID(id string) (name string, number uint64) {
	name, digits, _ := strings.Cut(id, "_")
	number, _ = strconv.ParseUint(digits, 10, 64) // a bad number replays all that is kept
	return name, number
}

func (s *stream) send(message *mcp.Message) {
	encoded := web.NewBuffer()
	defer encoded.Free()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.last++
	encoded.Data = appendEvent(encoded.Data, s.eventID(), message)
	delivered := s.write(encoded.Data)
	if delivered {
		s.written = s.last
	}
	if s.name != "" {
		s.keep(encoded.Data, delivered)
	}
}

// sendRaw writes what is not a message and is never replayed.
func (s *stream) sendRaw(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.write([]byte(text))
}

func (s *stream) write(data []byte) bool {
	if s.connection == nil {
		return false
	}
	if s.connection.x.writeNow(data) != nil {
		s.disconnect()
		return false
	}
	s.connection.keepAlive.Reset(keepAliveInterval)
	return true
}

func (s *stream) keep(data []byte, delivered bool) {
	for len(s.replay) > 0 && (len(s.replay) == maxReplayEvents || s.replaySize+len(data) > maxReplayBytes) {
		s.dropOldest()
	}
	if s.account.reserve(len(data), !delivered) {
		s.replay = append(s.replay, event{s.last, bytes.Clone(data)})
		s.replaySize += len(data)
	}
}

func (s *stream) dropOldest() {
	size := len(s.replay[0].data)
	s.account.refund(size)
	s.replay, s.replaySize = slices.Delete(s.replay, 0, 1), s.replaySize-size
}

// attach moves the stream to the exchange's response and replays the events
// after the given one. The handler must not return before the connection is
// done.
func (s *stream) attach(x *exchange, after uint64) *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disconnect()
	c := &connection{x: x, done: make(chan struct{})}
	c.keepAlive = time.AfterFunc(keepAliveInterval, func() { s.sendRaw(comment) })
	s.connection = c
	setEventHeaders(x.Writer.Header())
	x.Writer.WriteHeader(http.StatusOK)
	for _, missed := range s.replay {
		if missed.number > after && s.write(missed.data) {
			s.written = missed.number
		}
	}
	switch {
	case s.closed:
		s.disconnect()
	case s.primes:
		s.last++
		s.write([]byte("id: " + s.eventID() + "\nretry: 500\ndata: \n\n"))
	default:
		s.write([]byte(comment))
	}
	return c
}

// detach lets go of the connection, unless another has replaced it.
func (s *stream) detach(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connection == c {
		s.disconnect()
	}
}

func (s *stream) disconnect() {
	if s.connection != nil {
		s.connection.keepAlive.Stop()
		close(s.connection.done)
		s.connection, s.detachedAt = nil, time.Now()
	}
}

// close ends the stream, which can still be replayed.
func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.disconnect()
}

// discard ends the stream and frees its replay.
func (s *stream) discard() {
	s.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.replay) > 0 {
		s.dropOldest()
	}
}

// position is the number of the last event that was written.
func (s *stream) position() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// remainder says what a client that has seen the given event can still get:
// nothing because it has seen all, or nothing because the end was not kept.
func (s *stream) remainder(after uint64) (complete, lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := len(s.replay) > 0 && s.replay[len(s.replay)-1].number == s.last
	return s.closed && after >= s.last, s.closed && after < s.last && !kept
}

// unattended is how long the stream has had no client.
func (s *stream) unattended() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connection != nil {
		return 0
	}
	return time.Since(s.detachedAt)
}
