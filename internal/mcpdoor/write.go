package mcpdoor

import (
	"net/http"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/web"
)

// appendEvent appends a message as a server-sent event, whose id may be empty.
func appendEvent(dst []byte, id string, message *mcp.Message) []byte {
	dst = append(dst, "event: message\n"...)
	if id != "" {
		dst = append(append(append(dst, "id: "...), id...), '\n')
	}
	return append(message.AppendLine(append(dst, "data: "...)), "\n\n"...)
}

func setEventHeaders(header http.Header) {
	// no-transform keeps compressing proxies, Caddy's encode among them, from
	// holding events back.
	values := []string{web.EventStream, "no-cache, no-transform", "no"}
	header["Content-Type"], header["Cache-Control"], header["X-Accel-Buffering"] = values[0:1:1], values[1:2:2], values[2:]
}

// writeJSON sends a whole response: one message, or a batch's array of them.
func (x *exchange) writeJSON(status int, batch bool, messages ...*mcp.Message) {
	body := web.NewBuffer()
	defer body.Free()
	if batch {
		separator := byte('[')
		for _, message := range messages {
			body.Data, separator = message.Append(append(body.Data, separator)), ','
		}
		body.Data = append(body.Data, ']')
	} else {
		body.Data = messages[0].Append(body.Data)
	}
	web.WriteJSON(x.Writer, status, body.Data)
}

// writeEvents sends a whole event stream at once.
func (x *exchange) writeEvents(messages ...*mcp.Message) {
	body := web.NewBuffer()
	defer body.Free()
	for _, message := range messages {
		body.Data = appendEvent(body.Data, "", message)
	}
	setEventHeaders(x.Writer.Header())
	web.WriteWhole(x.Writer, http.StatusOK, body.Data)
}

// writeNow writes to an open stream, and fails if its client is known to have gone.
func (x *exchange) writeNow(data []byte) error {
	if err := x.Request.Context().Err(); err != nil {
		return err
	}
	return web.WriteNow(x.Writer, data)
}
