package mcpclient

import (
	"context"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// listener is a mcp.Listen request that a legacy session serves.
type listener struct {
	inbox
	filter mcp.Filter
}

func (s *session) listen(ctx context.Context, request *upstream.Request, sink upstream.Sink) (*rawjson.Node, error) {
	var wanted mcp.Filter
	if err := request.Params.Get("notifications").Decode(&wanted); err != nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "notifications is not a valid filter: %v", err)
	}
	l := &listener{filter: s.terms.Load().narrow(wanted)}
	if err := s.addListener(l, request.Owner); err != nil {
		return nil, err
	}
	defer s.removeListener(l)
	lost, err := s.link.watch(ctx, true)
	if err != nil {
		return nil, err
	}
	agreed := l.filter
	agreed.URIs, err = s.subscribe(ctx, request, l.filter.URIs)
	defer s.unsubscribe(agreed.URIs)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	l.filter = agreed
	s.mu.Unlock()
	sink.Streaming()
	sink.Notify(mcp.Acknowledged, rawjson.Object().Set("notifications", rawjson.From(agreed)))
	for !l.flush(sink, l.pass) {
		select {
		case <-l.signals():
		case <-lost:
			l.settle(nil, s.client.options.Failed("closed its stream of notifications", nil))
		case <-s.ctx.Done():
			l.settle(nil, context.Cause(s.ctx))
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, l.err
}

// narrow leaves of a filter what the server offers.
func (t *terms) narrow(wanted mcp.Filter) mcp.Filter {
	filter := mcp.Filter{
		Tools:     wanted.Tools && t.changes.Tools,
		Prompts:   wanted.Prompts && t.changes.Prompts,
		Resources: wanted.Resources && t.changes.Resources,
	}
	if t.subscribe {
		filter.URIs = slices.Compact(slices.Sorted(slices.Values(wanted.URIs)))
	}
	return filter
}

func (s *session) addListener(l *listener, owner string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return s.notSent()
	}
	s.listeners[l] = struct{}{}
	s.noteOwner(owner)
	return nil
}

func (s *session) removeListener(l *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listeners, l)
}

// subscribe returns the resources that it subscribed to, even with an error.
// One that the server declines is left out.
func (s *session) subscribe(ctx context.Context, from *upstream.Request, uris []string) (agreed []string, err error) {
	for _, uri := range uris {
		err := s.inTurn(ctx, func() error {
			// The server is asked for every listener: it may allow one and not another.
			params := rawjson.Object().Set("uri", rawjson.String(uri)).Set("_meta", from.Params.Get("_meta"))
			_, err := s.ask(ctx, from, mcp.Subscribe, params)
			if err == nil {
				s.subscribed[uri]++
				agreed = append(agreed, uri)
			}
			return err
		})
		if err != nil && !declined(err) {
			return agreed, err
		}
	}
	return agreed, nil
}

// unsubscribe lets go of resources, at the server too if nobody else listens.
func (s *session) unsubscribe(uris []string) {
	if len(uris) == 0 {
		return
	}
	go s.inTurn(s.ctx, func() error { //nolint:errcheck // it fails only if the session has ended
		ctx, cancel := context.WithTimeout(s.ctx, backgroundTimeout)
		defer cancel()
		for _, uri := range uris {
			if s.subscribed[uri]--; s.subscribed[uri] == 0 {
				delete(s.subscribed, uri)
				// If this fails, the updates that still come are dropped.
				_, _ = s.ask(ctx, s.bound.Load(), mcp.Unsubscribe, rawjson.Object().Set("uri", rawjson.String(uri)))
			}
		}
		return nil
	})
}

// announce gives a change to the listeners that asked for it.
func (s *session) announce(n note) {
	uri := n.params.Get("uri").Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.listeners {
		if l.wants(n.method, uri, !s.mixed) && !l.push(note{n.method, n.params.Clone()}) {
			l.settle(nil, s.client.errBehind())
		}
	}
}

// wants applies the filter. An update may name a part of the resource that was
// subscribed to, but on a shared session that part could be another owner's.
func (l *listener) wants(method, uri string, parts bool) bool {
	switch method {
	case mcp.ToolsChanged:
		return l.filter.Tools
	case mcp.PromptsChanged:
		return l.filter.Prompts
	case mcp.ResourcesChanged:
		return l.filter.Resources
	}
	return slices.ContainsFunc(l.filter.URIs, func(whole string) bool {
		return uri == whole || parts && strings.HasPrefix(uri, strings.TrimSuffix(whole, "/")+"/")
	})
}

// pass holds back what came for a resource before the server declined it.
func (l *listener) pass(sink upstream.Sink, n note) {
	if l.wants(n.method, n.params.Get("uri").Text(), true) {
		sink.Notify(n.method, n.params)
	}
}

func (c *Client) errBehind() error {
	return fault.New(fault.Unavailable, "notifications of upstream %s were not read fast enough; listen again", c.options.Name)
}
