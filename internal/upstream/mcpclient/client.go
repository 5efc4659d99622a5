// Package mcpclient makes an MCP server of any revision, on any transport,
// look like a server of the modern revision.
//
// A Client keeps a pool of sessions. A session is one legacy HTTP session,
// connection or process, and talks through a link, which is all that differs
// between the transports. Each request in flight is a call, and the session
// routes what the server sends to the call that it belongs to.
package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

const (
	defaultIdleTimeout = 10 * time.Minute
	defaultPatience    = 5 * time.Minute
)

// Settings are what MCP upstreams take beyond upstream.Options. The zero value
// holds the defaults.
type Settings struct {
	Revision       string        // one of mcp.Revisions; "" detects it
	Shared         bool          // one connection or process serves all owners
	MaxConnections int           // the cap on sessions, connections or processes
	IdleTimeout    time.Duration // how long one of those may stay unused
	Patience       time.Duration // how long one of those may answer nothing before it counts as hung
}

// kind is what a client knows of its transport.
type kind struct {
	dial           func(*session) (link, error)
	maxConnections int
	openTimeout    time.Duration
	streamable     bool // modern requests need no session
	local          bool // a child process: it takes no headers and is offered no roots
}

// Client is an MCP upstream. It connects when first used.
type Client struct {
	options  upstream.Options
	settings Settings
	kind     kind

	pool      pool
	stateless *session // carries modern requests over Streamable HTTP
	era       atomic.Int32
	lastID    atomic.Int64
	// namesSessions is set once the server has issued a session id.
	namesSessions atomic.Bool

	parked    held[*call]
	tasks     held[*task]
	taskTools sync.Map // a legacy tool's name to its taskSupport
}

var _ upstream.Upstream = (*Client)(nil)

// NewHTTP makes a client for Streamable HTTP.
func NewHTTP(options upstream.Options, settings Settings) *Client {
	c := newClient(options, settings, kind{dial: dialStreamable, maxConnections: 16_384, openTimeout: 30 * time.Second, streamable: true})
	c.stateless = newSession(c, sessionKey{}, &upstream.Request{})
	c.stateless.link = &streamable{session: c.stateless}
	c.stateless.terms.Store(modernTerms)
	if settings.Revision == mcp.Modern {
		c.era.Store(modernEra)
	}
	return c
}

// NewSSE makes a client for the HTTP+SSE transport of 2024-11-05.
func NewSSE(options upstream.Options, settings Settings) *Client {
	return newClient(options, settings, kind{dial: dialSSE, maxConnections: 256, openTimeout: 30 * time.Second})
}

// NewWebSocket makes a client for WebSocket.
func NewWebSocket(options upstream.Options, settings Settings) *Client {
	return newClient(options, settings, kind{dial: dialWebSocket, maxConnections: 256, openTimeout: 30 * time.Second})
}

// NewStdio makes a client that runs command as a child process.
func NewStdio(options upstream.Options, settings Settings, command Command) *Client {
	// Launchers such as npx may download the server first.
	return newClient(options, settings, kind{dial: command.start, maxConnections: 32, openTimeout: 2 * time.Minute, local: true})
}

func newClient(options upstream.Options, settings Settings, kind kind) *Client {
	options.Log = cmp.Or(options.Log, slog.Default())
	settings.MaxConnections = cmp.Or(settings.MaxConnections, kind.maxConnections)
	settings.IdleTimeout = cmp.Or(settings.IdleTimeout, defaultIdleTimeout)
	settings.Patience = cmp.Or(settings.Patience, defaultPatience)
	c := &Client{options: options, settings: settings, kind: kind}
	c.pool = pool{client: c, sessions: map[sessionKey]*session{}, owned: map[string][]*session{}, alive: map[*session]struct{}{}}
	return c
}

// Do implements upstream.Upstream.
func (c *Client) Do(ctx context.Context, request *upstream.Request, sink upstream.Sink) (*rawjson.Node, error) {
	result, err := c.do(ctx, request, sink)
	if err == nil {
		return result, nil
	} else if ctx.Err() != nil {
		return nil, c.options.Failed("had not answered when the call ended", ctx.Err())
	}
	return nil, c.public(err)
}

func (c *Client) do(ctx context.Context, request *upstream.Request, sink upstream.Sink) (*rawjson.Node, error) {
	if c.kind.local {
		dropRoots(request.Params.Get("inputResponses"))
	}
	switch state := request.Params.Get("requestState").Text(); {
	case strings.HasPrefix(state, heldPrefix):
		return c.resume(ctx, state, request, sink)
	case state == urlState:
		if err := checkAccepted(request.Params); err != nil {
			return nil, err
		}
	case isTaskMethod(request.Method) && strings.HasPrefix(request.Params.Get("taskId").Text(), heldPrefix):
		return c.serveTask(ctx, request)
	}
	return c.send(ctx, request, sink)
}

// send makes a second attempt only if the first is known not to have run.
func (c *Client) send(ctx context.Context, request *upstream.Request, sink upstream.Sink) (*rawjson.Node, error) {
	var doubted error // a modern request's rejection, which stands unless the era has changed
	for first := true; ; first = false {
		s, err := c.session(ctx, request)
		if err != nil {
			return nil, cmp.Or(doubted, err)
		} else if doubted != nil && s == c.stateless {
			return nil, doubted
		}
		result, err := s.do(ctx, request, sink)
		rejected, _ := errors.AsType[*rejection](err)
		switch {
		case first && errors.Is(err, errNotSent):
		case rejected != nil && s == c.stateless:
			if !first || c.settings.Revision != "" || !rejected.suggestsLegacy() {
				return nil, err
			}
			doubted = err
			c.era.CompareAndSwap(modernEra, unknownEra)
		case rejected != nil && rejected.sessionGone:
			c.era.CompareAndSwap(legacyEra, unknownEra)
			if !first {
				return nil, err
			}
		default:
			return result, err
		}
	}
}

// session finds or opens the session for a request.
func (c *Client) session(ctx context.Context, request *upstream.Request) (*session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if c.kind.streamable && c.era.Load() == modernEra {
		return c.stateless, nil
	}
	s, err := c.pool.acquire(ctx, request)
	if err == nil && c.kind.streamable && s.modern() {
		c.pool.retire(s)
		s.release()
		return c.stateless, nil
	}
	return s, err
}

// Close ends every call, session and process, and waits for them.
func (c *Client) Close() error {
	cause := c.errClosed()
	if c.stateless != nil {
		c.stateless.end(cause)
	}
	c.parked.clear()
	c.tasks.clear()
	c.pool.close(cause)
	// The client may have outlived the configuration that made its transport.
	if pooled, ok := c.options.Transport.(interface{ CloseIdleConnections() }); ok {
		pooled.CloseIdleConnections()
	}
	return nil
}
