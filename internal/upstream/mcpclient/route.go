package mcpclient

import (
	"bytes"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Legacy notifications that the modern revision has no place for.
const (
	legacyTaskStatus      = "notifications/tasks/status"
	legacyElicitationDone = "notifications/elicitation/complete"
)

// edge is how much of each end of an unreadable message is searched for its id.
const edge = 128

var (
	leadingID  = regexp.MustCompile(`^\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d+)\s*,\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"(?:result|error)"`)
	responding = regexp.MustCompile(`^\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"(?:result|error)"`)
	trailingID = regexp.MustCompile(`,\s*"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$`)
)

// number reads one of our ids or tokens, and gives 0 for anything else.
func number(value jsontext.Value) int64 {
	n, _ := strconv.ParseInt(string(bytes.Trim(value, `"`)), 10, 64)
	return n
}

// receive routes one message or batch, and keeps data. stream is the call on
// whose own stream it came, if any; the result says whether that is answered.
// It never waits for a caller or for the server.
func (s *session) receive(data []byte, stream *call) (answered bool) {
	parsed, err := rawjson.ParseEnvelope(bytes.TrimPrefix(data, []byte("\ufeff")), mcp.MessageLevels)
	if err != nil {
		s.unreadable(data, err)
		return false
	} else if parsed.Kind() != '[' {
		return s.route(parsed, stream)
	}
	for _, envelope := range parsed.Items() {
		answered = s.route(envelope, stream) || answered
	}
	return answered
}

func (s *session) route(envelope *rawjson.Node, stream *call) (answered bool) {
	message, err := mcp.ReadMessage(envelope)
	switch {
	case err != nil:
		s.unreadable(envelope.Bytes(), err)
	case message.Method == "":
		return s.onResponse(message, stream)
	case message.ID != nil:
		s.onRequest(message, stream)
	default:
		s.onNotification(message, stream)
	}
	return false
}

// unreadable fails the call that data was meant to answer. Other noise, such
// as a banner on standard output, is skipped.
func (s *session) unreadable(data []byte, cause error) {
	options := &s.client.options
	if !s.failAnswered(data, data, options.Failed("sent an answer that is not valid JSON-RPC", cause)) {
		options.Log.DebugContext(s.ctx, "skipped upstream output that is not JSON-RPC", "upstream", options.Name, "bytes", len(data))
	}
}

// failAnswered fails the call that a response answers, knowing only how that
// begins and ends. It reports whether the message was a response with an id.
func (s *session) failAnswered(head, tail []byte, cause error) bool {
	head, tail = head[:min(len(head), edge)], tail[max(0, len(tail)-edge):]
	match := leadingID.FindSubmatch(head)
	if match == nil && responding.Match(head) {
		match = trailingID.FindSubmatch(tail)
	}
	if match == nil {
		return false
	}
	if c := s.call(number(match[1])); c != nil {
		c.abort(cause)
	}
	return true
}

func (s *session) call(id int64) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[id]
}

func (s *session) onResponse(response *mcp.Message, stream *call) (answered bool) {
	id := number(response.ID)
	if stream != nil && (id == stream.id || id == 0 && response.Error != nil) {
		stream.answer(response, true)
		return true
	}
	if c := s.call(id); c != nil && s != s.client.stateless {
		c.answer(response, false)
	}
	return false
}

func (s *session) onRequest(request *mcp.Message, stream *call) {
	needed := needs(request)
	switch {
	case s == s.client.stateless: // there is no way to reply
	case request.Method == mcp.Ping:
		s.tell(&mcp.Message{ID: request.ID, Result: rawjson.Object()})
	case needed == 0:
		s.refuse(request.ID, mcp.CodeMethodNotFound, "the client does not support "+request.Method)
	default:
		s.assign(newQuestion(request, needed), stream)
	}
}

func (s *session) refuse(id jsontext.Value, code int, reason string) {
	s.tell(&mcp.Message{ID: id, Error: &mcp.Error{Code: code, Message: reason}})
}

func (s *session) onNotification(message *mcp.Message, stream *call) {
	n := note{message.Method, message.Params}
	if n.params == nil {
		n.params = rawjson.Object()
	}
	if subscription := takeMeta(n.params, mcp.MetaSubscription); subscription != nil && stream == nil {
		stream = s.call(number(subscription.Bytes()))
	}
	if stream != nil && stream.request.Method == mcp.Listen {
		stream.notify(n)
		return
	}
	taskID := relatedTask(n.params)
	var to *call
	switch n.method {
	case mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged, mcp.ResourceUpdated:
		s.announce(n)
	case mcp.Cancelled:
		s.withdraw(n.params.Get("requestId").Bytes())
	case legacyTaskStatus, legacyElicitationDone:
	case mcp.Progress:
		to = s.progressOf(number(n.params.Get("progressToken").Bytes()), stream)
	case mcp.Log:
		rank := max(logRank(n.params.Get("level").Text()), 1)
		to, _ = s.attribute(stream, taskID, func(c *call) bool { return rank <= c.logRank })
	default:
		to, _ = s.attribute(stream, taskID, func(c *call) bool { return c.request.Owner != "" })
	}
	if to != nil {
		if to.notify(n); to != stream {
			to.relay.prompt(to)
		}
	}
}

func relatedTask(params *rawjson.Node) string {
	return takeMeta(params, mcp.MetaRelatedTask).Get("taskId").Text()
}

func (s *session) progressOf(token int64, stream *call) *call {
	if stream != nil && stream.token == token {
		return stream
	} else if s == s.client.stateless {
		return nil
	} else if c := s.call(token); c != nil {
		return c
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.calls {
		if c.token == token { // a task keeps the token of the request that started it
			return c
		}
	}
	return nil
}

// attribute finds the call that a message belongs to, if that call takes it.
// Without a stream or task to go by, it guesses only among the calls of a
// session that no other owner has ever used.
func (s *session) attribute(stream *call, taskID string, takes func(*call) bool) (to *call, guessed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if taskID != "" {
		for _, c := range s.calls {
			if c.taskID == taskID {
				stream = c
			}
		}
	}
	if stream != nil {
		if s.calls[stream.id] == stream && takes(stream) {
			return stream, false
		}
		return nil, false
	}
	if s.mixed {
		return nil, false
	}
	least := 0
	for _, c := range s.calls {
		if doubt, open := c.doubt(); open && takes(c) && (to == nil || doubt < least || doubt == least && c.id > to.id) {
			to, least = c, doubt
		}
	}
	return to, true
}

// doubt ranks the call as the source of a message that names none: a call
// that is already waiting for input, or for a task, is the less likely.
func (c *call) doubt() (doubt int, open bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if doubt = len(c.questions); c.taskID != "" {
		doubt += maxQuestions
	}
	return doubt, (!c.done || c.startsTask) && c.request.Method != mcp.Listen
}
