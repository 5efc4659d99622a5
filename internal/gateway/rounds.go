package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/policy"
)

const (
	statePurpose = "request state"
	// stateLife is how long a client has to answer an input_required result.
	stateLife = 24 * time.Hour
)

// resumption is the requestState that a client holds between rounds. It ties
// the upstream's own state to the owner and to the call that was approved.
type resumption struct {
	State     string `json:"s"`
	Upstream  string `json:"u"`
	Tenant    string `json:"t,omitempty"`
	ContextID string `json:"c"`
	Digest    []byte `json:"d"`
	Expires   int64  `json:"e"`
	origin    `json:",embed"`
}

// origin is the part of a token that says where an upstream's state may be kept.
type origin struct {
	Replica string `json:"h,omitempty"`
}

// Holder is the replica that began the call or task that params go on with, or "".
func (g *Gateway) Holder(credential *identity.Credential, params *rawjson.Node) string {
	purpose, token := statePurpose, params.Get("requestState")
	if !token.Given() {
		purpose, token = taskPurpose, namedTask(params)
	}
	if token == nil {
		return ""
	}
	var from origin
	f := flight{Gateway: g, owner: identity.Owner{Realm: credential.Realm, Subject: credential.Subject}}
	f.unseal(purpose, token.Text(), &from)
	return from.Replica
}

var errBadState = mcp.Errorf(mcp.CodeInvalidParams, "requestState is not valid for this call; repeat the call unchanged, or start it again without one")

// sealed makes a token that only the caller's credential opens.
func (f *flight) sealed(purpose string, content any) *rawjson.Node {
	return rawjson.String(f.Sealer.Seal(purpose, f.subjectKey(), rawjson.From(content).Bytes()))
}

func (f *flight) unseal(purpose, token string, content any) bool {
	payload, genuine := f.Sealer.Open(purpose, f.subjectKey(), token)
	return genuine && json.Unmarshal(payload, content) == nil
}

// subjectKey leaves the tenant out, which each kind of token checks for itself.
func (f *flight) subjectKey() string {
	subject := f.owner
	subject.Tenant = ""
	return subject.Key()
}

// resume swaps a retry's requestState for the upstream's own.
func (f *flight) resume() error {
	sent := f.call.Params.Get("requestState")
	if !sent.Given() {
		return nil
	}
	f.resumed = new(resumption)
	if !f.unseal(statePurpose, sent.Text(), f.resumed) || f.now.Unix() > f.resumed.Expires {
		return errBadState
	}
	f.call.ContextID = cmp.Or(f.call.ContextID, f.resumed.ContextID)
	f.call.Params.Set("requestState", rawjson.String(f.resumed.State))
	return nil
}

// Abandon frees the call that an upstream holds open for a retry. It resumes it
// under a context that has ended, so an upstream that holds none is sent nothing.
func (g *Gateway) Abandon(ctx context.Context, retry *Call) {
	f, err := g.peek(retry)
	if err != nil || f.resumed == nil {
		return
	}
	if service := g.Catalog.Service(f.resumed.Upstream); service != nil && service.Client != nil {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		f.owner.Tenant = f.resumed.Tenant
		params := rawjson.Object().Set("requestState", rawjson.String(f.resumed.State))
		_, _ = service.Client.Do(ended, &upstream.Request{Method: retry.Method, Params: params, Owner: f.owner.Key()}, upstream.Discard) // it is meant to fail
	}
}

func (f *flight) checkResumed(decision *policy.Decision) error {
	if f.resumed != nil && string(f.resumed.Digest) != string(f.digest(decision)) {
		return errBadState
	}
	return nil
}

func (f *flight) sealState(call approved, result *rawjson.Node) {
	if state := result.Get("requestState"); state.Given() {
		result.Set("requestState", f.sealed(statePurpose, resumption{
			State: state.Text(), Upstream: call.Service.Name, Tenant: f.owner.Tenant,
			ContextID: f.call.ContextID, Digest: f.digest(call.Decision), Expires: f.now.Add(stateLife).Unix(), origin: origin{f.Replica},
		}))
	}
}

// digest identifies an approved call, however its JSON is spelled.
func (f *flight) digest(decision *policy.Decision) []byte {
	call := rawjson.Array(rawjson.String(f.call.Method), rawjson.String(f.block.Skill), rawjson.Raw(decision.Arguments))
	for _, field := range decision.Fields {
		call.Push(rawjson.Raw(field.Value))
	}
	canonical := call.Bytes().Clone()
	_ = canonical.Format(jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false), jsontext.CanonicalizeRawFloats(true)) // it is valid
	sum := sha256.Sum256(canonical)
	return sum[:]
}
