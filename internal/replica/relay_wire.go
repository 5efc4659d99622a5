package replica

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/web"
)

// order is an upstream.Request on its way to the holder.
type order struct {
	Method, Owner      string
	Params             []byte
	Client             mcp.Client
	Labels             mcp.Labels
	Header, Credential http.Header
	Query              url.Values
	Recipient          *web.Recipient // gob leaves its channel out
	Mirrored           []mcp.MirroredParam
	// Abandoned says that its context had ended before it was made.
	Abandoned bool
}

func newOrder(r *upstream.Request, abandoned bool) *order {
	return &order{r.Method, r.Owner, r.Params.Bytes(), r.Client, r.Labels, r.Header, r.Credential, r.Query, r.Recipient, r.Mirrored, abandoned}
}

func (o *order) request() *upstream.Request {
	return &upstream.Request{
		Method: o.Method, Owner: o.Owner, Params: rawjson.Raw(o.Params), Client: o.Client, Labels: o.Labels,
		Header: o.Header, Credential: o.Credential, Query: o.Query, Recipient: o.Recipient, Mirrored: o.Mirrored,
	}
}

// report is one thing that the holder says of a request: that a stream has
// begun, a notification, or else the outcome.
type report struct {
	Streaming bool
	Method    string
	JSON      []byte // a notification's params, or the result

	Protocol *mcp.Error
	Fault    *fault.Error // without its cause
	Cause    string
	Refused  bool
}

func newOutcome(result *rawjson.Node, err error) *report {
	if err == nil {
		return &report{JSON: result.Bytes()}
	}
	r := &report{Refused: errors.Is(err, upstream.ErrRefused)}
	_, isFault := errors.AsType[*fault.Error](err)
	if isFault || !errors.As(err, &r.Protocol) {
		if r.Fault = fault.From(err); r.Fault.Cause != nil {
			r.Cause, r.Fault.Cause = r.Fault.Cause.Error(), nil
		}
	}
	return r
}

func (r *report) outcome() (result *rawjson.Node, err error) {
	switch {
	case r.Protocol != nil:
		err = r.Protocol
	case r.Fault != nil && r.Cause != "":
		err = r.Fault.Because(errors.New(r.Cause))
	case r.Fault != nil:
		err = r.Fault
	default:
		return rawjson.Raw(r.JSON), nil
	}
	if r.Refused {
		err = fmt.Errorf("%w: %w", err, upstream.ErrRefused)
	}
	return nil, err
}

// reporter is the sink of a relayed request.
type reporter struct {
	encoder *gob.Encoder
	cancel  context.CancelFunc
}

func (r *reporter) send(next *report) {
	if r.encoder.Encode(next) != nil {
		r.cancel()
	}
}

func (r *reporter) Streaming() { r.send(&report{Streaming: true}) }

func (r *reporter) Notify(method string, params *rawjson.Node) {
	r.send(&report{Method: method, JSON: params.Bytes()})
}
