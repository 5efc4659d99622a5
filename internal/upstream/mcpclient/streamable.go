package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/upstream/mcpclient/frame"
	"github.com/ctxgate/ctxgate/internal/wait"
	"github.com/ctxgate/ctxgate/internal/web"
)

const (
	drainTime      = 250 * time.Millisecond // for the end of a body that has nothing more to say
	maxDrained     = 64 << 10
	defaultRetry   = 200 * time.Millisecond // before resuming, if the server names no time
	resumeAttempts = 3
	deleteTimeout  = 2 * time.Second
)

var errNoAnswer = errors.New("the body held no response to the request")

// Header values that requests share. Nothing changes one in place.
var jsonType, streamType, eitherType = []string{web.JSON}, []string{web.EventStream}, []string{web.JSON + ", " + web.EventStream}

// streamable is the Streamable HTTP transport.
type streamable struct {
	session *session
	id      atomic.Pointer[string] // the server's name for a legacy session

	mu         sync.Mutex
	standalone *standalone
}

func dialStreamable(s *session) (link, error) { return &streamable{session: s}, nil }

func (l *streamable) newRequest(ctx context.Context, method string, body []byte, from *upstream.Request) *http.Request {
	options := &l.session.client.options
	request := options.NewRequest(ctx, method, options.URL, body, from)
	if method == http.MethodPost {
		request.Header["Content-Type"] = jsonType
		request.Header["Accept"] = eitherType
	} else {
		request.Header["Accept"] = streamType
	}
	if revision := l.session.terms.Load().revision; revision >= mcp.Rev20250618 {
		request.Header[mcp.HeaderVersion] = []string{revision}
	}
	if id := l.id.Load(); id != nil {
		request.Header[mcp.HeaderSession] = []string{*id}
	}
	return request
}

// roundTrip returns a successful response. id is that of the JSON-RPC request
// in the body, or 0.
func (s *session) roundTrip(request *http.Request, id int64, hasSession bool) (*http.Response, error) {
	response, err := s.client.options.RoundTrip(request)
	if err != nil {
		return nil, err
	} else if response.StatusCode/100 != 2 {
		return nil, s.reject(response, id, hasSession)
	}
	return response, nil
}

func (l *streamable) request(ctx context.Context, c *call, params *rawjson.Node, body []byte, sink upstream.Sink) error {
	// The stream outlives ctx when the call is parked, and when the end of the
	// body comes after the answer.
	streamCtx := upstream.NewLeash(ctx)
	stop := streamCtx.Cut
	c.mu.Lock()
	c.stop = stop
	aborted := c.done
	c.mu.Unlock()
	if aborted {
		return l.session.notSent()
	}
	request := l.newRequest(streamCtx, http.MethodPost, body, &c.request)
	if c.modern {
		request.Header[mcp.HeaderMethod] = []string{c.request.Method}
		if name, mirrored := mcp.MirroredName(c.request.Method, params); mirrored {
			request.Header[mcp.HeaderName] = []string{mcp.EncodeHeader(name)}
		}
		mcp.SetMirrored(request.Header, c.request.Mirrored, params.Get("arguments"))
	}
	if c.background {
		go l.exchange(request, c, stop)
		return nil
	}
	defer context.AfterFunc(ctx, stop)()
	c.relay.begin(sink)
	defer c.relay.end()
	l.exchange(request, c, stop)
	return nil
}

// exchange sends the request and settles the call. On the caller's goroutine it
// passes notifications on as it reads them.
func (l *streamable) exchange(request *http.Request, c *call, stop func()) {
	response, err := l.session.roundTrip(request, c.id, l.id.Load() != nil) //nolint:bodyclose // its reader does
	if err != nil {
		if _, rejected := errors.AsType[*rejection](err); rejected {
			c.mu.Lock()
			c.answered = true
			c.mu.Unlock()
		}
		c.abort(err)
		return
	}
	if c.request.Method == mcp.Initialize {
		if id := response.Header.Get(mcp.HeaderSession); id != "" {
			l.session.client.namesSessions.Store(true)
			l.id.Store(&id)
		}
	}
	if web.MediaType(response.Header) == web.EventStream {
		err = l.readStreams(request.Context(), response, c, stop)
	} else {
		err = l.readBody(request.Context(), response, c)
		stop()
	}
	if err != nil {
		c.abort(err)
	}
}

func (l *streamable) readBody(ctx context.Context, response *http.Response, c *call) error {
	defer response.Body.Close()
	client := l.session.client
	if response.ContentLength > client.options.MaxAnswer {
		return client.options.TooLarge()
	}
	meter := web.NewMeter(ctx, response, c.request.Recipient, client.options.MaxAnswer)
	reader := frame.NewReader(&meter, client.options.MaxAnswer)
	defer reader.Release()
	body, memory, err := reader.All()
	if meter.Keep(len(body)); err != nil {
		return client.readFailure(err)
	} else if !c.receiveOwn(body, memory) {
		what := fmt.Sprintf("answered HTTP %d with %.40q that is not an MCP response", response.StatusCode, web.MediaType(response.Header))
		return client.options.Failed(what, errNoAnswer)
	}
	return nil
}

