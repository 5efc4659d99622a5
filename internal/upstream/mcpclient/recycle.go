package mcpclient

import (
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/upstream/mcpclient/frame"
)

// receiveOwn is receive for a message on the call's own stream, which lies in
// memory that can be used again, or nil.
func (c *call) receiveOwn(data []byte, memory *frame.Memory) (answered bool) {
	if c.reading = nil; memory != nil && data[0] == '{' { // a batch holds messages for others too
		c.reading = memory
	}
	return c.session.receive(data, c)
}

// recycle offers the sink the memory of a tool's result, if nothing here keeps it.
func (c *call) recycle(result *rawjson.Node, sink upstream.Sink) {
	c.mu.Lock()
	memory, its := c.resultMemory, result != nil && result == c.result
	c.mu.Unlock()
	if recycler, ok := sink.(upstream.Recycler); ok && memory != nil && its && c.request.Method == mcp.CallTool && !c.startsTask {
		recycler.Recycle(memory.Free)
	}
}
