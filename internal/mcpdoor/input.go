package mcpdoor

import (
	"context"
	"crypto/rand"
	"maps"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/wait"
)

const (
	maxRounds = 64
	// emptyRoundDelay spaces the retries of a server that asks for nothing.
	emptyRoundDelay = 250 * time.Millisecond

	elicitationComplete = "notifications/elicitation/complete"
)

// converse makes a call, and repeats it with the client's input for as long as
// the result requires some.
func (r *request) converse(ctx context.Context, params *rawjson.Node) (*rawjson.Node, error) {
	var state *rawjson.Node // of a call that may be waiting at its upstream
	defer func() {
		if state != nil {
			r.giveUp(ctx, state)
		}
	}()
	for range maxRounds {
		result, err := r.do(ctx, r.x.Pipeline, r.Method, params)
		if err != nil {
			return nil, err
		}
		if state = nil; resultType(result) != mcp.ResultInputRequired {
			r.completeElicitations()
			return result, nil
		}
		state = result.Get("requestState")
		var responses *rawjson.Node
		if requests := result.Get("inputRequests").Members(); len(requests) > 0 {
			responses, err = r.ask(ctx, requests, "")
		} else {
			err = wait.For(ctx, emptyRoundDelay)
		}
		if err != nil {
			return nil, err
		}
		params = r.retryParams().Set("requestState", state).Set("inputResponses", responses)
	}
	return nil, fault.New(fault.UpstreamFailed, "the upstream still required input after the limit of %d rounds", maxRounds)
}

// giveUp frees a call that an upstream may hold open for input.
func (r *request) giveUp(ctx context.Context, state *rawjson.Node) {
	call := r.newCall(r.Method, r.retryParams().Set("requestState", state))
	r.x.Pipeline.Abandon(ctx, &call)
}

// ask sends input requests to the client as requests of their own, and returns
// its responses under the same keys. The task id may be empty.
func (r *request) ask(ctx context.Context, requests []rawjson.Member, taskID string) (*rawjson.Node, error) {
	questions := make([]*mcp.Message, len(requests))
	keys := make(map[string]string, len(requests)) // of the open questions, by id
	for i, input := range requests {
		question, err := r.question(input.Value, taskID)
		if err != nil {
			return nil, err
		}
		questions[i], keys[rawjson.Raw(question.ID).Text()] = question, input.Name
	}
	answers := make(chan *mcp.Message, len(questions))
	r.session.expect(keys, answers)
	defer r.retract(keys)
	for _, question := range questions {
		r.send(question)
	}
	return r.collect(ctx, keys, answers)
}

func (r *request) collect(ctx context.Context, keys map[string]string, answers <-chan *mcp.Message) (*rawjson.Node, error) {
	patience := r.x.door.options.Limits.InputTimeout
	deadline := time.After(patience)
	responses := rawjson.Object()
	for len(keys) > 0 {
		select {
		case answer := <-answers:
			id := rawjson.Raw(answer.ID).Text()
			responses.Set(keys[id], answer.Result)
			delete(keys, id)
			if answer.Error != nil {
				return nil, fault.New(fault.InvalidRequest, "the client declined the input that the call needs: %s", answer.Error.Message)
			}
		case <-deadline:
			return nil, fault.New(fault.InvalidRequest, "the client did not give the input that the call needs within %v", patience)
		case <-r.session.ctx.Done():
			return nil, errSessionEnded
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return responses, nil
}

// question makes an input request a request that this client can take.
func (r *request) question(input *rawjson.Node, taskID string) (*mcp.Message, error) {
	method, params := input.Get("method").Text(), input.Get("params")
	if !params.IsObject() {
		params = rawjson.Object()
	}
	if !r.reply.accepts.events || r.session == nil || !canAnswer(rawjson.Raw(r.client.Capabilities), method, params) {
		return nil, fault.New(fault.InvalidRequest,
			"the call needs the client to answer %q, which takes a session that declared that capability and Accept: text/event-stream", method)
	}
	if method == mcp.Elicit {
		r.adaptElicitation(params)
	}
	if taskID != "" {
		relate(params, taskID)
	}
	return &mcp.Message{ID: rawjson.String(rand.Text()).Bytes(), Method: method, Params: params}, nil
}

func canAnswer(capabilities *rawjson.Node, method string, params *rawjson.Node) bool {
	switch elicitation := capabilities.Get("elicitation"); method {
	case mcp.ListRoots:
		return capabilities.Get("roots").Given()
	case mcp.Sample:
		return capabilities.Get("sampling").Given()
	case mcp.Elicit:
		if params.Get("mode").Text() == "url" {
			return elicitation.Get("url").Given()
		}
		return elicitation.Get("form").Given() || elicitation.Given() && !elicitation.Get("url").Given()
	}
	return false
}

func (r *request) adaptElicitation(params *rawjson.Node) {
	if params.Get("mode").Text() == "url" {
		if params.Get("elicitationId") == nil {
			params.Set("elicitationId", rawjson.String(rand.Text()))
		}
		r.elicitations = append(r.elicitations, params.Get("elicitationId"))
	} else if r.revision < mcp.Rev20251125 {
		params.Delete("mode")
		for _, field := range params.At("requestedSchema", "properties").Members() {
			downgradeChoices(field.Value)
		}
	}
}

// completeElicitations tells the client that the pages it opened are done with.
func (r *request) completeElicitations() {
	for _, id := range r.elicitations {
		r.send(&mcp.Message{Method: elicitationComplete, Params: rawjson.Object().Set("elicitationId", id)})
	}
	r.elicitations = nil
}

// retract withdraws the questions that are still open.
func (r *request) retract(open map[string]string) {
	r.session.mu.Lock()
	maps.DeleteFunc(r.session.questions, func(id string, _ chan<- *mcp.Message) bool {
		_, found := open[id]
		return found
	})
	r.session.mu.Unlock()
	for id := range open {
		r.send(&mcp.Message{Method: mcp.Cancelled, Params: rawjson.Object().Set("requestId", rawjson.String(id))})
	}
}

func (s *session) expect(ids map[string]string, answers chan<- *mcp.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.questions == nil {
		s.questions = map[string]chan<- *mcp.Message{}
	}
	for id := range ids {
		s.questions[id] = answers
	}
}

// deliver hands a client's response to the request that waits for it. Each
// question takes one, for which its channel has room.
func (s *session) deliver(answer *mcp.Message) {
	id := rawjson.Raw(answer.ID).Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiting := s.questions[id]; waiting != nil {
		delete(s.questions, id)
		waiting <- answer
	}
}