// readStreams reads an event stream up to the call's answer, and resumes it if
// a legacy server ends it early.
func (l *streamable) readStreams(ctx context.Context, response *http.Response, c *call, stop func()) error {
	c.push(note{})
	c.relay.flush(c)
	var position frame.Position
	for {
		err := l.readEvents(ctx, response, &position, c, stop)
		if err == nil {
			return nil
		} else if c.modern || position.LastID == "" || errors.Is(err, frame.ErrTooLarge) {
			return l.session.client.readFailure(err)
		}
		if response, err = l.resume(ctx, &c.request, position); err != nil { //nolint:bodyclose // readEvents does
			// The cause is flattened, so that nobody takes it for a reason to resend.
			return l.session.client.readFailure(errors.New("resuming failed: " + err.Error()))
		}
	}
}

// readEvents routes a stream's messages and closes it. It returns nil only
// when it has found the answer to c, which is nil for the standalone stream.
func (l *streamable) readEvents(ctx context.Context, response *http.Response, position *frame.Position, c *call, stop func()) error {
	var recipient *web.Recipient
	if c != nil {
		recipient = c.request.Recipient
	}
	body, limit := response.Body, l.session.client.options.MaxAnswer
	meter := web.NewMeter(ctx, response, recipient, limit)
	reader := frame.NewReader(&meter, limit)
	defer reader.Release()
	for ; ; meter.Keep(0) {
		event, err := reader.Event(position)
		if err != nil {
			meter.Keep(0)
			body.Close()
			return err
		}
		if event.Type != "" {
			continue
		} else if c == nil {
			l.session.receive(event.Data, nil)
		} else if c.receiveOwn(event.Data, event.Memory) {
			meter.Keep(len(event.Data))
			break
		} else {
			c.relay.flush(c)
		}
	}
	if reader.Ended() {
		body.Close()
		stop()
	} else {
		go drain(body, stop)
	}
	return nil
}

// drain reads a body to its end, so that its connection can be used again,
// but gives up on one that stays open.
func drain(body io.ReadCloser, stop func()) {
	defer stop()
	defer time.AfterFunc(drainTime, stop).Stop()
	_, _ = io.CopyN(io.Discard, body, maxDrained)
	body.Close()
}

// resume asks for the rest of a stream.
func (l *streamable) resume(ctx context.Context, from *upstream.Request, position frame.Position) (response *http.Response, err error) {
	for attempt := range resumeAttempts {
		if err := wait.For(ctx, cmp.Or(position.Retry, defaultRetry<<attempt)); err != nil {
			return nil, err
		}
		response, err = l.get(ctx, from, position.LastID)
		// The server may not have noticed yet that the old stream is gone.
		if rejected, ok := errors.AsType[*rejection](err); err == nil || ok && !rejected.passing() {
			break
		}
	}
	return response, err
}

func (l *streamable) get(ctx context.Context, from *upstream.Request, lastEventID string) (*http.Response, error) {
	request := l.newRequest(ctx, http.MethodGet, nil, l.session.renewed(from))
	if lastEventID != "" {
		request.Header.Set("Last-Event-ID", lastEventID)
	}
	return l.session.openStream(request)
}

// openStream returns a response that is an event stream. A 404 says nothing of
// the session here, since many servers have no route for GET.
func (s *session) openStream(request *http.Request) (*http.Response, error) {
	response, err := s.client.options.RoundTrip(request)
	if err != nil {
		return nil, err
	} else if response.StatusCode != http.StatusOK || web.MediaType(response.Header) != web.EventStream {
		response.Body.Close()
		return nil, &rejection{status: response.StatusCode}
	}
	return response, nil
}

func (l *streamable) send(ctx context.Context, body []byte) error {
	return l.session.deliver(ctx, 0, l.id.Load() != nil, func(ctx context.Context) *http.Request {
		return l.newRequest(ctx, http.MethodPost, body, l.session.bound.Load())
	})
}

// deliver makes an HTTP request whose answer has no body that matters.
func (s *session) deliver(ctx context.Context, id int64, hasSession bool, build func(context.Context) *http.Request) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	response, err := s.roundTrip(build(ctx), id, hasSession) //nolint:bodyclose // drain does
	if err == nil {
		drain(response.Body, stop)
	}
	return err
}

func (l *streamable) close() {
	if l.id.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	// A server may refuse this, and then expires the session by itself.
	if response, err := l.session.client.options.Transport.RoundTrip(l.newRequest(ctx, http.MethodDelete, nil, l.session.bound.Load())); err == nil { //nolint:bodyclose // drain does
		drain(response.Body, cancel)
	}
}
