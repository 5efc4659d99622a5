package gateway

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"time"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/metrics"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/telemetry"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/web"
	"github.com/ctxgate/ctxgate/policy"
)

// newRequest begins an upstream request. Its headers are made afresh, so that
// none of the caller's gets through.
func (f *flight) newRequest(method string, params *rawjson.Node, bound []policy.Bound) *upstream.Request {
	labels := mcp.Labels{ContextID: f.call.ContextID, Mode: string(f.mode)}
	request := &upstream.Request{Method: method, Params: params, Client: f.call.Client, Owner: f.owner.Key(), Labels: labels}
	request.Bind(bound)
	return request
}

// Request begins a request that concerns none of a service's skills.
func (f *flight) Request(service *catalog.Service) (*upstream.Request, error) {
	bound, err := f.Policy.BindOutside(service.Binds, f.identity.Fields)
	if err != nil {
		return nil, err
	}
	request := f.newRequest("", nil, bound)
	request.Client = mcp.Client{}
	return request, nil
}

// requestFor makes the upstream request of the call's params, as they now stand.
func (f *flight) requestFor(call approved, enhanced *rawjson.Node) *upstream.Request {
	request := f.newRequest(f.call.Method, f.call.Params, call.Bound)
	request.Mirrored = call.Mirrored
	request.Params.Child("_meta").Set(mcp.MetaEnhanced, enhanced)
	for _, name := range call.Service.Bound(policy.InQuery) {
		if !request.Query.Has(name) { // with no value, it is still not an argument's to fill
			query := url.Values{name: nil}
			maps.Copy(query, request.Query)
			request.Query = query
		}
	}
	return request
}

// forward sends the call to its skill's upstream.
func (f *flight) forward(ctx context.Context, call approved, enhanced *rawjson.Node) (*rawjson.Node, error) {
	defer f.timed(&f.stages.Upstream, f.elapsed())
	f.forwarded = call.Service
	timeout := call.Timeout()
	if asked := skill.Milliseconds(f.payload.Constraints.TimeoutMS); asked > 0 {
		timeout = min(timeout, asked)
	}
	return f.sendGuarded(f.actingFor(ctx, &call), call.Skill, f.terms, f.requestFor(call, enhanced), timeout)
}

// send makes one upstream request, under a span of its own.
func (f *flight) send(ctx context.Context, s *catalog.Skill, request *upstream.Request, timeout time.Duration, sink upstream.Sink) (*rawjson.Node, error) {
	ctx, span := telemetry.Start(ctx, request.Method, telemetry.Client)
	f.label(span, s.Kind, s.Remote)
	span.SetString(telemetry.MethodName, request.Method)
	span.SetString(upstreamAttribute, s.Service.Name)
	telemetry.Inject(ctx, &request.Labels, request.Params.Child("_meta"))

	caller := web.Caller{Realm: f.owner.Realm, Tenant: f.owner.Tenant, Subject: f.owner.Subject, Upstream: s.Service.Name}
	request.Recipient = &web.Recipient{Caller: caller, Served: f.served}

	start := f.elapsed()
	limited, cancel := context.WithTimeout(ctx, timeout)
	target := s.Target
	if own := f.Credentials[s.Service]; own != nil && s.Service.Client == nil { // any other's client has them
		target = Authorized{target, own}
	}
	result, err := target.Do(limited, request, sink)
	if err != nil && ctx.Err() == nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
		err = fault.New(fault.UpstreamTimeout, "upstream %s did not answer within %v; the call may have run", s.Service.Name, timeout)
	}
	cancel()
	operation := metrics.Operation{Method: request.Method, Skill: s.Name, Upstream: s.Service.Name, Error: errorType(result, err)}
	f.Metrics.Sent(operation, f.elapsed()-start)
	span.End(operation.Error)
	return result, err
}

const upstreamAttribute = "ctxgate.upstream"
