package gateway

import (
	"strings"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/provenance"
)

// attest puts the provenance into a result, in place of anything that poses as it.
func attest(result *rawjson.Node, block *provenance.Block) {
	result.DeleteFunc(func(m rawjson.Member) bool { return m.Name != "_meta" && strings.EqualFold(m.Name, "_meta") })
	stamp(result.Child("_meta"), block)
}

func stamp(object *rawjson.Node, block *provenance.Block) {
	dropOwnKeys(object)
	object.Set(provenance.BlockKey, rawjson.Raw(block.JSON())).Set(provenance.UsedKey, rawjson.Raw(block.Used()))
}

// attestError adds the provenance to an upstream's error, if its data has room.
func attestError(rpc *mcp.Error, block *provenance.Block) *mcp.Error {
	data := rawjson.Raw(rpc.Data)
	if !data.Given() {
		data = rawjson.Object()
	} else if !data.IsObject() {
		return rpc
	}
	stamp(data, block)
	attested := *rpc
	attested.Data = data.Bytes()
	return &attested
}

// addNotice tells the model of filled defaults, since hosts need not show it _meta.
func addNotice(result *rawjson.Node, block *provenance.Block) {
	if notice := block.Notice(); notice != "" && result.Get("content").Kind() == '[' {
		result.Get("content").Push(mcp.TextBlock(notice))
	}
}
