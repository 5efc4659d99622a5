package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/policy"
	"github.com/ctxgate/ctxgate/provenance"
)

const taskPurpose = "task"

// task is what a task id holds: enough to reach the upstream's task as the
// call that made it did, and to attest its result.
type task struct {
	ID       string           `json:"i"`
	Upstream string           `json:"u"`
	Tenant   string           `json:"t,omitempty"`
	Bound    []policy.Bound   `json:"b,omitempty"`
	Block    provenance.Block `json:"p"`
	Terms    terms            `json:"r,omitzero"`
	origin   `json:",embed"`

	token string
	skill *catalog.Skill
}

func (f *flight) sealTask(call approved, result *rawjson.Node) {
	block := f.block
	block.Notes = nil // a task id travels in a header
	result.Set("taskId", f.sealed(taskPurpose, task{
		ID: result.Get("taskId").Text(), Upstream: call.Service.Name, Tenant: f.owner.Tenant, Bound: call.Bound, Block: block, Terms: f.terms,
		origin: origin{f.Replica},
	}))
}

// namedTask is the id of the task that a request is about, or of the first, or nil.
func namedTask(params *rawjson.Node) *rawjson.Node {
	return cmp.Or(params.Get("taskId"), params.Point("/notifications/taskIds/0"))
}

// adoptTaskTenant lets a caller that may name its tenant leave it out when it
// names a task. The call is then that tenant's in every respect.
func (f *flight) adoptTaskTenant() error {
	if f.owner.Tenant != "" || f.request.Get(policy.TenantField) != nil {
		return nil
	}
	var t task
	token := namedTask(f.call.Params)
	if token == nil || !f.unseal(taskPurpose, token.Text(), &t) || t.Tenant == "" || !f.mayActFor(t.Tenant) {
		return nil
	}
	f.request = append(f.request, askFor(t.Tenant))
	return f.identify()
}

// openTask checks that a task is the caller's, and that its tool still is.
func (f *flight) openTask(ctx context.Context, token string) (*task, error) {
	t := &task{token: token}
	unknown := fault.New(fault.NotFound, "the task is not known")
	if !f.unseal(taskPurpose, token, t) || t.Tenant != f.owner.Tenant {
		return nil, unknown
	}
	var err error
	if t.skill, err = f.Catalog.View(f).Find(ctx, skill.Tool, t.Block.Skill); err != nil {
		return nil, err
	} else if t.skill.Target == nil || t.skill.Service.Name != t.Upstream {
		return nil, unknown
	}
	return t, f.mayInvoke(t.skill)
}

// followTask serves the methods that name a task.
func (f *flight) followTask(ctx context.Context) (*rawjson.Node, error) {
	t, err := f.openTask(ctx, f.call.Params.Get("taskId").Text())
	if err != nil {
		return nil, err
	}
	f.block.Skill = t.Block.Skill
	request := f.newRequest(f.call.Method, f.call.Params.Set("taskId", rawjson.String(t.ID)), t.Bound)
	state, err := f.sendGuarded(ctx, t.skill, t.Terms, request, t.skill.Timeout())
	if err != nil {
		return nil, err
	}
	f.present(ctx, t, state)
	return state, nil
}

// present gives a task's state the id that its owner knows, and delivers its
// result as the call that began it would have. A state that may not be shown
// becomes that of a task whose tool failed.
func (f *flight) present(ctx context.Context, t *task, state *rawjson.Node) {
	block, result := t.Block, state.Take("result")
	dropOwnKeys(state.Get("_meta"))
	err := f.withhold(ctx, t.skill, t.skill.Definition.Guard.CheckAside(state, t.Terms.Guarded))
	if err == nil && result.IsObject() {
		err = f.deliver(ctx, t.skill, t.Terms, &block, result)
	} else if err == nil && result.Given() { // it has no place for provenance
		err = f.withhold(ctx, t.skill, t.skill.Definition.Guard.Check(result, t.Terms.Guarded))
	}
	if err != nil || block.Receipt != "" { // it belongs under the context of that call
		record := f.recordOf(&block, result, err)
		record.Time = time.Now()
		err = cmp.Or(f.enter(ctx, &record), err)
	}
	if err != nil {
		failure := fault.From(err)
		failure.ContextID = block.ContextID
		state.DeleteFunc(func(m rawjson.Member) bool { return !slices.Contains(taskFrame, m.Name) })
		state.Set("status", rawjson.String("completed"))
		result = mcp.ErrorResult(string(rawjson.From(failure).Bytes()))
	}
	if state.Set("result", result); state.Get("taskId") != nil {
		state.Set("taskId", rawjson.String(t.token))
	}
}

// taskFrame is the members of a task's state that hold none of its data.
var taskFrame = []string{"resultType", "taskId", "createdAt", "lastUpdatedAt", "ttlMs", "pollIntervalMs"}
