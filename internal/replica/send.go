package replica

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/ctxgate/ctxgate/internal/fault"
)

// maxAttempts is how many connections may turn out to be dead for one request.
const maxAttempts = 3

// ErrNotThere says that a replica has done nothing with a request: it is gone,
// is leaving, or does not hold what was asked for.
var ErrNotThere = errors.New("the replica does not take the request")

// Decline answers another replica's request so that its sender gets ErrNotThere.
func Decline(w http.ResponseWriter) {
	w.Header().Set(headerDeclined, "1")
	w.WriteHeader(http.StatusMisdirectedRequest)
}

func (n *Node) dial(ctx context.Context, network, address string) (net.Conn, error) {
	config, err := mutualTLS(n.options.Sealer)
	if err != nil {
		return nil, err
	}
	conn, err := (&tls.Dialer{NetDialer: &net.Dialer{Timeout: patience}, Config: config}).DialContext(ctx, network, address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotThere, err)
	}
	return conn, nil
}

// send makes a request of a replica's service. The request is send's to edit.
// One without a body must be safe to repeat.
func (n *Node) send(id, service string, request *http.Request, body []byte) (*http.Response, error) {
	ctx := request.Context()
	address, err := n.roster.address(ctx, id)
	if err != nil {
		return nil, err
	}
	request.URL.Scheme, request.URL.Host = "https", address
	request.Header.Set(headerReplica, id)
	request.Header.Set(headerService, service)
	response, err := n.deliver(request, body)
	switch {
	case errors.Is(err, ErrNotThere) && ctx.Err() == nil:
		if n.roster.shun(id) {
			n.options.Log.WarnContext(ctx, "a replica cannot be reached, so others take over from it; if it is running, check the network and its replica_address",
				"replica", id, "address", address, "error", err.Error())
		}
		return nil, err
	case err != nil:
		return nil, lost(ctx, err)
	case response.Header[headerDeclined] != nil:
		response.Body.Close()
		return nil, ErrNotThere
	}
	return response, nil
}

// deliver holds the body back until the replica asks for it. A connection can be
// dead unnoticed, and this tells a request that never arrived from one that may have run.
func (n *Node) deliver(request *http.Request, body []byte) (*http.Response, error) {
	var asked atomic.Bool
	request.Header.Del("Expect")
	request.Body, request.GetBody, request.ContentLength = nil, nil, int64(len(body))
	if len(body) > 0 {
		request.Header.Set("Expect", "100-continue")
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(watchedReader{bytes.NewReader(body), &asked}), nil }
		request.Body, _ = request.GetBody()
	}
	for attempt := 1; ; attempt++ {
		response, err := n.transport.RoundTrip(request)
		if err == nil || asked.Load() || attempt == maxAttempts || errors.Is(err, ErrNotThere) || request.Context().Err() != nil {
			return response, err
		}
	}
}

type watchedReader struct {
	content io.Reader
	read    *atomic.Bool
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.read.Store(true)
	return r.content.Read(p)
}

// lost is the error of a request that broke off. It has no RetryAfter, since only
// the caller knows whether to try again.
func lost(ctx context.Context, cause error) error {
	if ctx.Err() != nil { // no replica is to blame
		return fault.From(ctx.Err())
	}
	return &fault.Error{Code: fault.Unavailable, Message: "the replica that served the request was lost; the call may have run", Outage: true, Cause: cause}
}
