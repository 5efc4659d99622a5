// Package gateway is the pipeline that every call goes through: identify the
// caller, resolve the stored context, decide, bind, dispatch, attest.
//
// [Gateway.Do] takes MCP methods in the modern shape; the methods table says
// what is done for each. The REST door's other operations enter through the
// same [Gateway.run]. Doors and upstreams adapt the older revisions.
package gateway

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/credentials"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/limits"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/metrics"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/signing"
	"github.com/ctxgate/ctxgate/internal/sqltools"
	"github.com/ctxgate/ctxgate/internal/switches"
	"github.com/ctxgate/ctxgate/internal/telemetry"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/policy"
)

// Options are the parts that a gateway joins.
type Options struct {
	Config        *config.Config
	Policy        *policy.Policy
	Catalog       *catalog.Catalog
	Contexts      *contexts.Store
	Library       *documents.Library
	SQL           *sqltools.Tools // nil if nothing is granted
	Ledger        *ledger.Ledger  // nil if it is off
	Authenticator identity.Authenticator
	Realms        identity.Realms
	Switches      *switches.Board
	Limiter       *limits.Limiter
	// Credentials holds those of the upstreams that have any.
	Credentials map[*catalog.Service]*credentials.Set
	Signing     *signing.Keys
	Metrics     *metrics.Metrics
	Sealer      *seal.Sealer
	Tracer      *telemetry.Tracer
	Log         *slog.Logger
	// Replica names this process among those that share a database. It is empty with SQLite.
	Replica string
}

// Gateway is one configuration's pipeline. It is safe for concurrent use.
type Gateway struct {
	Options
	// plain is the rules of a call that names no skill.
	plain *policy.Rules
	// traceContexts holds the context id minted for each incoming trace.
	traceContexts *otter.Cache[string, string]
	relays        relayCounts
	retired       context.Context
	retire        context.CancelFunc
	busy          atomic.Int64
}

// New makes a gateway.
func New(options Options) (*Gateway, error) {
	plain, err := options.Policy.Compile(policy.Spec{Modes: policy.AllModes, Local: true})
	retired, retire := context.WithCancel(context.Background())
	return &Gateway{
		Options: options, plain: plain, retired: retired, retire: retire,
		traceContexts: otter.Must(&otter.Options[string, string]{
			MaximumSize:      100_000,
			ExpiryCalculator: otter.ExpiryAccessing[string, string](10 * time.Minute),
		}),
	}, err
}

// Retire ends the subscriptions, which would otherwise keep a replaced
// configuration alive. Other calls go on.
func (g *Gateway) Retire() { g.retire() }

// Hold keeps Drain waiting until Release.
func (g *Gateway) Hold() { g.busy.Add(1) }

// Release undoes Hold.
func (g *Gateway) Release() { g.busy.Add(-1) }

// Drain waits until no call runs, or until abandon is closed.
func (g *Gateway) Drain(abandon <-chan struct{}) {
	for g.busy.Load() > 0 {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-abandon:
			return
		}
	}
}

// handler serves one method. The result is the caller's to edit.
type handler func(*flight, context.Context) (*rawjson.Node, error)

// method says how an MCP method is served.
type method struct {
	serve handler
	// decides says that serve runs a skill's rules, which pin the context.
	decides bool
	// cacheable says that the result must state how it may be cached.
	cacheable bool
	// lists says that an API key needs read:skills.
	lists bool
}

var methods = map[string]method{
	mcp.Discover:      {serve: (*flight).discover, cacheable: true},
	mcp.ListTools:     {serve: (*flight).listTools, cacheable: true, lists: true},
	mcp.ListPrompts:   {serve: (*flight).listPrompts, cacheable: true, lists: true},
	mcp.ListTemplates: {serve: (*flight).listTemplates, cacheable: true, lists: true},
	mcp.ListResources: {serve: (*flight).listResources, cacheable: true, lists: true},
	mcp.CallTool:      {serve: (*flight).callTool, decides: true},
	mcp.GetPrompt:     {serve: (*flight).getPrompt, decides: true},
	mcp.ReadResource:  {serve: (*flight).readResource, decides: true, cacheable: true},
	mcp.Complete:      {serve: (*flight).complete},
	mcp.GetTask:       {serve: (*flight).followTask},
	mcp.UpdateTask:    {serve: (*flight).followTask},
	mcp.CancelTask:    {serve: (*flight).followTask},
}

// Do serves an MCP request other than a subscription. Its error is an *mcp.Error or
// a *fault.Error. A large result holds room until ctx ends, as it must once that is sent.
func (g *Gateway) Do(ctx context.Context, call *Call, sink upstream.Sink) (*rawjson.Node, error) {
	m, known := methods[call.Method]
	if !known {
		// Nothing is known of what it would reach, so no context can be enforced on it.
		return nil, mcp.Errorf(mcp.CodeMethodNotFound, "the method %.100q is not known", call.Method)
	}
	return g.serve(ctx, call, sink, m)
}

func (g *Gateway) serve(ctx context.Context, call *Call, sink upstream.Sink, m method) (*rawjson.Node, error) {
	return g.run(ctx, call, sink, func(f *flight, ctx context.Context) (*rawjson.Node, error) {
		if err := f.mayList(); m.lists && err != nil {
			return nil, err
		}
		if f.declared != nil && !m.decides {
			if _, err := f.decide(ctx, f.plain, nil); err != nil {
				return nil, err
			}
		}
		result, err := m.serve(f, ctx)
		if err == nil && m.cacheable && isComplete(result) {
			markPrivate(result)
		}
		return result, err
	})
}

func (g *Gateway) run(ctx context.Context, call *Call, sink upstream.Sink, serve handler) (*rawjson.Node, error) {
	return (&flight{Gateway: g, call: call, sink: sink}).run(ctx, serve)
}

// run takes a call through the steps that every call shares.
func (f *flight) run(ctx context.Context, serve handler) (result *rawjson.Node, err error) {
	f.Hold()
	defer f.Release()
	f.now, f.served = time.Now(), ctx.Done()
	refusal := f.admit()
	if refusal != nil && f.identity.Fields == nil { // it still counts against, and is filed under, the credential's own tenant
		f.identifyByCredential()
	}
	f.timed(&f.stages.Identify, 0)
	ctx = f.begin(ctx)
	defer func() {
		if cause := recover(); cause != nil {
			result, err = nil, fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		result, err = f.end(ctx, result, err)
	}()
	if err := f.admitToLedger(); err != nil {
		return nil, err
	}
	defer f.pass.Done()
	if err := cmp.Or(f.admitToLimits(ctx), refusal); err != nil {
		return nil, err
	}
	return serve(f, f.actingFor(ctx, nil))
}

func isComplete(result *rawjson.Node) bool {
	kind := result.Get("resultType").Text()
	return kind == "" || kind == mcp.ResultComplete
}

// markPrivate keeps a result out of every cache. It was filtered or stamped for
// its caller, and the context that did so is not all in the credential, which
// is what a private cache goes by.
func markPrivate(result *rawjson.Node) {
	result.Set("ttlMs", rawjson.From(0)).Set("cacheScope", rawjson.String("private"))
}
