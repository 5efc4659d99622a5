package mcpdoor

import (
	"context"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// What a client says of itself travels in its session id, which must fit in a
// header.
const (
	maxCapabilities = 4 << 10
	maxClientInfo   = 512
)

const legacyTasksCapability = `{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`

// initialize starts a session, and answers from the pipeline's discovery.
func (r *request) initialize(ctx context.Context) (*rawjson.Node, error) {
	t, err := readTicket(r.Params)
	if err != nil {
		return nil, err
	}
	if r.session != nil {
		if err := r.checkWatchable(); err != nil {
			return nil, err
		}
	}
	r.revision, r.ticket = t.Revision, nil
	r.client = mcp.Client{Capabilities: t.Capabilities, Info: t.Info}
	r.call = r.newCall(mcp.Initialize, r.freshParams())
	opened, err := r.x.Pipeline.OpenSession(&r.call)
	if err != nil {
		return nil, err
	}
	t.Session, r.ticket = *opened, t
	r.call = r.newCall(mcp.Discover, r.contextParams())
	discovered, err := r.x.Pipeline.Do(ctx, &r.call, upstream.Discard) // no stream may open ahead of the session header
	if err != nil {
		return nil, err
	}
	result := initializeResult(discovered, t)
	if r.session == nil {
		r.x.Writer.Header().Set(mcp.HeaderSession, r.x.sealTicket(t))
	} else {
		r.session.ticket.Store(t)
		r.watchLists()
	}
	return result, nil
}

// contextParams are the params of a call that the door makes on a request's
// behalf: only what describes the request's context.
func (r *request) contextParams() *rawjson.Node {
	params := r.freshParams()
	params.DeleteFunc(func(m rawjson.Member) bool { return m.Name != "_meta" && m.Name != "context-mode" })
	dropMeta(params, "progressToken")
	return params
}

// readTicket copies what it takes, since a pipe keeps its ticket and must not keep the body.
func readTicket(params *rawjson.Node) (*ticket, error) {
	if err := checkSpelling(params, "protocolVersion", "capabilities", "clientInfo"); err != nil {
		return nil, err
	}
	t := &ticket{Revision: params.Get("protocolVersion").Text()}
	if !isLegacy(t.Revision) {
		t.Revision = mcp.Rev20251125
	}
	capabilities := params.Child("capabilities")
	t.KnowsTasks = capabilities.Take("tasks").Given()
	capabilities.Get("roots").Delete("listChanged")
	capabilities.Get("extensions").Delete(mcp.TasksExtension) // declared for each call that can take a task
	if t.Capabilities = capabilities.Bytes().Clone(); len(t.Capabilities) > maxCapabilities {
		return nil, tooManyCapabilities()
	}
	info := params.Get("clientInfo")
	if info.Size() > maxClientInfo { // icons, most likely
		info = rawjson.Object().Set("name", info.Get("name")).Set("version", info.Get("version"))
	}
	if info.IsObject() && info.Size() <= maxClientInfo {
		t.Info = info.Bytes().Clone()
	}
	return t, nil
}

// initializeResult turns a discovery result into the answer to initialize,
// and notes in the ticket what it announces.
func initializeResult(result *rawjson.Node, t *ticket) *rawjson.Node {
	capabilities := result.Child("capabilities")
	extensions := capabilities.Get("extensions")
	if t.ServesTasks = extensions.Take(mcp.TasksExtension) != nil && t.Revision >= mcp.Rev20251125; t.ServesTasks {
		capabilities.Set("tasks", rawjson.Raw([]byte(legacyTasksCapability)))
	}
	if len(extensions.Members()) == 0 {
		capabilities.Delete("extensions")
	}
	result.Delete("supportedVersions")
	return result.Set("protocolVersion", rawjson.String(t.Revision)).Set("serverInfo", result.At("_meta", mcp.MetaServerInfo))
}

func tooManyCapabilities() error {
	return malformed(mcp.CodeInvalidParams, "the client's capabilities are over the limit of %d bytes", maxCapabilities)
}
