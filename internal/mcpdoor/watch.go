package mcpdoor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/wait"
)

const (
	maxSubscriptions = 256
	// maxWatchParams bounds what a watch keeps of its request: room for the largest context.
	maxWatchParams = 64 << 10
	// listChanges is the key of the watch that is not of a resource.
	listChanges = ""
	// listenPatience is how long a stream's opening waits for its watch.
	listenPatience = time.Second

	minRelisten, maxRelisten = 20 * time.Millisecond, 30 * time.Second
)

// watch listens on behalf of a legacy session, across reloads, and feeds its
// general stream. It is the sink of its calls.
type watch struct {
	door    *Door
	session *session
	uri     string       // or listChanges
	call    gateway.Call // copied for each attempt
	params  []byte
	stop    context.CancelFunc

	settle    sync.Once
	settled   chan struct{} // closed when the first attempt is acknowledged or has failed
	refusal   error         // why it failed; set before settled is closed
	listening bool          // some attempt was acknowledged; only the sink uses it
}

// checkWatchable must pass before a request with params starts a watch.
func (r *request) checkWatchable() error {
	if r.contextParams().Size() > maxWatchParams {
		return fault.New(fault.TooLarge, "the _meta of %s is over the limit of %d bytes", r.Method, maxWatchParams)
	}
	return nil
}

// startWatch begins to listen with the request's credential and context.
func (r *request) startWatch(uri string, filter mcp.Filter) *watch {
	ctx, stop := context.WithCancel(r.session.ctx)
	w := &watch{
		door: r.x.door, session: r.session, uri: uri, call: r.newCall(mcp.Listen, nil), stop: stop, settled: make(chan struct{}),
		params: r.contextParams().Set("notifications", rawjson.From(filter)).Bytes(),
	}
	w.call.AsSeen, w.call.RequestID = nil, "" // they would keep the request's body in memory
	w.door.background(ctx, func() { w.listen(ctx, minRelisten) })
	return w
}

// listen makes one attempt, and has the next made that long after it has ended.
func (w *watch) listen(ctx context.Context, delay time.Duration) {
	call, began := w.call, time.Now()
	call.Params = rawjson.Raw(w.params)
	again := func() {
		if time.Since(began) > maxRelisten {
			delay = minRelisten
		}
		if wait.For(ctx, delay) != nil {
			w.report(errSessionEnded)
		} else {
			w.door.background(ctx, func() { w.listen(ctx, min(2*delay, maxRelisten)) })
		}
	}
	subscription, err := w.door.options.Current().Listen(ctx, &call, w)
	if err == nil {
		context.AfterFunc(subscription, again)
		return
	} else if ctx.Err() == nil {
		w.door.options.Log.DebugContext(ctx, "a session's subscription failed", "context_id", call.ContextID, "error", err)
		w.report(err)
	}
	again()
}

func (w *watch) report(refusal error) {
	w.settle.Do(func() {
		w.refusal = refusal
		close(w.settled)
	})
}

func (w *watch) stopAfter(delay time.Duration) { time.AfterFunc(delay, w.stop) }

// Streaming implements upstream.Sink.
func (w *watch) Streaming() {}

// Notify implements upstream.Sink.
func (w *watch) Notify(method string, params *rawjson.Node) {
	if method == mcp.Acknowledged {
		var granted mcp.Filter
		_ = params.Get("notifications").Decode(&granted) // what cannot be read is not granted
		w.acknowledge(granted)
	} else if method != mcp.Log || wantsLog(w.session.logLevel(), params) {
		dropMeta(params, mcp.MetaSubscription)
		w.session.generalStream().send(&mcp.Message{Method: method, Params: params})
	}
}

func (w *watch) acknowledge(granted mcp.Filter) {
	if w.uri != listChanges && !slices.Contains(granted.URIs, w.uri) {
		w.report(fault.New(fault.NotFound, "the resource is unknown or sends no updates"))
		return
	}
	if w.listening { // the lists may have changed while nothing listened
		for i, changed := range []bool{granted.Tools, granted.Prompts, granted.Resources} {
			if changed {
				w.Notify([]string{mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged}[i], nil)
			}
		}
	}
	w.listening = true
	w.report(nil)
}

// watchLists replaces the session's watch of list changes. It waits a moment,
// so that a change which the client makes next is not missed.
func (r *request) watchLists() *watch {
	w := r.startWatch(listChanges, mcp.Filter{Tools: true, Prompts: true, Resources: true})
	select {
	case <-w.settled:
	case <-time.After(listenPatience):
	}
	r.session.listWatch(w)
	return w
}

func (r *request) subscribe(ctx context.Context) error {
	uri, err := r.subscriptionURI()
	if err := cmp.Or(err, r.checkWatchable()); err != nil {
		return err
	}
	w := r.startWatch(uri, mcp.Filter{URIs: []string{uri}})
	select {
	case <-w.settled:
		err = w.refusal
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err == nil && !r.session.listWatch(w) {
		err = fault.New(fault.InvalidRequest, "a session may subscribe to %d resources; unsubscribe from one", maxSubscriptions)
	}
	if err != nil {
		w.stop()
	}
	return err
}

func (r *request) unsubscribe() error {
	uri, err := r.subscriptionURI()
	if err == nil {
		r.session.stopWatch(uri)
	}
	return err
}

func (r *request) subscriptionURI() (string, error) {
	uri := r.Params.Get("uri").Text()
	if uri == "" {
		return "", fault.New(fault.InvalidRequest, "%s needs params.uri", r.Method)
	}
	return uri, r.needsSession()
}

// listWatch makes w the session's watch of its kind and stops the one before.
// It reports whether there was room.
func (s *session) listWatch(w *watch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	subscriptions := len(s.watches)
	if s.watches[listChanges] != nil {
		subscriptions--
	}
	switch earlier := s.watches[w.uri]; {
	case earlier != nil:
		earlier.stop()
	case w.uri != listChanges && subscriptions >= maxSubscriptions:
		return false
	case s.watches == nil:
		s.watches = map[string]*watch{}
	}
	s.watches[w.uri] = w
	return true
}

func (s *session) stopWatch(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.watches[uri]; w != nil {
		w.stop()
		delete(s.watches, uri)
	}
}
