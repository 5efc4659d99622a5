package mcpclient

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

const (
	maxBackground     = 256 // messages that a session may be sending on nobody's behalf
	backgroundTimeout = 10 * time.Second
)

// link is a session's transport. What it receives goes to session.receive.
type link interface {
	// request sends a call's request. It may read the answer too, and then
	// passes notifications to sink, if the call is not a background one.
	request(ctx context.Context, c *call, params *rawjson.Node, body []byte, sink upstream.Sink) error
	// send sends a notification or a response.
	send(ctx context.Context, body []byte) error
	// watch makes sure that what the server sends outside any answer arrives.
	// The channel is closed when that may have ceased to hold.
	watch(ctx context.Context, needed bool) (lost <-chan struct{}, err error)
	// close is called once, when the session has ended.
	close()
}

// session is a legacy HTTP session, a connection or a process.
type session struct {
	client *Client
	key    sessionKey
	opener *upstream.Request // what caused the session, without its params
	// bound holds only the opener's bound headers and query, and the newest credential.
	bound   atomic.Pointer[upstream.Request]
	backoff backoff
	usage

	ctx     context.Context // ends with the session
	cancel  context.CancelCauseFunc
	ready   chan struct{} // closed once link, terms and openErr are settled
	closed  chan struct{}
	link    link
	terms   atomic.Pointer[terms]
	openErr error
	// lastDeclared spares reading the same capabilities on every call.
	lastDeclared atomic.Pointer[declaration]

	background chan struct{}  // a slot for each piece of work under way
	turn       chan struct{}  // held while changing the server's state for the session
	subscribed map[string]int // listeners per resource, under turn
	logLevel   atomic.Int32   // the level set at the server
	doubted    atomic.Bool    // a ping is asking whether the server has hung

	mu                sync.Mutex // covers the rest
	calls             map[int64]*call
	listeners         map[*listener]struct{}
	soleOwner         string
	mixed             bool // more than one owner has used the session
	openedAt, endedAt time.Time
}

func newSession(c *Client, key sessionKey, request *upstream.Request) *session {
	s := &session{
		client: c, key: key,
		opener: &upstream.Request{Labels: request.Labels, Header: request.Header, Query: request.Query},
		ready:  make(chan struct{}), closed: make(chan struct{}), turn: make(chan struct{}, 1),
		background: make(chan struct{}, maxBackground),
		subscribed: map[string]int{}, calls: map[int64]*call{}, listeners: map[*listener]struct{}{},
	}
	if key.owner != "" {
		client := request.Client // whose values may be part of a large body
		s.opener.Client = mcp.Client{Capabilities: client.Capabilities.Clone(), Info: client.Info.Clone()}
	}
	s.bound.Store(&upstream.Request{Header: request.Header, Query: request.Query, Credential: request.Credential})
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.terms.Store(&terms{})
	return s
}

// renew keeps a call's credential for the session's own requests.
func (s *session) renew(credential http.Header) {
	if credential != nil {
		bound := *s.bound.Load()
		bound.Credential = credential
		s.bound.Store(&bound)
	}
}

// renewed is an earlier request's headers and query, with the newest credential.
func (s *session) renewed(from *upstream.Request) *upstream.Request {
	return &upstream.Request{Labels: from.Labels, Header: from.Header, Query: from.Query, Credential: s.bound.Load().Credential}
}

// run is the session's life, from the close of the one it replaces.
func (s *session) run(previous *session) {
	defer close(s.closed)
	if previous != nil && s.client.kind.local {
		<-previous.closed
	}
	if err := s.open(); err != nil {
		s.end(s.client.openFailure(err))
		s.openErr = context.Cause(s.ctx)
	}
	close(s.ready)
	<-s.ctx.Done()
	if s.link != nil {
		s.link.close()
	}
}

func (s *session) opened() bool { return isClosed(s.ready) }

func isClosed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

// await waits for an event. One that is past, as most are, costs no look at ctx.
func await(ctx context.Context, event <-chan struct{}) error {
	if isClosed(event) {
		return nil
	}
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) modern() bool { return s.terms.Load().revision == mcp.Modern }

// end fails the session's calls and has its link closed.
func (s *session) end(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	s.cancel(cause)
	s.endedAt = time.Now()
	for _, c := range s.calls {
		c.abort(cause)
	}
}

// forgotten retires a session that the server no longer knows. Its other calls
// are left to learn that for themselves, so that they too can be sent again.
func (s *session) forgotten() {
	s.retire(s.client.options.Failed("has forgotten its session", nil))
}

// retire gives the session no more calls and ends its subscriptions. Running calls go on.
func (s *session) retire(cause error) {
	s.client.pool.retire(s)
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.listeners {
		l.settle(nil, cause)
	}
}

// do serves a request and releases the session.
func (s *session) do(ctx context.Context, request *upstream.Request, sink upstream.Sink) (*rawjson.Node, error) {
	defer s.release()
	if !s.modern() {
		return s.doLegacy(ctx, request, sink)
	}
	result, err := s.newCall(request).run(ctx, request.Params, sink)
	if request.Method == mcp.Listen {
		takeMeta(result, mcp.MetaSubscription)
	}
	return result, err
}

// ask makes a request of the session's own, with the headers of from.
func (s *session) ask(ctx context.Context, from *upstream.Request, method string, params *rawjson.Node) (*rawjson.Node, error) {
	request := s.renewed(from)
	request.Method = method
	return s.newCall(request).run(ctx, params, upstream.Discard)
}

// later does work that nobody waits for. It is dropped if the server is so far
// behind that it would pile up.
func (s *session) later(what string, work func(context.Context) error) {
	select {
	case s.background <- struct{}{}:
	default:
		return
	}
	go func() {
		defer func() { <-s.background }()
		ctx, cancel := context.WithTimeout(s.ctx, backgroundTimeout)
		defer cancel()
		if err := work(ctx); err != nil && s.ctx.Err() == nil {
			s.client.options.Log.DebugContext(ctx, "upstream did not take a message", "upstream", s.client.options.Name, "message", what, "error", err)
		}
	}()
}

// quiesce waits for the work under way, and lets no more begin.
func (s *session) quiesce(ctx context.Context) {
	for range maxBackground {
		select {
		case s.background <- struct{}{}:
		case <-ctx.Done():
			return
		}
	}
}

// tell sends a notification or response without waiting.
func (s *session) tell(message *mcp.Message) {
	body := message.AppendLine(nil)
	s.later(message.Method, func(ctx context.Context) error { return s.link.send(ctx, body) })
}

// inTurn runs change while no other change of the server's state is under way.
func (s *session) inTurn(ctx context.Context, change func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return change()
	case <-ctx.Done():
		return ctx.Err()
	}
}
