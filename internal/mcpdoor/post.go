package mcpdoor

import (
	"bytes"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/web"
)

// post serves a POST of the Streamable HTTP transport.
func (x *exchange) post() error {
	body, err := web.ReadBody(x.Request, x.MaxBody, web.JSON)
	if err != nil {
		return err
	}
	if x.body = body; isBatch(body) {
		return x.withAnySession(func(s *session) error { return x.postBatch(body, s) })
	}
	r, err := x.readRequest(body)
	if err != nil {
		return x.reject(r.ID, err)
	}
	if served, err := r.followToken(); served {
		return err
	}
	switch {
	case r.isModern():
		return r.serveModern()
	case r.Method == mcp.Initialize && r.ID != nil:
		r.reply = x.newReply(nil)
		return r.finish(r.initialize(x.Request.Context()))
	}
	return x.withAnySession(r.serveLegacy)
}

func isBatch(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(body, " \t\r\n"), []byte("["))
}

// readRequest parses one message. With an error, the request holds only the
// id to answer under, if there is one.
func (x *exchange) readRequest(source []byte) (*request, error) {
	r := &request{x: x, source: source}
	envelope, err := rawjson.Parse(source, mcp.MessageLevels)
	if err != nil {
		return r, unparsable(err)
	}
	message, err := mcp.ReadMessage(envelope)
	if err != nil {
		if id := envelope.Get("id"); id.Kind() == '"' || id.Kind() == '0' {
			r.ID = id.Bytes()
		}
		return r, malformed(mcp.CodeInvalidRequest, "%v", err)
	}
	r.Message, r.spelling = *message, message.Method
	switch r.Method {
	case "mcp.tools.list":
		r.Method = mcp.ListTools
	case "mcp.tools.call":
		r.Method = mcp.CallTool
	}
	if r.Params == nil {
		r.Params = rawjson.Object()
	}
	return r, checkMeta(r.Params)
}

func unparsable(err error) error {
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return malformed(mcp.CodeInvalidRequest, "send each key once: %v", err)
	}
	return malformed(mcp.CodeParse, "the body is not valid JSON: %v", err)
}

// malformed is the error for a message that breaks the protocol's own rules.
func malformed(code int, format string, args ...any) *mcp.Error {
	public := fault.New(fault.InvalidRequest, format, args...)
	return &mcp.Error{Code: code, Message: public.Message, Data: rawjson.From(public).Bytes(), Status: http.StatusBadRequest}
}

// checkSpelling refuses case variants of the keys that the door acts on.
func checkSpelling(object *rawjson.Node, keys ...string) error {
	if variant, key, found := object.Variant(keys...); found {
		return malformed(mcp.CodeInvalidParams, "the key %q must be spelled %q", variant, key)
	}
	return nil
}

// envelopeKeys are the keys of _meta that end at the door.
var envelopeKeys = []string{
	mcp.MetaVersion, mcp.MetaCapabilities, mcp.MetaClientInfo, mcp.MetaLogLevel, mcp.MetaSubscription, mcp.MetaRelatedTask,
}

func checkMeta(params *rawjson.Node) error {
	meta := params.Get("_meta")
	if meta.Given() && !meta.IsObject() {
		return malformed(mcp.CodeInvalidParams, "params._meta must be an object")
	}
	if err := checkSpelling(params, "_meta"); err != nil {
		return err
	}
	return checkSpelling(meta, envelopeKeys...)
}

// dropMeta removes keys from an object's _meta, and the _meta if it is then
// empty.
func dropMeta(object *rawjson.Node, keys ...string) {
	meta := object.Get("_meta")
	for _, key := range keys {
		meta.Take(key)
	}
	if meta != nil && len(meta.Members()) == 0 {
		object.Delete("_meta")
	}
}

// reject answers a message that could not be accepted. A fault is left to the
// caller of Serve.
func (x *exchange) reject(id jsontext.Value, err error) error {
	failure, ok := asProtocolError(err)
	if !ok {
		return err
	}
	x.writeJSON(http.StatusBadRequest, false, &mcp.Message{ID: id, Error: failure})
	return nil
}

// accepted answers a POST whose own response carries no message.
func (x *exchange) accepted() error {
	x.Writer.WriteHeader(http.StatusAccepted)
	return nil
}
