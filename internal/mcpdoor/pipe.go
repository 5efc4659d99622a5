package mcpdoor

import (
	"net/url"
	"path"
	"strings"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/web"
)

// A pipe is the HTTP+SSE transport of 2024-11-05: one GET carries all that the
// server sends, and is the session.

const (
	pipeParameter = "sessionId"
	pipePurpose   = "mcp pipe" // its id is the sealed name of its replica
)

// openPipe serves the GET. The session works even without an initialize, since
// clients reconnect by themselves and go on where they were.
func (x *exchange) openPipe() error {
	if !readAccept(x.Request.Header).events {
		return x.allowOnly("POST")
	}
	r := x.bareRequest()
	r.revision = mcp.Rev20241105
	r.call = r.newCall(mcp.Initialize, rawjson.Object())
	opened, err := x.Pipeline.OpenSession(&r.call)
	if err != nil {
		return err
	}
	id := x.door.options.Sealer.Seal(pipePurpose, bearer(x.Credential), []byte(x.door.options.Holds.Self()))
	s := newSession(id, &ticket{Session: *opened, Revision: r.revision}, x.Credential)
	s.pipe = &stream{}
	s.general = s.pipe
	if _, err := x.door.sessions.admit(s); err != nil {
		return err
	}
	defer r.closePipe(s)
	c := s.pipe.attach(x, 0)
	s.pipe.sendRaw("event: endpoint\ndata: " + x.messagesURL(s) + "\n\n")
	x.wait(c, x.Stopping, s.ctx.Done())
	x.wait(c, s.whenDrained(), nil) // running calls answer on this stream
	return nil
}

func (x *exchange) messagesURL(s *session) string {
	endpoint := strings.TrimSuffix(path.Clean(x.Request.URL.Path), x.Subpath)
	address := url.URL{Path: path.Join("/", endpoint, SubpathMessages), RawQuery: pipeParameter + "=" + s.id}
	return address.String()
}

func (r *request) closePipe(s *session) {
	door := r.x.door
	door.sessions.end(s)
	s.pipe.close()
	r.join(s)
	if err := r.endSession(door.options.Current()); err != nil {
		door.options.Log.WarnContext(r.x.Request.Context(), "could not end an MCP session", "context_id", r.ticket.Session.ContextID, "error", err)
	}
}

// postToPipe accepts a message at once. Its answer follows on the pipe.
func (x *exchange) postToPipe() error {
	body, err := web.ReadBody(x.Request, x.MaxBody, web.JSON)
	if err != nil {
		return err
	}
	id := x.Request.URL.Query().Get(pipeParameter)
	s := x.door.sessions.find(id, x.Credential)
	if x.body = body; s == nil {
		holder, _ := x.door.options.Sealer.Open(pipePurpose, bearer(x.Credential), id) // a false one names none
		if served, err := x.forwardIfHeld(string(holder), false); served {
			return err
		}
		return sessionNotFound()
	}
	defer x.door.sessions.release(s)
	if s.pipe == nil {
		return sessionNotFound()
	}
	members, err := x.readPiped(body, s)
	if err != nil {
		return x.reject(nil, err)
	}
	if first := members[0]; first.Method == mcp.Initialize && first.err == nil && first.expectsAnswer() {
		s.pipe.send(first.answer(first.initialize(x.Request.Context())))
	} else if members = members.begin(); len(members) > 0 {
		x.Pipeline = x.door.options.Current()
		room := web.KeepRoom(x.Request)
		x.door.background(x.Request.Context(), func() {
			defer room.Release()
			members.run(x.newReply(s))
		})
	}
	return x.accepted()
}

func (x *exchange) readPiped(body []byte, s *session) (batch, error) {
	if isBatch(body) {
		return x.readBatch(body, s)
	}
	r, err := x.readRequest(body)
	if err != nil {
		return nil, err
	}
	r.join(s)
	return batch{{request: r}}, r.checkSession()
}
