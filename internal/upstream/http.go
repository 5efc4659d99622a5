package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/web"
)

// NewRequest builds a request to target that carries the fixed headers and
// what the pipeline bound for call. Send it with o.Transport, which follows
// no redirect.
func (o *Options) NewRequest(ctx context.Context, method string, target *url.URL, body []byte, call *Request) *http.Request {
	address := *target
	if len(call.Query) > 0 {
		query := address.Query()
		maps.Copy(query, call.Query)
		address.RawQuery = query.Encode()
	}
	header := make(http.Header, len(o.Header)+len(call.Header)+5)
	if user := address.User; user != nil {
		password, _ := user.Password()
		(&http.Request{Header: header}).SetBasicAuth(user.Username(), password)
	}
	maps.Copy(header, o.Header)
	maps.Copy(header, call.Header)
	maps.Copy(header, call.Credential)
	request := http.Request{Method: method, URL: &address, Host: header.Get("Host"), Header: header, ProtoMajor: 1, ProtoMinor: 1}
	if len(body) > 0 {
		// With GetBody the transport resends only what it knows was never written.
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	return request.WithContext(ctx)
}

// ReadAnswer reads a whole response body, within the limit.
func (o *Options) ReadAnswer(response *http.Response) ([]byte, error) {
	body, err := web.ReadAtMost(response.Body, response.ContentLength, o.MaxAnswer)
	if errors.Is(err, web.ErrTooLarge) {
		return nil, o.TooLarge()
	} else if err != nil {
		return nil, o.Failed("broke off its answer", err)
	}
	return body, nil
}

// TooLarge is the error for an answer past MaxAnswer.
func (o *Options) TooLarge() error {
	return fault.New(fault.UpstreamFailed, "upstream %s sent a message over the limit of %d bytes (max_answer)", o.Name, o.MaxAnswer)
}

// Failed is the error for a service that did what, such as "cannot be
// reached". The cause stays private.
func (o *Options) Failed(what string, cause error) error {
	if withURL, ok := errors.AsType[*url.Error](cause); ok {
		cause = withURL.Err
	}
	return fault.New(fault.UpstreamFailed, "upstream %s %s", o.Name, what).Because(cause)
}
