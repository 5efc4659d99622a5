package caddymodule

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// proxyTransport sends an upstream's requests through a reverse_proxy handler,
// so that pools, health checks and mTLS are Caddy's own.
type proxyTransport struct {
	handler *reverseproxy.Handler
	server  *caddyhttp.Server
	discretion
}

func newUpstreamProxy(ctx caddy.Context, u *config.Upstream) (http.RoundTripper, error) {
	settings := rawjson.Raw(u.ReverseProxy)
	transport := settings.Child("transport")
	if protocol := transport.Get("protocol"); protocol != nil && protocol.Text() != "http" {
		return nil, errors.New("its reverse_proxy must use the http transport")
	}
	transport.Set("protocol", rawjson.String(discreetProtocol))
	module, err := ctx.LoadModuleByID("http.handlers.reverse_proxy", json.RawMessage(settings.Bytes()))
	if err != nil {
		return nil, err
	}
	server, _ := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	return &proxyTransport{module.(*reverseproxy.Handler), server, newDiscretion(u)}, nil
}

func (t *proxyTransport) RoundTrip(outgoing *http.Request) (*http.Response, error) {
	// The handler must not find the caller's own request in the context.
	ctx, cancel := context.WithCancel(context.Background())
	release := context.AfterFunc(outgoing.Context(), cancel)
	request := outgoing.Clone(ctx)
	request.Host, request.Body = cmp.Or(request.Host, request.URL.Host), cmp.Or[io.ReadCloser](request.Body, http.NoBody)
	request.URL = &url.URL{Path: cmp.Or(request.URL.Path, "/"), RawPath: request.URL.RawPath, RawQuery: request.URL.RawQuery}
	request.GetBody = nil // with it, net/http would repeat a request whose HTTP/2 stream was reset
	request.RequestURI, request.Proto = request.URL.RequestURI(), "HTTP/1.1"

	request = t.conceal(request)

	w := &proxyWriter{header: http.Header{}, answered: make(chan *http.Response, 1), request: outgoing}
	w.client, w.server = net.Pipe()
	w.body = &proxyBody{Conn: w.client, cancel: cancel, failed: make(chan error, 1)}
	go func() {
		defer release()
		defer cancel()
		defer context.AfterFunc(ctx, func() { _ = w.server.Close() })()
		w.body.failed <- t.serve(w, request)
		_ = w.server.Close()
		close(w.answered)
	}()
	if response := <-w.answered; response != nil {
		return response, nil
	}
	return nil, cmp.Or(outgoing.Context().Err(), <-w.body.failed, io.ErrUnexpectedEOF)
}

func (t *proxyTransport) serve(w *proxyWriter, request *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // how it reports a body that broke off
			err = fmt.Errorf("reverse_proxy: %w: %v", io.ErrUnexpectedEOF, cause)
		}
	}()
	request = caddyhttp.PrepareRequest(request, caddy.NewReplacer(), w, t.server)
	err = t.handler.ServeHTTP(w, request, caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil }))
	if failure, ok := errors.AsType[caddyhttp.HandlerError](err); ok && failure.Err != nil {
		return failure.Err
	}
	return cmp.Or(err, request.Context().Err())
}

// proxyWriter turns what the handler writes into a response.
type proxyWriter struct {
	header         http.Header
	request        *http.Request
	answered       chan *http.Response
	client, server net.Conn
	body           *proxyBody
	started        bool
}

func (w *proxyWriter) Header() http.Header { return w.header }

func (w *proxyWriter) WriteHeader(status int) {
	if w.started || status < http.StatusOK && status != http.StatusSwitchingProtocols {
		return
	}
	w.started = true
	length, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64)
	if err != nil || w.request.Method == http.MethodHead {
		length = -1
	}
	header := make(http.Header, len(w.header))
	for name, values := range w.header { // the handler spells a WebSocket's as the RFC does
		header[http.CanonicalHeaderKey(name)] = values
	}
	w.answered <- &http.Response{StatusCode: status, Header: header, Body: w.body, ContentLength: length, Request: w.request}
}

func (w *proxyWriter) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.server.Write(data)
}

// Flush has nothing to do: the pipe holds no buffer.
func (w *proxyWriter) Flush() {}

// Hijack hands over the pipe, for a WebSocket.
func (w *proxyWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.server, bufio.NewReadWriter(bufio.NewReader(w.server), bufio.NewWriter(w.server)), nil
}

// proxyBody ends with the handler's error, so that a cut answer is not taken for a whole one.
type proxyBody struct {
	net.Conn
	cancel context.CancelFunc
	failed chan error
}

func (b *proxyBody) Read(into []byte) (int, error) {
	n, err := b.Conn.Read(into)
	if errors.Is(err, io.EOF) {
		failure := <-b.failed
		b.failed <- failure
		err = cmp.Or(failure, err)
	}
	return n, err
}

func (b *proxyBody) Close() error {
	b.cancel()
	return b.Conn.Close()
}
