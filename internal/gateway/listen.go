package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

const (
	// maxSubscriptions bounds the resources and tasks of one listen request.
	maxSubscriptions       = 256
	maxTenantSubscriptions = 10_000
	subscribeTimeout       = 10 * time.Second
	// maxStreams bounds an owner's listen requests. Sessions have a bound of their own.
	maxStreams = 10_000
)

// open begins to relay list changes from the catalog, and the updates of resources
// and tasks from their upstreams.
func (s *subscription) open(f *flight, ctx context.Context) (*rawjson.Node, error) {
	s.flight = f
	f.pass.Done() // it holds no place in the limits
	var wanted mcp.Filter
	if sent := f.call.Params.Get("notifications"); !sent.IsObject() || sent.Decode(&wanted) != nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "params.notifications must say which notifications to send")
	} else if len(wanted.URIs)+len(wanted.TaskIDs) > maxSubscriptions {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "one request may subscribe to at most %d resources and tasks", maxSubscriptions)
	}
	wanted.URIs = slices.Compact(slices.Sorted(slices.Values(wanted.URIs)))
	if count := len(wanted.URIs) + len(wanted.TaskIDs); count > 0 && s.count(f.owner.TenantKey(), count) > maxTenantSubscriptions {
		return nil, fault.New(fault.RateLimited, "a tenant may be subscribed to at most %d resources and tasks at once", maxTenantSubscriptions)
	}
	if f.call.Session == nil { // a session has its own bound, and its stream ends with its token
		if s.count("streams "+f.owner.Key(), 1) > maxStreams {
			return nil, fault.New(fault.RateLimited, "the limit of %d streams open at once is reached; close one", maxStreams)
		} else if expires := f.call.Credential.Expires; !expires.IsZero() {
			expiry := time.AfterFunc(time.Until(expires), s.stop)
			s.undo = append(s.undo, func() { expiry.Stop() })
		}
	}
	s.held.tools.Store(!wanted.Tools)
	s.held.prompts.Store(!wanted.Prompts)
	s.held.resources.Store(!wanted.Resources)
	s.undo = append(s.undo, f.Catalog.Watch(f.owner.TenantKey(), s.changed))
	granted := s.subscribe(ctx, wanted)
	if wanted.Tools || wanted.Prompts || wanted.Resources {
		f.Catalog.View(f).WatchPersonal(ctx, &s.running, s.changed)
	}
	if ctx.Err() == nil {
		s.client.Notify(mcp.Acknowledged, rawjson.Object().Set("notifications", rawjson.From(granted)))
	}
	return nil, nil
}

// count adds to a total for as long as the subscription lasts, and returns it.
func (s *subscription) count(key string, count int) (total int) {
	s.undo = append(s.undo, func() { s.relays.add(key, -count) })
	return s.relays.add(key, count)
}

// subscribe starts a relay for each resource and task that the caller may
// watch, and returns the part of the filter that is honoured.
func (s *subscription) subscribe(ctx context.Context, wanted mcp.Filter) mcp.Filter {
	granted := mcp.Filter{Tools: wanted.Tools, Prompts: wanted.Prompts, Resources: wanted.Resources}
	for _, uri := range wanted.URIs {
		if s.watchResource(ctx, uri) {
			granted.URIs = append(granted.URIs, uri)
		}
	}
	for _, token := range wanted.TaskIDs {
		if s.watchTask(ctx, token) {
			granted.TaskIDs = append(granted.TaskIDs, token)
		}
	}
	return granted
}

func (s *subscription) watchTask(ctx context.Context, token string) bool {
	t, err := s.openTask(ctx, token)
	if err != nil {
		return false
	}
	passes := func(method string, state *rawjson.Node) bool {
		its := method == mcp.TaskChanged && state.Get("taskId").Text() == t.ID && s.Offers(t.skill)
		if its {
			s.present(ctx, t, state)
		}
		return its
	}
	return s.relay(ctx, t.skill.Target, s.newRequest(mcp.Listen, nil, t.Bound), mcp.Filter{TaskIDs: []string{t.ID}}, nil, passes)
}

func (s *subscription) watchResource(ctx context.Context, uri string) bool {
	resolver := s.Catalog.View(s.flight).Resolver(ctx)
	candidates, _ := resolver.Candidates(uri) // what is refused is left out of the acknowledgement
	watching := false
	for _, resource := range candidates {
		call, bound, err := approveURI(ctx, resource, uri, s.approvePartly)
		if err != nil || s.mayInvoke(resource) != nil {
			continue
		}
		passes := func(method string, params *rawjson.Node) bool {
			updated := params.Get("uri").Text()
			if !s.Offers(resource) { // it has been switched off since
				return false
			} else if method == mcp.ResourceUpdated && updated == bound {
				params.Set("uri", rawjson.String(uri))
				return true
			}
			// An update may name a part of the resource.
			return method == mcp.ResourceUpdated && s.mayRead(ctx, resolver, resource.Service, updated)
		}
		watching = s.relay(ctx, resource.Target, s.newRequest(mcp.Listen, nil, call.Bound), mcp.Filter{URIs: []string{bound}}, call.Enhanced(), passes) || watching
	}
	return watching
}

// relayCounts is how many resources and tasks each tenant is subscribed to, and
// how many streams each owner has open.
type relayCounts struct {
	mu       sync.Mutex
	byTenant map[string]int
}

func (c *relayCounts) add(tenantKey string, count int) (total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byTenant == nil {
		c.byTenant = map[string]int{}
	}
	total = c.byTenant[tenantKey] + count
	if c.byTenant[tenantKey] = total; total == 0 {
		delete(c.byTenant, tenantKey)
	}
	return total
}

// relay subscribes at an upstream, and again whenever its stream ends. It reports
// whether the upstream accepted.
func (s *subscription) relay(ctx context.Context, target upstream.Upstream, request *upstream.Request, filter mcp.Filter, enhanced []byte, passes screen) bool {
	ctx, abandon := context.WithCancel(ctx)
	accepted := make(chan bool, 1)
	report := func(ok bool) {
		select {
		case accepted <- ok:
		default:
		}
	}
	sink := upstream.NotifyFunc(func(method string, params *rawjson.Node) {
		if method == mcp.Acknowledged {
			honoured := params.Get("notifications")
			report(len(honoured.Get("resourceSubscriptions").Items())+len(honoured.Get("taskIds").Items()) > 0)
		} else {
			s.notify(method, params, func(method string, params *rawjson.Node) bool { return ctx.Err() == nil && passes(method, params) })
		}
	})
	s.running.Go(func() {
		defer abandon()
		catalog.KeepListening(ctx, func() {
			attempt := *request
			attempt.Params = rawjson.Object().Set("notifications", rawjson.From(filter))
			attempt.Params.Child("_meta").Set(mcp.MetaEnhanced, rawjson.Raw(enhanced))
			_, _ = target.Do(ctx, &attempt, sink) // a failure shows as a missing acknowledgement
			report(false)
		})
	})
	select {
	case ok := <-accepted:
		if ok {
			return true
		}
	case <-time.After(subscribeTimeout):
	case <-ctx.Done():
	}
	abandon()
	return false
}
