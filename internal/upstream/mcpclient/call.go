package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/upstream/mcpclient/frame"
)

// envelopeRoom is enough for what surrounds a request's params.
const envelopeRoom = 96

// logLevels rank from 1, the most severe. Rank 0 asks for no messages.
var logLevels = []string{"emergency", "alert", "critical", "error", "warning", "notice", "info", "debug"}

func logRank(level string) int { return slices.Index(logLevels, level) + 1 }

// call is a request in flight.
type call struct {
	inbox
	session *session
	request upstream.Request // without its params
	id      int64
	modern  bool

	token       int64         // the progress token that the server knows
	callerToken *rawjson.Node // the one that the caller knows
	logRank     int
	abilities   abilities
	// background is set if the caller must be free to leave while the answer is read.
	background bool
	startsTask bool   // the request asks a legacy server for a task
	taskID     string // the legacy task whose result the request waits for
	// reading holds the latest message of its own stream, for the goroutine that reads it.
	reading *frame.Memory

	relay relay

	// The inbox's lock covers the rest.
	resultMemory *frame.Memory
	sent         bool
	finished     bool
	answered     bool               // by the server, which so needs no cancelling
	stop         context.CancelFunc // closes the call's own HTTP stream
	questions    []question
}

func (s *session) newCall(request *upstream.Request) *call {
	c := &call{session: s, request: *request, id: s.client.lastID.Add(1), modern: s.modern(), logRank: logRank(request.Client.LogLevel)}
	c.request.Params, c.token = nil, c.id
	c.callerToken = progressToken(request.Params)
	if !c.modern {
		c.abilities = s.abilitiesOf(request)
		c.background = c.abilities&anyInput != 0
	}
	return c
}

// hears reports whether a legacy server may have more for the caller than the answer.
func (c *call) hears() bool { return c.background || c.logRank > 0 || c.callerToken != nil }

func progressToken(params *rawjson.Node) *rawjson.Node {
	if token := params.At("_meta", "progressToken"); token.Given() {
		return token
	}
	return nil
}

// run makes a call that cannot be parked.
func (c *call) run(ctx context.Context, params *rawjson.Node, sink upstream.Sink) (*rawjson.Node, error) {
	defer c.finish()
	if err := c.start(ctx, params, sink); err != nil {
		return nil, err
	}
	result, err := c.outcome(ctx, sink)
	c.recycle(result, sink)
	return result, err
}

// start registers the call and sends its request. finish must follow.
func (c *call) start(ctx context.Context, params *rawjson.Node, sink upstream.Sink) error {
	if err := c.session.register(c); err != nil {
		return err
	}
	err := c.session.link.request(ctx, c, params, c.encode(params), sink)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent = !errors.Is(err, errNotSent)
	return err
}

func (s *session) register(c *call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return s.notSent()
	}
	s.calls[c.id] = c
	s.noteOwner(c.request.Owner)
	return nil
}

func (s *session) noteOwner(owner string) {
	if s.soleOwner == "" {
		s.soleOwner = owner
	} else if owner != "" && owner != s.soleOwner {
		s.mixed = true
	}
}

func (s *session) notSent() error { return fmt.Errorf("%w: %w", errNotSent, context.Cause(s.ctx)) }

// encode writes the request. It leaves params as they were, since they may be
// sent again, even in the other era.
func (c *call) encode(params *rawjson.Node) []byte {
	if c.modern || c.callerToken != nil {
		original := params.Get("_meta")
		defer params.Set("_meta", original)
		params.Set("_meta", c.meta(original))
	}
	var id [20]byte
	message := mcp.Message{ID: strconv.AppendInt(id[:0], c.id, 10), Method: c.request.Method, Params: params}
	return message.AppendLine(make([]byte, 0, params.Size()+envelopeRoom))
}

func (c *call) meta(original *rawjson.Node) *rawjson.Node {
	const mostAdded = 4
	meta := original.Copy(mostAdded)
	if c.callerToken != nil {
		meta.Set("progressToken", rawjson.Raw(strconv.AppendInt(nil, c.token, 10)))
	}
	if c.modern {
		meta.Set(mcp.MetaVersion, rawjson.Raw(modernVersion)).
			Set(mcp.MetaCapabilities, c.session.client.modernCapabilities(&c.request)).
			Set(mcp.MetaClientInfo, clientInfo(c.request.Client))
		if level := c.request.Client.LogLevel; level != "" {
			meta.Set(mcp.MetaLogLevel, rawjson.String(level))
		}
	}
	return meta
}

// outcome waits for the call's end, whatever the server asks meanwhile.
func (c *call) outcome(ctx context.Context, sink upstream.Sink) (*rawjson.Node, error) {
	for !c.flush(sink, c.pass) {
		if err := c.wait(ctx); err != nil {
			return nil, err
		}
	}
	return c.result, c.err
}

func (c *call) pass(sink upstream.Sink, n note) {
	switch n.method {
	case "":
		sink.Streaming()
	case mcp.Progress:
		if c.callerToken != nil {
			sink.Notify(n.method, n.params.Set("progressToken", c.callerToken.Clone()))
		}
	default:
		sink.Notify(n.method, n.params)
	}
}

// notify queues a notification. Progress and logs can be dropped for a slow
// caller, but a listener must learn that it has missed something.
func (c *call) notify(n note) {
	if !c.push(n) && c.request.Method == mcp.Listen {
		c.settle(nil, c.session.client.errBehind())
	}
}

// answer takes the server's response. If that came on the call's own stream,
// the stream is left to end by itself, which keeps its connection reusable.
func (c *call) answer(response *mcp.Message, onOwnStream bool) {
	c.mu.Lock()
	c.answered = true
	if onOwnStream {
		c.stop, c.resultMemory = nil, c.reading
	}
	c.mu.Unlock()
	switch {
	case response.Error != nil:
		c.settle(nil, response.Error)
	case response.Result.IsObject():
		c.settle(response.Result, nil)
	default:
		c.settle(nil, c.session.client.options.Failed("answered with a result that is not an object", nil))
	}
	if !onOwnStream {
		c.abort(nil) // its caller may be reading that stream
	}
}

// abort fails the call, if it is still open, and closes its stream.
func (c *call) abort(cause error) {
	c.settle(nil, cause)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop != nil {
		c.stop()
	}
}

// finish forgets the call, and cancels it at the server if it is unanswered.
func (c *call) finish() {
	s := c.session
	s.mu.Lock()
	delete(s.calls, c.id)
	s.mu.Unlock()
	c.abort(context.Canceled)
	c.mu.Lock()
	questions, sent, answered := c.questions, c.sent, c.answered
	c.questions, c.finished = nil, true
	c.mu.Unlock()
	for _, q := range questions {
		if answered && (q.guessed || c.startsTask) {
			s.assign(q, nil)
		} else {
			s.refuse(q.id, mcp.CodeInternal, "the client has left")
		}
	}
	// A handshake is never cancelled, and closing the stream has cancelled a
	// modern request over HTTP.
	if sent && !answered && s != s.client.stateless && s.opened() && s.ctx.Err() == nil {
		s.tell(&mcp.Message{Method: mcp.Cancelled, Params: rawjson.Object().Set("requestId", rawjson.From(c.id))})
	}
	if !answered && c.request.Method != mcp.Listen {
		s.doubt()
	}
}
