package mcpdoor

import (
	"context"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/wait"
)

const minPoll, defaultPoll, maxPoll = 20 * time.Millisecond, time.Second, 30 * time.Second

func (r *request) taskResult(ctx context.Context, id string) (*rawjson.Node, error) {
	result, err := r.awaitTask(ctx, id)
	if err != nil {
		return nil, err
	}
	return relate(result, id), nil
}

// awaitUnaskedTask hides a task from a client that made a plain call. That
// client cannot name the task, so the door cancels it if the call fails.
func (r *request) awaitUnaskedTask(ctx context.Context, id string) (*rawjson.Node, error) {
	result, err := r.awaitTask(ctx, id)
	if err != nil {
		_, _ = r.callOnTask(context.WithoutCancel(ctx), mcp.CancelTask, id, nil) // it may have ended already
	}
	if isHTTPFault(err) { // its status would have the client send the call again
		err = fault.New(fault.Unavailable, "the call has begun and may have run, but its outcome cannot be fetched: %s", fault.From(err).Message).Because(err)
	}
	return result, err
}

// awaitTask polls a task to its end, and passes its questions to the client.
func (r *request) awaitTask(ctx context.Context, id string) (*rawjson.Node, error) {
	answered := map[string]bool{}
	for !r.reply.abandoned() {
		state, err := r.pollTask(ctx, id)
		if err != nil {
			return nil, err
		}
		if status := state.Get("status").Text(); status != taskWorking && status != taskInputRequired {
			r.completeElicitations()
			return taskOutcome(state)
		}
		r.Streaming()
		if err := r.answerTask(ctx, id, state.Get("inputRequests"), answered); err != nil {
			return nil, err
		}
		if err := wait.For(ctx, pollInterval(state)); err != nil {
			return nil, err
		}
	}
	return nil, errCancelled
}

// pollTask waits out a short refusal. The polls are the door's doing, so a rate
// limit that they use up must not cost the client its result.
func (r *request) pollTask(ctx context.Context, id string) (*rawjson.Node, error) {
	for {
		state, err := r.taskState(ctx, id)
		if !isHTTPFault(err) {
			return state, err
		}
		delay := fault.From(err).RetryAfter
		if delay == 0 || delay > maxPoll || r.reply.abandoned() {
			return nil, err
		}
		r.Streaming()
		if err := wait.For(ctx, max(minPoll, delay)); err != nil {
			return nil, err
		}
	}
}

func (r *request) answerTask(ctx context.Context, id string, requests *rawjson.Node, answered map[string]bool) error {
	requests.DeleteFunc(func(m rawjson.Member) bool { return answered[m.Name] })
	if len(requests.Members()) == 0 {
		return nil
	}
	related := ""
	if r.Method == mcp.TaskResult {
		related = id
	}
	responses, err := r.ask(ctx, requests.Members(), related)
	if err != nil {
		return err
	}
	for _, response := range responses.Members() {
		answered[response.Name] = true
	}
	_, err = r.callOnTask(ctx, mcp.UpdateTask, id, responses)
	return err
}

func pollInterval(state *rawjson.Node) time.Duration {
	milliseconds := float64(defaultPoll.Milliseconds())
	_ = state.Get("pollIntervalMs").Decode(&milliseconds) // only a hint
	return max(minPoll, time.Duration(min(milliseconds, float64(maxPoll.Milliseconds())))*time.Millisecond)
}

// taskOutcome is what the call behind an ended task would have returned.
func taskOutcome(state *rawjson.Node) (*rawjson.Node, error) {
	if result := state.Get("result"); result.IsObject() {
		for _, member := range state.Get("_meta").Members() {
			if result.At("_meta", member.Name) == nil {
				result.Child("_meta").Set(member.Name, member.Value)
			}
		}
		return result, nil
	}
	failure := mcp.Errorf(mcp.CodeInternal, "the task ended as %s, without a result", state.Get("status").Text())
	_ = state.Get("error").Decode(failure) // the task's own error, as far as it has one
	return nil, failure
}
