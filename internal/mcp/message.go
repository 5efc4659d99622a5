package mcp

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// JSON-RPC error codes.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
	CodeResourceNotFound   = -32002 // legacy only
	CodeURLElicitation     = -32042 // legacy only
)

// Error is a JSON-RPC error, whether an upstream's or the gateway's own.
type Error struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
	// Status is the HTTP status that must carry the error in every revision.
	// Zero leaves the choice to the door.
	Status int `json:"-"`
}

// Errorf makes a JSON-RPC error.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Message is a request, a notification (no ID) or a response (no Method).
type Message struct {
	ID     jsontext.Value
	Method string
	Params *rawjson.Node
	Result *rawjson.Node
	Error  *Error
}

// MessageLevels is how deep to split a message so that editing its params or
// result needs no second pass over them.
const MessageLevels = 2

// ReadMessage checks the envelope of one parsed JSON-RPC message.
func ReadMessage(envelope *rawjson.Node) (*Message, error) {
	if !envelope.Get("jsonrpc").Is("2.0") {
		return nil, errors.New(`a JSON-RPC message is an object with "jsonrpc":"2.0"`)
	}
	if variant, name, found := envelope.Variant("jsonrpc", "id", "method", "params", "result", "error"); found {
		return nil, fmt.Errorf("the key %q must be spelled %q", variant, name)
	}
	m := &Message{Method: envelope.Get("method").Text(), Result: envelope.Get("result")}
	if params := envelope.Get("params"); params.IsObject() {
		m.Params = params
	} else if params.Given() {
		return nil, errors.New("params must be an object")
	}
	if failure := envelope.Get("error"); failure.Given() {
		m.Result, m.Error = nil, &Error{Message: failure.Get("message").Text(), Data: failure.Get("data").Bytes()}
		if !failure.IsObject() || failure.Get("code").Decode(&m.Error.Code) != nil {
			return nil, errors.New("error must be an object with an integer code")
		}
	}
	if id := envelope.Get("id"); id.Kind() == '"' || id.Kind() == '0' {
		m.ID = id.Bytes()
	} else if id != nil && m.Error == nil {
		return nil, errors.New("id must be a string or a number")
	}
	if answers := m.Result != nil || m.Error != nil; answers == (m.Method != "") {
		return nil, errors.New("a message needs either a method, or a result or error")
	}
	return m, nil
}

// Append appends the message's JSON. Relayed values keep their white space,
// line breaks included.
func (m *Message) Append(dst []byte) []byte {
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		dst = append(append(dst, `,"id":`...), m.ID...)
	}
	switch {
	case m.Method != "":
		dst = rawjson.AppendString(append(dst, `,"method":`...), m.Method)
		if m.Params != nil {
			dst = m.Params.Append(append(dst, `,"params":`...))
		}
	case m.Error != nil:
		dst = rawjson.From(m.Error).Append(append(dst, `,"error":`...))
	default:
		dst = m.Result.Append(append(dst, `,"result":`...))
	}
	return append(dst, '}')
}

// AppendLine is Append on one line, for event streams and standard input.
func (m *Message) AppendLine(dst []byte) []byte {
	start := len(dst)
	dst = m.Append(dst)
	for _, lineBreak := range []byte("\n\r") { // valid JSON has them only as white space
		for rest := dst[start:]; ; {
			at := bytes.IndexByte(rest, lineBreak)
			if at < 0 {
				break
			}
			rest[at], rest = ' ', rest[at+1:]
		}
	}
	return dst
}
