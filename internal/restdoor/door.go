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

// Endpoint is one operation of the door.
type Endpoint struct {
	Method string
	// Path is below the gateway's, as an http.ServeMux pattern.
	Path  string
	serve func(*exchange) (any, error)
}

// Endpoints lists the door's operations.
var Endpoints = []Endpoint{
	{http.MethodPost, "/tools/{skill}", (*exchange).callSkill},
	{http.MethodPost, "/tools/execute", (*exchange).execute},
	{http.MethodPost, "/route", (*exchange).route},
	{http.MethodPost, "/register", (*exchange).register},
	{http.MethodDelete, "/register/{id}", (*exchange).unregister},
	{http.MethodPost, "/collections/{name}/documents", (*exchange).putDocuments},
	{http.MethodDelete, "/collections/{name}/documents/{id...}", (*exchange).deleteDocument},
	{http.MethodPost, "/contexts", (*exchange).createContext},
	{http.MethodGet, "/contexts", (*exchange).listContexts},
	{http.MethodGet, "/contexts/{id...}", (*exchange).readContext},
	{http.MethodDelete, "/contexts/{id...}", (*exchange).endContext},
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

// Serve answers a request that matched the endpoint. It returns an error only
// if it has written nothing.
func (e Endpoint) Serve(g *gateway.Gateway, w http.ResponseWriter, r *http.Request, credential *identity.Credential) error {
	x := &exchange{Request: r, gateway: g}
	x.call = gateway.Call{Method: e.Method + " " + e.Path, Params: rawjson.Object(), Credential: credential, Header: r.Header, REST: true}
	answer, err := e.serve(x)
	if x.call.ContextID == "" { // it did not get as far as the pipeline
		g.Refuse(r.Context(), &x.call, err)
	}
	w.Header()[mcp.HeaderContextID] = []string{x.call.ContextID}
	if err != nil {
		return x.public(err)
	}
	node, built := answer.(*rawjson.Node)
	if !built {
		node = rawjson.From(answer)
	}
	w.Header()["Cache-Control"] = []string{"no-store"}
	if web.WriteNode(w, http.StatusOK, node); x.free != nil {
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
