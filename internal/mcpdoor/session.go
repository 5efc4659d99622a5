package mcpdoor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

const (
	maxRunning = 1024 // requests of one session

	// The first letter of a stream's name says which kind it is.
	generalStream, callStream = "g", "c"
)

var (
	errCancelled    = errors.New("the client cancelled the request")
	errSessionEnded = fault.New(fault.Unavailable, "the MCP session ended during the call")
)

// session is the part of a legacy session that lives in memory.
type session struct {
	id      string
	owner   identity.Owner
	ticket  atomic.Pointer[ticket] // replaced only by an initialize on a pipe
	pipe    *stream                // carries every message of the HTTP+SSE transport; else nil
	account *account
	ctx     context.Context // ends when the session leaves memory
	stop    context.CancelFunc

	// Guarded by the registry.
	users     int
	idleSince time.Time
	places    [levels]place // among the idle

	mu        sync.Mutex // guards the rest, and is never held while writing
	level     string
	running   []*request
	drained   chan struct{} // if set, closed when running becomes empty
	general   *stream       // for what belongs to no request
	streams   map[string]*stream
	questions map[string]chan<- *mcp.Message // by request id
	watches   map[string]*watch              // by resource URI, or listChanges
	tasks     []*task                        // oldest first
}

func newSession(id string, t *ticket, credential *identity.Credential) *session {
	s := &session{id: id, owner: identity.Owner{Realm: credential.Realm, Tenant: t.Session.Tenant, Subject: credential.Subject}}
	s.ticket.Store(t)
	return s
}

// logLevel is the least level that the client wants. One that set none gets all.
func (s *session) logLevel() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.level, logLevels[0])
}

func (s *session) setLogLevel(level string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.level = level
}

// begin lists a request as running, so that the client can cancel it.
func (s *session) begin(r *request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) >= maxRunning {
		busy := fault.New(fault.RateLimited, "a session may run %d requests at once; wait for an answer", maxRunning)
		busy.RetryAfter = time.Second
		return busy
	}
	s.running = append(s.running, r)
	return nil
}

func (s *session) done(r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = slices.DeleteFunc(s.running, func(other *request) bool { return other == r })
	if len(s.running) == 0 && s.drained != nil {
		close(s.drained)
		s.drained = nil
	}
}

// whenDrained returns a channel that is closed once no request is running.
func (s *session) whenDrained() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	drained := make(chan struct{})
	if len(s.running) == 0 {
		close(drained)
	} else {
		s.drained = drained
	}
	return drained
}

// cancel ends the running requests of that id. There may be several.
func (s *session) cancel(id *rawjson.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.running {
		if rawjson.Equal(rawjson.Raw(r.ID), id) {
			r.cancel(errCancelled)
		}
	}
}

func (s *session) newStream(kind string) *stream {
	return &stream{name: kind + rand.Text()[:12], account: s.account, primes: s.ticket.Load().Revision >= mcp.Rev20251125}
}

// generalStream is where the messages go that belong to no request.
func (s *session) generalStream() *stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.general == nil {
		s.general = s.newStream(generalStream)
		s.general.closed = s.ctx.Err() != nil // discard may have run
	}
	return s.general
}

func (s *session) newCallStream() *stream {
	created := s.newStream(callStream)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streams == nil {
		s.streams = map[string]*stream{}
	}
	s.streams[created.name] = created
	return created
}

func (s *session) callStream(name string) *stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[name]
}

// retire closes a call's stream, and forgets it once the client has had time
// to resume it.
func (s *session) retire(finished *stream) {
	finished.close()
	forget := func() {
		finished.discard()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, finished.name)
	}
	if _, lost := finished.remainder(0); lost || s.ctx.Err() != nil {
		forget()
	} else {
		time.AfterFunc(resumeWindow, forget)
	}
}

// discard frees what a session holds once it has left the registry. Running
// requests keep their streams for saying that the session has ended.
func (s *session) discard() {
	s.mu.Lock()
	for _, r := range s.running {
		r.cancel(errSessionEnded)
	}
	var streams []*stream
	if len(s.running) == 0 {
		streams = slices.Collect(maps.Values(s.streams))
	}
	if s.general != nil {
		streams = append(streams, s.general)
	}
	s.forgetTasks(func(*task) bool { return true })
	s.mu.Unlock()
	for _, unwanted := range streams {
		unwanted.discard()
	}
}
