package mcpdoor

import (
	"context"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// A task's status.
const (
	taskWorking       = "working"
	taskInputRequired = "input_required"
	taskCompleted     = "completed"
	taskFailed        = "failed"
	taskCancelled     = "cancelled"
)

const tasksPerPage = 20

// declareTasks lets the request's calls use the tasks extension.
func (r *request) declareTasks() {
	capabilities := rawjson.Raw(r.client.Capabilities)
	if capabilities == nil {
		capabilities = rawjson.Object()
	}
	capabilities.Child("extensions").Child(mcp.TasksExtension)
	r.client.Capabilities = capabilities.Bytes()
}

// lacksOnlyTasks reports whether a call was refused for want of the tasks
// extension alone, which the door can supply.
func lacksOnlyTasks(err error) bool {
	failure, ok := asProtocolError(err)
	if !ok || failure.Code != mcp.CodeMissingCapability {
		return false
	}
	required := rawjson.Raw(failure.Data).Get("requiredCapabilities")
	return len(required.Members()) == 1 && required.At("extensions", mcp.TasksExtension) != nil
}

func relate(object *rawjson.Node, taskID string) *rawjson.Node {
	object.Child("_meta").Set(mcp.MetaRelatedTask, rawjson.Object().Set("taskId", rawjson.String(taskID)))
	return object
}

// legacyTask rewrites a modern task in the shape of 2025-11-25.
func legacyTask(state *rawjson.Node) *rawjson.Node {
	if state.At("result", "isError").Kind() == 't' {
		state.Set("status", rawjson.String(taskFailed))
	}
	ttl := state.Take("ttlMs")
	if ttl == nil {
		ttl = rawjson.From(nil)
	}
	for _, name := range []string{"resultType", "result", "error", "inputRequests", "requestState"} {
		state.Delete(name)
	}
	return state.Set("ttl", ttl).Set("pollInterval", state.Take("pollIntervalMs"))
}

// createTask answers a call that asked for a task. If the pipeline gave the
// result itself, the session holds it as a task that is already done.
func (r *request) createTask(result *rawjson.Node) *rawjson.Node {
	if resultType(result) == mcp.ResultTask {
		r.session.addTask(&task{id: result.Get("taskId").Text()})
		meta := result.Take("_meta")
		return rawjson.Object().Set("task", legacyTask(result)).Set("_meta", meta)
	}
	finished := finishedTask(result)
	if !r.session.addTask(finished) {
		return result // better in the wrong shape than lost
	}
	return rawjson.Object().Set("task", legacyTask(rawjson.Raw(finished.state)).Set("status", rawjson.String(taskWorking)))
}

// callOnTask uses the newest pipeline, since a task can outlast a reload.
func (r *request) callOnTask(ctx context.Context, method, id string, responses *rawjson.Node) (*rawjson.Node, error) {
	r.declareTasks()
	params := r.contextParams().Set("taskId", rawjson.String(id)).Set("inputResponses", responses)
	return r.do(ctx, r.x.door.options.Current(), method, params)
}

// taskState is a task in the modern shape.
func (r *request) taskState(ctx context.Context, id string) (*rawjson.Node, error) {
	if id == "" {
		return nil, fault.New(fault.InvalidRequest, "%s needs params.taskId", r.Method)
	}
	if state := r.session.settledTask(id); state != nil {
		return state, nil
	}
	return r.callOnTask(ctx, mcp.GetTask, id, nil)
}

func (r *request) getTask(ctx context.Context, id string) (*rawjson.Node, error) {
	state, err := r.taskState(ctx, id)
	if err != nil {
		return nil, err
	}
	return legacyTask(state), nil
}

// cancelTask keeps the legacy promise that a cancelled task stays so, which
// the modern revision does not make.
func (r *request) cancelTask(ctx context.Context, id string) (*rawjson.Node, error) {
	state, err := r.taskState(ctx, id)
	if err != nil {
		return nil, err
	}
	if status := state.Get("status").Text(); status != taskWorking && status != taskInputRequired {
		return nil, fault.New(fault.InvalidRequest, "the task is already %s and cannot be cancelled", status)
	}
	if _, err := r.callOnTask(ctx, mcp.CancelTask, id, nil); err != nil {
		return nil, err
	}
	state.Set("status", rawjson.String(taskCancelled)).Set("lastUpdatedAt", timestamp()).Set("statusMessage", nil)
	if r.session != nil {
		r.session.addTask(&task{id: id, state: state.Bytes(), expires: time.Now().Add(settledTaskLife)})
	}
	return legacyTask(state), nil
}

// listTasks lists the tasks that the session started. The cursor is the last
// id of the page before.
func (r *request) listTasks(ctx context.Context) (*rawjson.Node, error) {
	if err := r.needsSession(); err != nil {
		return nil, err
	}
	ids, err := r.session.tasksAfter(r.Params.Get("cursor"))
	if err != nil {
		return nil, err
	}
	tasks := rawjson.Array()
	result := rawjson.Object().Set("tasks", tasks)
	if len(ids) > tasksPerPage {
		ids = ids[:tasksPerPage]
		result.Set("nextCursor", rawjson.String(ids[len(ids)-1]))
	}
	for _, id := range ids {
		if state, err := r.getTask(ctx, id); err == nil {
			tasks.Push(state.Set("_meta", nil))
		} else if !isUnknownTask(err) {
			return nil, err
		}
	}
	return result, nil
}

func isUnknownTask(err error) bool {
	failure, ok := asProtocolError(err)
	return ok && failure.Code == mcp.CodeInvalidParams || fault.Is(err, fault.NotFound)
}
