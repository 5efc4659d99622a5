package replica

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/ctxgate/ctxgate/internal/web"
)

const headerProto = "X-Forwarded-Proto"

// Link joins one gateway to the same gateway of the other replicas.
type Link struct {
	Node    *Node
	Service string
	// Inspect reads, through [Placeholders], all that the holder will need to
	// identify a request's caller.
	Inspect func(*http.Request)
}

// Offer has the handler serve the requests that other replicas forward.
func (l *Link) Offer(handler http.Handler) (withdraw func()) {
	return l.Node.Offer(l.Service, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		values, _ := url.ParseQuery(r.Header.Get(headerFacts)) // Forward wrote it
		r = (&facts{values, true}).attach(r)
		r.TLS = nil // it is not the caller's
		handler.ServeHTTP(w, r)
	}))
}

// Leaving reports whether this replica has begun to shut down.
func (l *Link) Leaving() bool { return l.Node.options.Leaving() }

// Forward has another replica answer a request, whose body has been read. It
// returns an error only if it has written nothing. Closing until, which may be
// nil, ends an answer that is a stream.
func (l *Link) Forward(w http.ResponseWriter, r *http.Request, body []byte, id string, until <-chan struct{}) (err error) {
	ctx := r.Context()
	proxy := httputil.ReverseProxy{
		Rewrite: l.rewrite,
		Transport: roundTripper(func(out *http.Request) (*http.Response, error) {
			// The proxy's own context would pass the holder's 100 Continue on to the caller.
			return l.Node.send(id, l.Service, out.WithContext(ctx), body)
		}),
		ModifyResponse: func(response *http.Response) error {
			if until != nil && web.MediaType(response.Header) == web.EventStream {
				response.Body = endOn(ctx, until, response.Body)
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
		ErrorLog:     slog.NewLogLogger(l.Node.options.Log.Handler(), slog.LevelDebug),
	}
	// The proxy drops the headers that Connection names, even those that the operator has set.
	r = r.Clone(ctx)
	r.Header.Del("Connection")
	proxy.ServeHTTP(impatientWriter{w}, r)
	return err
}

func (l *Link) rewrite(p *httputil.ProxyRequest) {
	read := &facts{values: url.Values{}}
	l.Inspect(read.attach(p.In))
	header := p.Out.Header
	header.Set(headerFacts, read.values.Encode())
	if header[headerProto] = p.In.Header[headerProto]; p.In.TLS != nil {
		header.Set(headerProto, "https")
	}
	p.Out.TransferEncoding, p.Out.Trailer = nil, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// endingBody is a stream that can be made to end as if its sender had ended it.
type endingBody struct {
	io.ReadCloser
	ended atomic.Bool
}

func endOn(ctx context.Context, until <-chan struct{}, stream io.ReadCloser) io.ReadCloser {
	body := &endingBody{ReadCloser: stream}
	go func() {
		select {
		case <-until:
			body.ended.Store(true)
			stream.Close()
		case <-ctx.Done():
		}
	}()
	return body
}

func (b *endingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && b.ended.Load() {
		err = io.EOF
	}
	return n, err
}

// impatientWriter gives up on a client that has stopped reading.
type impatientWriter struct{ http.ResponseWriter }

func (w impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w impatientWriter) Write(p []byte) (int, error) {
	if err := web.WriteNow(w.ResponseWriter, p); err != nil {
		return 0, err
	}
	return len(p), nil
}
