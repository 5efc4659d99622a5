// Package restdoor adapts plain HTTP requests to the pipeline.
package restdoor

import (
	"bytes"
	"errors"
	"net/http"
	"strings"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/web"
)

// Endpoints lists the door's operations.
var Endpoints = []Endpoint{
	endpoint(http.MethodPost, "/tools/{skill}", (*exchange).callSkill),
	endpoint(http.MethodPost, "/tools/execute", (*exchange).execute),
	endpoint(http.MethodPost, "/route", (*exchange).route),
	endpoint(http.MethodPost, "/register", (*exchange).register),
	endpoint(http.MethodDelete, "/register/{id}", (*exchange).unregister),
	endpoint(http.MethodPost, "/collections/{name}/documents", (*exchange).putDocuments),
	endpoint(http.MethodDelete, "/collections/{name}/documents/{id...}", (*exchange).deleteDocument),
	endpoint(http.MethodPost, "/contexts", (*exchange).createContext),
	endpoint(http.MethodGet, "/contexts", (*exchange).listContexts),
	endpoint(http.MethodGet, "/contexts/{id...}", (*exchange).readContext),
	endpoint(http.MethodDelete, "/contexts/{id...}", (*exchange).endContext),
}

// exchange is one authenticated request.
type exchange struct {
	*http.Request
	gateway *gateway.Gateway
	call    gateway.Call
	free    func() // gives the memory of the result back
}

// Streaming implements upstream.Sink.
func (*exchange) Streaming() {}

// Notify implements upstream.Sink. A REST caller takes no notifications.
func (*exchange) Notify(string, *rawjson.Node) {}

// Recycle implements upstream.Recycler.
func (x *exchange) Recycle(free func()) { x.free = free }

func endpoint(method, path string, answer func(*exchange) (any, error)) Endpoint {
	name := method + " " + path
	return Endpoint{method, path, func(g *gateway.Gateway, w http.ResponseWriter, r *http.Request, credential *identity.Credential) error {
		x := &exchange{Request: r, gateway: g}
		x.call = gateway.Call{Method: name, Params: rawjson.Object(), Credential: credential, Header: r.Header, REST: true}
		return x.serve(w, answer)
	}}
}

func (x *exchange) serve(w http.ResponseWriter, answer func(*exchange) (any, error)) error {
	value, err := answer(x)
	if x.call.ContextID == "" { // it did not get as far as the pipeline
		x.gateway.Refuse(x.Context(), &x.call, err)
	}
	w.Header()[mcp.HeaderContextID] = []string{x.call.ContextID}
	if err != nil {
		return x.public(err)
	}
	if Answer(w, value); x.free != nil {
		x.free()
	}
	return nil
}

// public gives a JSON-RPC error the form that REST callers know.
func (x *exchange) public(err error) error {
	rpc, ok := errors.AsType[*mcp.Error](err)
	if !ok {
		return err
	} else if rpc.Code == mcp.CodeInvalidParams {
		return invalid("%s", rpc.Message)
	}
	return fault.New(fault.UpstreamFailed, "the upstream answered with the error %d: %s", rpc.Code, rpc.Message)
}

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidRequest, format, args...)
}

// body reads the request's JSON object, and moves its context into the call.
func (x *exchange) body() (*rawjson.Node, error) {
	data, err := web.ReadBody(x.Request, x.gateway.Config.MaxBody, web.JSON)
	if err != nil {
		return nil, err
	} else if len(bytes.TrimSpace(data)) == 0 {
		return rawjson.Object(), nil
	}
	body, err := rawjson.Parse(data, 1)
	if err != nil {
		return nil, invalid("the body is not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	} else if !body.IsObject() {
		return nil, invalid("the body must be a JSON object")
	}
	x.call.Params.Child("_meta").Set(gateway.MetaContext, body.Take("context"))
	return body, nil
}

type status struct {
	Status string `json:"status"`
	Stored int    `json:"stored,omitzero"`
}

var done = status{Status: "ok"}
