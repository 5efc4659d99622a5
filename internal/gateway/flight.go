package gateway

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/limits"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/telemetry"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/policy"
	"github.com/ctxgate/ctxgate/provenance"
)

// flight is one call on its way through the pipeline.
type flight struct {
	*Gateway
	call *Call
	sink upstream.Sink
	now  time.Time
	span telemetry.Span

	// What the request says of its context.
	mode         policy.Mode
	namedID      string // the id of its durable context, if it names one
	request      policy.Fields
	notes        policy.Fields
	declared     *contextMode
	payload      contextPayload
	wantsReceipt bool
	resumed      *resumption

	identity policy.Identity
	owner    identity.Owner
	block    provenance.Block
	served   <-chan struct{} // is closed once the door has sent the result
	// forwarded is the upstream that the call was sent to, once it has been.
	forwarded *catalog.Service
	// skill is what it calls.
	skill *catalog.Skill
	terms terms
	pass  limits.Pass
	rules *policy.Rules // once it has come to a decision
	// secrets are the values of its sensitive fields.
	secrets []string
	account
	// rehearsal is set if the call is only to be explained.
	rehearsal *Explanation
}

// The keys of _meta that carry context to the gateway.
const (
	MetaContext = "context"
	MetaPayload = "context_payload"
)

// The keys that the gateway acts on. A variant of one is refused or dropped,
// since an upstream might read it in place of the one that was checked.
var (
	paramKeys = []string{
		"name", "arguments", "uri", "_meta", "cursor", "ref", "argument", "context", "notifications",
		"requestState", "inputResponses", "taskId", "tool_ids", contextModeKey,
	}
	ownMetaKeys = []string{mcp.MetaEnhanced, provenance.BlockKey, provenance.UsedKey}
)

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidRequest, format, args...)
}

// checkSpelling refuses a member whose name is nearly one of the keys.
func checkSpelling(object *rawjson.Node, keys ...string) error {
	for _, member := range object.Members() {
		if slices.Contains(keys, member.Name) {
			continue
		}
		if at := slices.IndexFunc(keys, func(key string) bool { return policy.SameName(key, member.Name) }); at >= 0 {
			return invalid("the key %.100q must be spelled %q", member.Name, keys[at])
		}
	}
	return nil
}

// dropOwnKeys removes whatever in _meta poses as the gateway's.
func dropOwnKeys(meta *rawjson.Node) {
	meta.DeleteFunc(func(m rawjson.Member) bool {
		return slices.ContainsFunc(ownMetaKeys, func(key string) bool { return policy.SameName(key, m.Name) })
	})
}

// admit reads the request's context and settles who is calling.
func (f *flight) admit() error {
	f.owner = identity.Owner{Realm: f.call.Credential.Realm, Subject: f.call.Credential.Subject}
	if f.call.Params == nil {
		f.call.Params = rawjson.Object()
	}
	for _, step := range []func(*flight) error{
		(*flight).readHeaders, (*flight).readReceiptHeader, (*flight).readParams, (*flight).identify, (*flight).adoptTaskTenant, (*flight).checkSwitches, (*flight).checkSession, (*flight).resume,
	} {
		if err := step(f); err != nil {
			return err
		}
	}
	return nil
}

func (f *flight) readHeaders() (err error) {
	header := f.call.Header
	for _, name := range []string{mcp.HeaderContextID, mcp.HeaderContextMode, mcp.HeaderContext} {
		if len(header[name]) > 1 {
			return invalid("send the header %s once", name)
		}
	}
	if sent := header[mcp.HeaderContextID]; sent != nil {
		if err := f.name(sent[0], "X-MCP-Context-ID"); err != nil {
			return err
		}
	}
	if f.mode = f.Config.Mode; header[mcp.HeaderContextMode] != nil {
		if f.mode, err = policy.ParseMode(header[mcp.HeaderContextMode][0]); err != nil {
			return err
		}
	}
	if sent := header[mcp.HeaderContext]; sent != nil {
		decoded, err := url.PathUnescape(sent[0])
		if err != nil {
			return invalid("X-MCP-Context must be percent-encoded JSON: %v", err)
		}
		f.request, err = f.request.Add([]byte(decoded), "X-MCP-Context")
		return err
	}
	return nil
}

// name takes the id of the call's durable context from one place in the request.
func (f *flight) name(id, where string) error {
	if !contexts.ValidID(id) {
		return invalid("%s must be 1 to %d visible ASCII characters, with no spaces", where, contexts.MaxIDLength)
	} else if f.namedID != "" && f.namedID != id {
		return fault.New(fault.ContextConflict, "%s differs from the context id elsewhere in the request; send it once", where)
	}
	f.namedID = id
	return nil
}

func (f *flight) readParams() (err error) {
	params := f.call.Params
	meta := params.Get("_meta")
	if meta.Given() && !meta.IsObject() {
		return invalid("_meta must be an object")
	}
	if err := cmp.Or(checkSpelling(params, paramKeys...), checkSpelling(meta, MetaContext, MetaPayload)); err != nil {
		return err
	}
	if params.Get(MetaContext) != nil && f.call.Method != mcp.Complete {
		return invalid("the context belongs in params._meta.context")
	}
	dropOwnKeys(meta)
	if sent := meta.Take(MetaContext); sent.Given() {
		if f.request, err = f.request.Add(sent.Bytes(), "the context"); err != nil {
			return err
		}
	}
	return cmp.Or(f.readPayload(meta.Take(MetaPayload)), f.readContextMode(params.Take(contextModeKey)))
}

// callerKey names the caller by what its credential alone says, so that it is
// the same on every request, whatever each asserts.
func (f *flight) callerKey() string {
	caller := f.owner
	if tenant := f.identity.Fields.Get(policy.TenantField); tenant != nil && tenant.Source == policy.FromRequest {
		caller.Tenant = ""
	}
	return caller.Key()
}

// begin names the call and starts its span.
func (f *flight) begin(ctx context.Context) context.Context {
	call, meta, caller := f.call, f.call.Params.Get("_meta"), f.callerKey()
	call.ContextID = cmp.Or(f.namedID, call.ContextID)
	if call.ContextID == "" {
		call.ContextID = f.mintID(caller, meta)
	}
	tracer := f.Tracer
	if f.rehearsal != nil { // a call that never runs leaves no span
		tracer = new(telemetry.Tracer)
	}
	ctx, f.span = tracer.StartCall(ctx, telemetry.Inbound{
		Name: call.Method, ContextID: call.ContextID, CallerKey: caller, Header: call.Header, Meta: meta,
	})
	f.span.SetString(telemetry.MethodName, call.Method)
	f.span.SetString(telemetry.RequestID, strings.Trim(call.RequestID, `"`))
	f.span.SetString(telemetry.ProtocolVersion, call.Revision)
	f.block = provenance.Block{ContextID: call.ContextID, Mode: f.mode, TraceID: f.span.TraceID()}
	return ctx
}

// mintID makes one id for each MCP session or incoming trace, else for the call.
func (f *flight) mintID(caller string, meta *rawjson.Node) string {
	if f.call.Session != nil {
		return f.call.Session.ContextID
	}
	trace := telemetry.IncomingTraceID(f.call.Header, meta)
	if trace == "" {
		return contexts.NewID(f.now)
	}
	id, _ := f.traceContexts.ComputeIfAbsent(trace+caller, func() (string, bool) { return contexts.NewID(f.now), false })
	return id
}

// Credential is the caller's, for the catalog.
func (f *flight) Credential() *identity.Credential { return f.call.Credential }

// Owner is the caller, for the catalog.
func (f *flight) Owner() identity.Owner { return f.owner }
