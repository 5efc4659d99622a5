package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// ListFromLock puts the lock's definitions in the place of the MCP upstreams,
// for a gateway that only explains calls. It must come before Start.
func (c *Catalog) ListFromLock() {
	for _, f := range c.feeds {
		if f.service.SpeaksMCP() {
			f.service.Client = lockedTools(c.Lock[f.service.Name])
			f.personal.Store(false)
		}
	}
}

// lockedTools is an upstream that lists tools and runs none.
type lockedTools Definitions

func (l lockedTools) Do(_ context.Context, request *upstream.Request, _ upstream.Sink) (*rawjson.Node, error) {
	switch request.Method {
	case mcp.Discover:
		return rawjson.Raw([]byte(`{"capabilities":{"tools":{}}}`)), nil
	case mcp.ListTools:
		tools := rawjson.Array()
		for _, name := range slices.Sorted(maps.Keys(l)) {
			tools.Push(rawjson.Raw(l[name]))
		}
		return rawjson.Object().Set(Tools.Member, tools), nil
	}
	return nil, mcp.Errorf(mcp.CodeMethodNotFound, "a lock file holds only tools")
}
