package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/web"
)

// usualHeaders is how many the labels and a protocol add.
const usualHeaders = 8

// NewRequest builds a request to target that carries the fixed headers and
// what the pipeline bound for call. RoundTrip sends it.
func (o *Options) NewRequest(ctx context.Context, method string, target *url.URL, body []byte, call *Request) *http.Request {
	address := *target
	if len(call.Query) > 0 {
		query := address.Query()
		maps.Copy(query, call.Query)
		address.RawQuery = query.Encode()
	}
	header := make(http.Header, len(o.Header)+len(call.Header)+usualHeaders)
	if user := address.User; user != nil {
		password, _ := user.Password()
		(&http.Request{Header: header}).SetBasicAuth(user.Username(), password)
	}
	maps.Copy(header, o.Header)
	call.Labels.AddTo(header)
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

// RoundTrip sends a request, and follows no redirect.
func (o *Options) RoundTrip(request *http.Request) (*http.Response, error) {
	// Finding one of these, net/http would send a write again after a broken connection.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, set := request.Header[name]; set {
			delete(request.Header, name)
			request.Header[strings.ToLower(name)] = values
		}
	}
	response, err := o.Transport.RoundTrip(request)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return nil, o.Failed("cannot be reached", err)
	} else if err != nil {
		return nil, o.Failed("did not answer", err)
	}
	return response, nil
}

// ReadAnswer reads a whole response body, within the limit. The recipient may be nil.
func (o *Options) ReadAnswer(ctx context.Context, response *http.Response, recipient *web.Recipient) ([]byte, error) {
	meter := web.NewMeter(ctx, response, recipient, o.MaxAnswer)
	body, err := web.ReadAtMost(&meter, response.ContentLength, o.MaxAnswer)
	if meter.Keep(len(body)); errors.Is(err, web.ErrTooLarge) {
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
