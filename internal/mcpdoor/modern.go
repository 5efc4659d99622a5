package mcpdoor

import (
	"net/http"
	"slices"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

var (
	revisionsJSON = rawjson.From(mcp.Revisions).Bytes()
	completeJSON  = rawjson.String(mcp.ResultComplete).Bytes()
)

func isLegacy(revision string) bool {
	return revision != mcp.Modern && slices.Contains(mcp.Revisions, revision)
}

// isModern tells the eras apart. A revision that is not known counts as
// modern, whose error names the supported ones.
func (r *request) isModern() bool {
	header := r.x.header(mcp.HeaderVersion)
	if declared := r.Params.At("_meta", mcp.MetaVersion); declared != nil && !isLegacy(declared.Text()) {
		return true
	}
	return r.Method != mcp.Initialize && header != "" && !isLegacy(header)
}

func (r *request) serveModern() error {
	r.revision = mcp.Modern
	if err := r.openEnvelope(); err != nil {
		return r.x.reject(r.ID, err)
	}
	if !r.expectsAnswer() {
		return r.x.accepted()
	}
	r.reply = r.x.newReply(nil)
	defer r.reply.abort()
	if r.Method == mcp.Listen {
		return r.finish(r.listen())
	}
	result, err := r.do(r.x.Request.Context(), r.x.Pipeline, r.Method, r.Params)
	if err == nil && r.Method == mcp.Discover {
		result.Set("supportedVersions", rawjson.Raw(revisionsJSON))
	}
	return r.finish(result, err)
}

// openEnvelope checks what a modern request says of itself, and moves it out
// of the params.
func (r *request) openEnvelope() error {
	if r.Method == "" {
		return malformed(mcp.CodeInvalidRequest, "a %s client sends no responses; retry the request with inputResponses", mcp.Modern)
	}
	meta := r.Params.Get("_meta")
	if err := r.checkVersion(meta.Get(mcp.MetaVersion).Text()); err != nil || !r.expectsAnswer() {
		return err
	}
	capabilities, info, level := meta.Get(mcp.MetaCapabilities), meta.Get(mcp.MetaClientInfo), meta.Get(mcp.MetaLogLevel)
	if !capabilities.IsObject() {
		return malformed(mcp.CodeInvalidParams, "params._meta needs the object %q", mcp.MetaCapabilities)
	} else if capabilities.Size() > maxCapabilities {
		return tooManyCapabilities()
	}
	r.client = mcp.Client{Capabilities: capabilities.Bytes(), LogLevel: level.Text()}
	if info.IsObject() {
		r.client.Info = info.Bytes()
	}
	if level.Given() {
		if err := checkLogLevel(r.client.LogLevel); err != nil {
			return err
		}
	}
	dropMeta(r.Params, envelopeKeys...)
	return r.checkMirrors()
}

func (r *request) checkVersion(declared string) error {
	header := r.x.header(mcp.HeaderVersion)
	switch {
	case declared != "" && !r.x.mirrors(mcp.HeaderVersion, declared):
		return mismatch(mcp.HeaderVersion, "the protocol version in params._meta")
	case header != "" && header != mcp.Modern:
		return unsupportedVersion(header)
	case declared == "" && r.expectsAnswer():
		return malformed(mcp.CodeInvalidParams, "params._meta needs the string %q", mcp.MetaVersion)
	}
	return nil
}

func unsupportedVersion(requested string) *mcp.Error {
	data := rawjson.Object().Set("supported", rawjson.Raw(revisionsJSON)).Set("requested", rawjson.String(requested))
	return &mcp.Error{Code: mcp.CodeUnsupportedVersion, Message: "Unsupported protocol version", Data: data.Bytes(), Status: http.StatusBadRequest}
}

func (r *request) checkMirrors() error {
	if !r.x.mirrors(mcp.HeaderMethod, r.spelling) && !r.x.mirrors(mcp.HeaderMethod, r.Method) {
		return mismatch(mcp.HeaderMethod, "the method")
	}
	name, mirrored := mcp.MirroredName(r.Method, r.Params)
	sent := r.x.Request.Header[mcp.HeaderName]
	if !mirrored || name == "" && len(sent) == 0 { // the pipeline reports a missing name
		return nil
	}
	if decoded, ok := mcp.DecodeHeader(r.x.header(mcp.HeaderName)); !ok || len(sent) != 1 || decoded != name {
		return mismatch(mcp.HeaderName, "the name, uri or taskId in params")
	}
	return nil
}

func (x *exchange) mirrors(header, value string) bool {
	sent := x.Request.Header[header]
	return len(sent) == 1 && sent[0] == value
}

func mismatch(header, what string) error {
	return mcp.Errorf(mcp.CodeHeaderMismatch, "the header %s must repeat %s", header, what)
}

// listen serves a subscription, which ends with a result when the server stops.
func (r *request) listen() (*rawjson.Node, error) {
	if !r.reply.accepts.events {
		return nil, malformed(mcp.CodeInvalidRequest, "%s answers with a stream; send Accept: text/event-stream", mcp.Listen)
	}
	r.call = r.newCall(r.Method, r.Params)
	subscription, err := r.x.Pipeline.Listen(r.x.Request.Context(), &r.call, r)
	if err != nil {
		return nil, err
	}
	select {
	case <-subscription.Done():
	case <-r.x.Stopping:
	}
	return r.stampSubscription(nil), nil
}

func (r *request) stampSubscription(object *rawjson.Node) *rawjson.Node {
	if !object.IsObject() {
		object = rawjson.Object()
	}
	object.Child("_meta").Set(mcp.MetaSubscription, rawjson.Raw(r.ID))
	return object
}
