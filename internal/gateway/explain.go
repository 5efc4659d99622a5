package gateway

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/policy"
)

// Explanation is what the gateway would do with a tool call. Secrets and
// sensitive fields are masked in it.
type Explanation struct {
	Allowed bool          `json:"allowed"`
	Skill   string        `json:"skill,omitempty"`
	Mode    policy.Mode   `json:"mode,omitempty"`
	Fields  policy.Fields `json:"fields"`
	// Refusal says why the call would not run.
	Refusal *fault.Error `json:"refusal,omitzero"`
	// Reported is what report_only would let through.
	Reported policy.Problems `json:"report_only,omitzero"`

	Arguments      jsontext.Value    `json:"arguments,omitzero"`
	AppliedFilters []string          `json:"applied_filters,omitempty"`
	Search         *SearchPlan       `json:"search,omitzero"`
	Request        *UpstreamRequest  `json:"upstream_request,omitzero"`
	TimeRange      *policy.TimeRange `json:"time_range,omitzero"`
}

// SearchPlan is what a search would be held to, within the tenant's own documents.
type SearchPlan struct {
	Collection string        `json:"collection"`
	Filters    policy.Fields `json:"filters"`
	Shared     bool          `json:"with_shared_documents"`
}

// UpstreamRequest is what an upstream would get, apart from its credential.
type UpstreamRequest struct {
	Upstream string `json:"upstream"`
	// Method is HTTP's for a plain service, and MCP's for any other.
	Method string `json:"method"`
	// Target is the path and query, below the upstream's URL.
	Target string         `json:"target,omitempty"`
	Header http.Header    `json:"header"`
	Body   jsontext.Value `json:"body,omitzero"`
}

// Explain takes a tools/call through the real pipeline, and stops before it
// would pin, search, send or record anything.
func (g *Gateway) Explain(ctx context.Context, call *Call) *Explanation {
	explanation := new(Explanation)
	call.Method = mcp.CallTool
	f := &flight{Gateway: g, call: call, sink: upstream.Discard, rehearsal: explanation}
	_, err := f.run(ctx, (*flight).callTool)
	explanation.Skill, explanation.Mode, explanation.Reported = f.block.Skill, f.mode, f.reported
	explanation.Fields, explanation.AppliedFilters, explanation.TimeRange = f.block.Fields, f.block.AppliedFilters, f.block.TimeRange
	if explanation.Fields == nil {
		explanation.Fields = f.masked(f.claimedFields())
	}
	if rpc, ok := errors.AsType[*mcp.Error](err); ok {
		explanation.Refusal = fault.New(fault.InvalidRequest, "%s", rpc.Message)
	} else if err != nil {
		explanation.Refusal = fault.From(err)
	}
	if fault.Is(err, fault.InvalidRequest) && f.takesSensitive() {
		explanation.Refusal.Message, _, _ = strings.Cut(explanation.Refusal.Message, ": ") // the rest quotes the bound arguments
	}
	explanation.Allowed = err == nil
	return explanation
}

// takesSensitive reports whether the call's skill declares a sensitive field.
func (f *flight) takesSensitive() bool {
	return f.rules != nil && slices.ContainsFunc(slices.Collect(maps.Keys(f.Policy.Sensitive)), f.rules.Declares)
}

// rehearse notes what an approved call would do.
func (f *flight) rehearse(ctx context.Context, call approved) error {
	f.rehearsal.Arguments = f.maskedJSON(call.Arguments)
	if search := call.Definition.Search; search != nil {
		f.rehearsal.Search = &SearchPlan{search.Collection, f.masked(call.Filters), f.mode == policy.Adaptive}
		f.noteSearchFilters(call)
	}
	if call.Target == nil {
		return nil
	}
	f.call.Params.Set("name", rawjson.String(call.Remote)).Set("arguments", rawjson.Raw(call.Arguments))
	request := f.requestFor(call, rawjson.Raw(call.Enhanced()))
	sent := upstream.Rehearsal{Method: request.Method, Target: request.Query.Encode(), Header: http.Header{}, Body: request.Params.Bytes()}
	request.Labels.AddTo(sent.Header)
	maps.Copy(sent.Header, request.Header)
	if !call.Service.SpeaksMCP() {
		var err error
		if sent, err = call.Service.Options.Rehearse(ctx, call.Target, request); err != nil {
			return err
		}
	} else if sent.Target != "" {
		sent.Target = "?" + sent.Target
	}
	f.rehearsal.Request = f.describeRequest(call.Service.Name, sent)
	return nil
}

// noteSearchFilters notes the fields that the call's search would be held to.
func (f *flight) noteSearchFilters(call approved) {
	if f.owner.Tenant != "" {
		f.noteApplied(policy.TenantField)
	}
	for _, field := range call.Filters {
		f.noteApplied(field.Name)
	}
	if call.RangeFilter != "" {
		f.noteApplied(call.RangeFilter)
	}
}

func (f *flight) describeRequest(name string, sent upstream.Rehearsal) *UpstreamRequest {
	for _, secret := range f.secrets { // as it stands in a path, a query or a form
		inQuery := url.QueryEscape(secret)
		f.secrets = append(f.secrets, url.PathEscape(secret), inQuery, strings.ReplaceAll(inQuery, "+", "%20"))
	}
	mask := f.textMask().Replace
	described := &UpstreamRequest{Upstream: name, Method: sent.Method, Target: mask(sent.Target), Header: http.Header{}, Body: sent.Body}
	for name := range sent.Header {
		described.Header.Set(name, mask(sent.Header.Get(name)))
	}
	if len(sent.Body) > 0 && !described.Body.IsValid() {
		described.Body = rawjson.String(string(sent.Body)).Bytes()
	}
	described.Body = f.maskedJSON(described.Body)
	return described
}
