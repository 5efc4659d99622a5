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
	"github.com/ctxgate/ctxgate/internal/skill"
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

// notification is one message on its way to a listening client.
type notification struct {
	method string
	params *rawjson.Node
}

// listen relays list changes from the catalog, and the updates of resources
// and tasks from their upstreams.
func (f *flight) listen(ctx context.Context) (*rawjson.Node, error) {
	var wanted mcp.Filter
	if sent := f.call.Params.Get("notifications"); !sent.IsObject() || sent.Decode(&wanted) != nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "params.notifications must say which notifications to send")
	} else if len(wanted.URIs)+len(wanted.TaskIDs) > maxSubscriptions {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "one request may subscribe to at most %d resources and tasks", maxSubscriptions)
	}
	wanted.URIs = slices.Compact(slices.Sorted(slices.Values(wanted.URIs)))
	count := len(wanted.URIs) + len(wanted.TaskIDs)
	defer f.relays.add(f.owner.TenantKey(), -count)
	if f.relays.add(f.owner.TenantKey(), count) > maxTenantSubscriptions && count > 0 {
		return nil, fault.New(fault.RateLimited, "a tenant may be subscribed to at most %d resources and tasks at once", maxTenantSubscriptions)
	}
	if key := "streams " + f.owner.Key(); f.call.Session == nil {
		defer f.relays.add(key, -1)
		if f.relays.add(key, 1) > maxStreams {
			return nil, fault.New(fault.RateLimited, "the limit of %d streams open at once is reached; close one", maxStreams)
		}
	}
	// Each kind of change waits in a slot of its own, so a slow client hears of it once.
	tools, prompts, resources := slot(wanted.Tools), slot(wanted.Prompts), slot(wanted.Resources)
	changed := func(kind skill.Kind) {
		select {
		case map[skill.Kind]chan struct{}{skill.Tool: tools, skill.Prompt: prompts, skill.Resource: resources}[kind] <- struct{}{}:
		default:
		}
	}
	defer f.Catalog.Watch(f.owner.TenantKey(), changed)()

	ctx, stop := context.WithCancel(ctx)
	// A subscription must not outlive its token. A legacy one is delivered on a stream that does not.
	if expires := f.call.Credential.Expires; !expires.IsZero() && f.call.Session == nil {
		defer time.AfterFunc(time.Until(expires), stop).Stop()
	}
	relays := relays{updates: make(chan notification)}
	defer relays.running.Wait()
	defer stop()
	granted, err := f.subscribe(ctx, wanted, &relays)
	if err != nil {
		return nil, err
	}
	if wanted.Tools || wanted.Prompts || wanted.Resources {
		f.Catalog.View(f).WatchPersonal(ctx, &relays.running, changed)
	}
	f.sink.Notify(mcp.Acknowledged, rawjson.Object().Set("notifications", rawjson.From(granted)))
	for {
		next := notification{params: rawjson.Object()}
		select {
		case <-tools:
			next.method = mcp.ToolsChanged
		case <-prompts:
			next.method = mcp.PromptsChanged
		case <-resources:
			next.method = mcp.ResourcesChanged
		case next = <-relays.updates:
		case <-f.retired:
			return rawjson.Object(), nil
		case <-ctx.Done():
			return rawjson.Object(), nil
		}
		f.sink.Notify(next.method, next.params)
	}
}

func slot(wanted bool) chan struct{} {
	if !wanted {
		return nil
	}
	return make(chan struct{}, 1)
}

// subscribe starts a relay for each resource and task that the caller may
// watch, and returns the part of the filter that is honoured.
func (f *flight) subscribe(ctx context.Context, wanted mcp.Filter, relays *relays) (mcp.Filter, error) {
	granted := mcp.Filter{Tools: wanted.Tools, Prompts: wanted.Prompts, Resources: wanted.Resources}
	for _, uri := range wanted.URIs {
		if f.watchResource(ctx, uri, relays) {
			granted.URIs = append(granted.URIs, uri)
		}
	}
	for _, token := range wanted.TaskIDs {
		t, err := f.openTask(ctx, token)
		if err != nil {
			continue
		}
		pass := func(method string, state *rawjson.Node) bool {
			its := method == mcp.TaskChanged && state.Get("taskId").Text() == t.ID && f.Offers(t.skill)
			if its {
				f.present(ctx, t, state)
			}
			return its
		}
		if relays.start(ctx, t.skill, f.newRequest(mcp.Listen, nil, t.Bound), mcp.Filter{TaskIDs: []string{t.ID}}, nil, pass) {
			granted.TaskIDs = append(granted.TaskIDs, token)
		}
	}
	return granted, ctx.Err()
}

func (f *flight) watchResource(ctx context.Context, uri string, relays *relays) bool {
	resolver := f.Catalog.View(f).Resolver(ctx)
	candidates, _ := resolver.Candidates(uri) // what is refused is left out of the acknowledgement
	watching := false
	for _, s := range candidates {
		call, bound, err := approveURI(ctx, s, uri, f.approvePartly)
		if err != nil || f.mayInvoke(s) != nil {
			continue
		}
		pass := func(method string, params *rawjson.Node) bool {
			updated := params.Get("uri").Text()
			if !f.Offers(s) { // it has been switched off since
				return false
			} else if method == mcp.ResourceUpdated && updated == bound {
				params.Set("uri", rawjson.String(uri))
				return true
			}
			// An update may name a part of the resource.
			return method == mcp.ResourceUpdated && f.mayRead(ctx, resolver, s.Service, updated)
		}
		watching = relays.start(ctx, s, f.newRequest(mcp.Listen, nil, call.Bound), mcp.Filter{URIs: []string{bound}}, call.Enhanced(), pass) || watching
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

// relays are one listen request's subscriptions at upstreams.
type relays struct {
	updates chan notification
	running sync.WaitGroup
}

// start subscribes, and again whenever the upstream's stream ends. It reports
// whether the upstream accepted. Pass edits a notification, or holds it back.
func (r *relays) start(ctx context.Context, s *catalog.Skill, request *upstream.Request, filter mcp.Filter, enhanced []byte,
	pass func(method string, params *rawjson.Node) bool,
) bool {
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
		} else if pass(method, params) {
			select {
			case r.updates <- notification{method, params}:
			case <-ctx.Done():
			}
		}
	})
	r.running.Go(func() {
		defer abandon()
		catalog.KeepListening(ctx, func() {
			attempt := *request
			attempt.Params = rawjson.Object().Set("notifications", rawjson.From(filter))
			attempt.Params.Child("_meta").Set(mcp.MetaEnhanced, rawjson.Raw(enhanced))
			_, _ = s.Target.Do(ctx, &attempt, sink) // a failure shows as a missing acknowledgement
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
