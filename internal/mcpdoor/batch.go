package mcpdoor

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

const (
	maxBatch = 100
	// maxHeld bounds the answers that wait for the rest of their batch.
	maxHeld = 32 << 20
)

// member is a message of a batch, ready to run unless it has an error.
type member struct {
	*request
	ctx context.Context
	err error
}

// batch is the requests of one POST that need an answer. They run in order.
type batch []member

func (x *exchange) postBatch(body []byte, s *session) error {
	members, err := x.readBatch(body, s)
	if err != nil {
		return x.reject(nil, err)
	}
	if members = members.begin(); len(members) == 0 {
		return x.accepted()
	}
	members.run(x.newReply(s))
	return nil
}

// readBatch checks every member before any has an effect.
func (x *exchange) readBatch(body []byte, s *session) (batch, error) {
	revision := x.header(mcp.HeaderVersion)
	if s != nil {
		revision = max(revision, s.ticket.Load().Revision)
	}
	if revision != "" && (!isLegacy(revision) || revision > mcp.Rev20250326) {
		return nil, malformed(mcp.CodeInvalidRequest, "batches ended with revision %s; send one message in each request", mcp.Rev20250326)
	}
	sources, err := splitBatch(body)
	if err != nil {
		return nil, err
	}
	members := make(batch, len(sources))
	for i, source := range sources {
		r, err := x.readRequest(source)
		if err == nil && (r.isModern() || r.Method == mcp.Initialize) {
			err = malformed(mcp.CodeInvalidRequest, "send initialize and requests of revision %s on their own, not in a batch", mcp.Modern)
		}
		r.join(s)
		if err == nil {
			if err := r.checkSession(); err != nil {
				return nil, err
			}
		}
		members[i] = member{request: r, err: err}
	}
	return members, nil
}

// splitBatch stops at the first member past the limit, however many follow.
func splitBatch(body []byte) ([][]byte, error) {
	if _, err := rawjson.Parse(body, 0); err != nil {
		return nil, unparsable(err)
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body))
	_, _ = decoder.ReadToken() // the body is a valid array
	var sources [][]byte
	for decoder.PeekKind() != ']' {
		if len(sources) == maxBatch {
			return nil, fault.New(fault.TooLarge, "the batch is over the limit of %d messages", maxBatch)
		}
		source, _ := decoder.ReadValue()
		sources = append(sources, source.Clone())
	}
	if len(sources) == 0 {
		return nil, malformed(mcp.CodeInvalidRequest, "the batch is empty")
	}
	return sources, nil
}

// begin takes the notifications and responses, and returns the other members,
// which can be cancelled from now on.
func (b batch) begin() batch {
	var pending batch
	for _, m := range b {
		if m.err == nil && !m.expectsAnswer() {
			m.receive()
			continue
		}
		if m.err == nil {
			m.ctx, m.err = m.begin()
		}
		pending = append(pending, m)
	}
	return pending
}

// run answers each member. Others may have run, so no member's failure becomes
// an HTTP status.
func (b batch) run(shared *reply) {
	shared.batch = true
	defer shared.abort()
	for _, m := range b {
		defer m.done()
	}
	held := 0
	for _, m := range b {
		m.reply = shared
		var result *rawjson.Node
		if m.err == nil && held > maxHeld {
			m.err = fault.New(fault.TooLarge, "not run: the batch's answers are over the limit of %d bytes; send this request on its own", maxHeld)
		} else if m.err == nil {
			result, m.err = m.run(m.ctx)
		}
		if errors.Is(m.err, errCancelled) && shared.accepts.events {
			continue
		}
		if answer := m.answer(result, m.err); shared.add(m.call.ContextID, answer) {
			held += answer.Result.Size()
		}
		m.done() // or the next member could wait for the room that this one's answer has
	}
	shared.finish("", http.StatusOK)
}
