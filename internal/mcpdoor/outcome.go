package mcpdoor

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// finish ends the reply with the request's outcome, or returns the fault that
// an HTTP status must carry.
func (r *request) finish(result *rawjson.Node, err error) error {
	defer r.freeResult()
	if errors.Is(err, errCancelled) && r.reply.accepts.events {
		r.reply.finish(r.call.ContextID, http.StatusOK)
		return nil
	}
	if err != nil && fault.Is(r.checkSession(), fault.NotFound) && r.reply.withdraw("") {
		return sessionNotFound() // rather than an unknown tool, say
	}
	if isHTTPFault(err) && r.reply.withdraw(r.call.ContextID) {
		return r.public(err)
	}
	answer := r.answer(result, err)
	r.reply.finish(r.call.ContextID, r.status(answer.Error), answer)
	return nil
}

// isHTTPFault reports whether clients look for the error in the HTTP status.
func isHTTPFault(err error) bool {
	if err == nil {
		return false
	}
	switch public := fault.From(err); public.Code {
	case fault.Unauthenticated, fault.InsufficientScope, fault.RateLimited, fault.TooLarge:
		return true
	default:
		return public.Outage
	}
}

// asProtocolError finds a JSON-RPC error, unless it is a fault's private cause.
func asProtocolError(err error) (*mcp.Error, bool) {
	if _, isFault := errors.AsType[*fault.Error](err); isFault {
		return nil, false
	}
	return errors.AsType[*mcp.Error](err)
}

func (r *request) public(err error) *fault.Error {
	public := fault.From(err)
	public.ContextID = cmp.Or(public.ContextID, r.call.ContextID)
	return public
}

// answer puts an outcome in the terms of the client's revision.
func (r *request) answer(result *rawjson.Node, err error) *mcp.Message {
	answer := &mcp.Message{ID: r.ID, Result: result}
	if failure, ok := asProtocolError(err); ok {
		answer.Result, answer.Error = nil, r.recode(*failure)
	} else if err != nil {
		answer.Result, answer.Error = r.describe(r.public(err))
	}
	switch {
	case answer.Error != nil:
	case r.revision != mcp.Modern:
		r.downgrade(answer.Result)
	case answer.Result.Get("resultType") == nil:
		answer.Result.Set("resultType", rawjson.Raw(completeJSON))
	}
	return answer
}

// describe makes a fault a tool's result where a model can act on it, and
// else an error.
func (r *request) describe(public *fault.Error) (*rawjson.Node, *mcp.Error) {
	data := rawjson.From(public)
	if r.Method == mcp.CallTool && public.Code != fault.NotFound {
		return mcp.ErrorResult(string(data.Bytes())), nil
	}
	code := mcp.CodeInvalidParams
	if public.Code.Status() >= http.StatusInternalServerError {
		code = mcp.CodeInternal
	}
	if public.Code == fault.NotFound && r.namesResource() {
		data.Set("uri", r.freshParams().Get("uri"))
	}
	return nil, r.recode(mcp.Error{Code: code, Message: public.Message, Data: data.Bytes()})
}

func (r *request) namesResource() bool {
	return r.Method == mcp.ReadResource || r.Method == mcp.Subscribe
}

// recode swaps the codes that only the other era has.
func (r *request) recode(failure mcp.Error) *mcp.Error {
	switch modern := r.revision == mcp.Modern; {
	case modern && failure.Code == mcp.CodeResourceNotFound:
		failure.Code = mcp.CodeInvalidParams
	case modern && failure.Code == mcp.CodeURLElicitation:
		failure.Code = mcp.CodeInternal
	case !modern && failure.Code == mcp.CodeInvalidParams && r.namesResource() && rawjson.Raw(failure.Data).Get("uri") != nil:
		failure.Code = mcp.CodeResourceNotFound
	}
	return &failure
}

// status is the HTTP status of an answer.
func (r *request) status(failure *mcp.Error) int {
	switch {
	case failure == nil:
		return http.StatusOK
	case r.revision != mcp.Modern && failure.Status == http.StatusNotFound:
		return http.StatusOK // 404 would tell the client that its session is gone
	case r.revision != mcp.Modern || failure.Status != 0:
		return cmp.Or(failure.Status, http.StatusOK)
	}
	switch failure.Code {
	case mcp.CodeMethodNotFound:
		return http.StatusNotFound
	case mcp.CodeParse, mcp.CodeInvalidRequest, mcp.CodeInvalidParams,
		mcp.CodeHeaderMismatch, mcp.CodeMissingCapability, mcp.CodeUnsupportedVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
