package upstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	maxIdle     = 256 // connections to one address
	idleTimeout = 90 * time.Second
	// maxDirectBody is what fits in a socket's buffer, so that writing cannot
	// block on a server that answers before it reads.
	maxDirectBody  = 32 << 10
	maxHeaderBytes = 1 << 20
)

// Pool is the transport of one upstream. It sends small plain-HTTP requests on
// the caller's own goroutine, which saves the two hand-overs that are a third
// of http.Transport's cost, and leaves all others to one.
type Pool struct {
	general *http.Transport
	mu      sync.Mutex // covers the rest
	idle    map[string][]*connection
	reaper  *time.Timer // runs while any is idle
}

// NewPool makes a pool. It speaks only HTTP/1.1, since over HTTP/2 net/http
// repeats a request of any method whose stream the server has reset.
func NewPool() *Pool {
	return &Pool{idle: map[string][]*connection{}, general: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		DisableCompression:  true,
		MaxIdleConnsPerHost: maxIdle,
		IdleConnTimeout:     idleTimeout,
	}}
}

// wires are for requests alone, since one is held until its answer begins.
var wires = sync.Pool{New: func() any { return new([]byte) }}

// errStale says that a connection has ended while it was idle.
var errStale = errors.New("the server closed the connection before it was asked")

// connection is an HTTP/1.1 connection that one request at a time has to itself.
type connection struct {
	socket    *socket
	host      string
	limit     io.LimitedReader // on the response's head
	reader    *bufio.Reader
	abort     func()
	idleSince time.Time
}

// RoundTrip implements http.RoundTripper. What it sends itself it never sends
// twice; http.Transport may repeat a GET, HEAD or OPTIONS that got no answer.
func (p *Pool) RoundTrip(request *http.Request) (*http.Response, error) {
	if !hasSockets || request.URL.Scheme != "http" || request.ContentLength > maxDirectBody || !isPlain(request) {
		return p.general.RoundTrip(request)
	}
	ctx := request.Context()
	c, detach, err := p.send(ctx, request)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	response, err := c.receive(request)
	if err != nil {
		detach()
		c.abort()
		return nil, cmp.Or(ctx.Err(), err)
	}
	body := &pooledBody{pool: p, connection: c, content: response.Body, ctx: ctx, detach: detach, reusable: !response.Close}
	if response.Body == http.NoBody {
		body.finish(true)
	} else {
		response.Body = body
	}
	return response, nil
}

// send writes a request to an idle connection that its server has not closed, or
// to a new one. The end of ctx aborts the connection until it is detached.
func (p *Pool) send(ctx context.Context, request *http.Request) (c *connection, detach func() bool, err error) {
	wire := wires.Get().(*[]byte)
	defer wires.Put(wire)
	if *wire, err = appendPlain((*wire)[:0], request); err != nil {
		return nil, nil, err
	}
	for ctx.Err() == nil {
		if c = p.pop(request.URL.Host); c == nil {
			if c, err = p.dial(ctx, request.URL); err != nil {
				return nil, nil, err
			}
		}
		detach = whenEnded(ctx, c.abort)
		if err = c.socket.send(*wire); err == nil {
			return c, detach, nil
		}
		detach()
		if c.abort(); !errors.Is(err, errStale) || c.idleSince.IsZero() {
			return nil, nil, err
		}
	}
	return nil, nil, ctx.Err()
}

func (c *connection) receive(request *http.Request) (*http.Response, error) {
	c.limit.N = maxHeaderBytes
	for {
		response, err := http.ReadResponse(c.reader, request)
		if err != nil || response.StatusCode >= http.StatusOK {
			c.limit.N = math.MaxInt64
			return response, err
		}
	}
}

func (p *Pool) dial(ctx context.Context, target *url.URL) (*connection, error) {
	conn, err := p.general.DialContext(ctx, "tcp", net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "80")))
	if err != nil {
		return nil, err
	}
	c := &connection{host: target.Host, abort: func() { _ = conn.Close() }}
	if c.socket, err = newSocket(conn.(*net.TCPConn)); err != nil {
		c.abort()
		return nil, err
	}
	c.limit.R, c.reader = c.socket, bufio.NewReader(&c.limit)
	return c, nil
}

func (p *Pool) pop(host string) *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[host]
	if len(idle) == 0 {
		return nil
	}
	c := idle[len(idle)-1]
	p.idle[host] = slices.Delete(idle, len(idle)-1, len(idle))
	return c
}

func (p *Pool) put(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle[c.host]) == maxIdle {
		c.abort()
		return
	}
	c.idleSince, p.idle[c.host] = time.Now(), append(p.idle[c.host], c)
	if p.reaper == nil {
		p.reaper = time.AfterFunc(idleTimeout, func() { p.closeIdle(idleTimeout) })
	}
}

func (p *Pool) closeIdle(longerThan time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for host, idle := range p.idle {
		for len(idle) > 0 && time.Since(idle[0].idleSince) >= longerThan { // the oldest come first
			idle[0].abort()
			idle = idle[1:]
		}
		if p.idle[host] = slices.Clone(idle); len(idle) == 0 {
			delete(p.idle, host)
		}
	}
	if len(p.idle) > 0 {
		p.reaper.Reset(idleTimeout)
	} else if p.reaper != nil {
		p.reaper.Stop()
		p.reaper = nil
	}
}

// CloseIdleConnections closes the connections that no request is using.
func (p *Pool) CloseIdleConnections() {
	p.closeIdle(0)
	p.general.CloseIdleConnections()
}

// pooledBody gives its connection back once it has been read to its end.
type pooledBody struct {
	pool       *Pool
	connection *connection
	content    io.Reader
	ctx        context.Context
	detach     func() bool
	reusable   bool
	finishing  sync.Once
}

func (b *pooledBody) Read(into []byte) (int, error) {
	n, err := b.content.Read(into)
	if err == nil {
		return n, nil
	}
	whole := errors.Is(err, io.EOF)
	if b.finish(whole); !whole {
		err = cmp.Or(b.ctx.Err(), err)
	}
	return n, err
}

func (b *pooledBody) Close() error {
	b.finish(false)
	return nil
}

func (b *pooledBody) finish(whole bool) {
	b.finishing.Do(func() {
		if b.detach() && whole && b.reusable && b.connection.reader.Buffered() == 0 {
			b.pool.put(b.connection)
		} else {
			b.connection.abort()
		}
	})
}
