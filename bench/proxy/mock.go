package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

const inputSchema = `{"type":"object","properties":{"tenant_id":{"type":"string"},"text":{"type":"string","description":"What to look for"},` +
	`"limit":{"type":"integer","minimum":1},"fiscal_year":{"type":"integer"},"currency":{"type":"string"}},"required":["tenant_id","text"]}`

// mock is an MCP server with canned answers, so that it takes little of the CPU.
type mock struct {
	workload
	results map[string][]byte
	plain   []byte
	pipes   sync.Map // the open HTTP+SSE streams
}

func newMock(w workload) *mock {
	text := sampleText(cmp.Or(w.bytes, 1000), w.text)
	tools := make([]string, cmp.Or(w.tools, 10))
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":"tool_%d","description":"Finds records of kind %[1]d","inputSchema":%s}`, i, inputSchema)
	}
	const about = `"capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}}`
	m := &mock{workload: w, plain: fmt.Appendf(nil, `{"text":%s}`, text), results: map[string][]byte{
		mcp.Initialize: []byte(`{"protocolVersion":"2025-11-25",` + about),
		mcp.ListTools:  []byte(`{"tools":[` + strings.Join(tools, ",") + `]}`),
		mcp.CallTool:   fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, text),
	}}
	if w.text == structuredRows {
		m.results[mcp.CallTool] = fmt.Appendf(nil, `{"content":[],"structuredContent":{"rows":%s}}`, text)
	}
	if w.modern {
		m.results[mcp.Discover] = []byte(`{"supportedVersions":["2026-07-28"],` + about)
	}
	return m
}

// answer is the response to a message, in parts, or nil for a notification.
func (m *mock) answer(data []byte) [][]byte {
	message, _ := rawjson.ParseLenient(data, 1)
	if message.Get("id") == nil {
		return nil
	}
	head := slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), message.Get("id").Bytes())
	if result := m.results[message.Get("method").Text()]; result != nil {
		return [][]byte{head, []byte(`,"result":`), result, []byte("}")}
	}
	return [][]byte{head, []byte(`,"error":{"code":-32601,"message":"unknown method"}}`)}
}

func event(parts [][]byte) []byte {
	return slices.Concat([]byte("event: message\ndata: "), slices.Concat(parts...), []byte("\n\n"))
}

func startMock(w workload) *httptest.Server {
	m, mux := newMock(w), http.NewServeMux()
	mux.HandleFunc("POST /mcp", m.streamable)
	mux.HandleFunc("GET /sse", m.openPipe)
	mux.HandleFunc("POST /pipe/{id}", m.postToPipe)
	mux.HandleFunc("/ws", m.socket)
	mux.HandleFunc("/v1/traces", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	mux.HandleFunc("/plain", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, m.plain) })
	return httptest.NewServer(mux)
}

func writeJSON(w http.ResponseWriter, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(length))
	for _, part := range parts {
		_, _ = w.Write(part)
	}
}

func (m *mock) streamable(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set(mcp.HeaderSession, "one")
	switch parts := m.answer(body); {
	case parts == nil:
		w.WriteHeader(http.StatusAccepted)
	case m.stream:
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write(event(parts))
		_ = http.NewResponseController(w).Flush()
	case m.chunked:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(slices.Concat(parts...))
	default:
		writeJSON(w, parts...)
	}
}

func (m *mock) openPipe(w http.ResponseWriter, r *http.Request) {
	id, events := strconv.Itoa(rand.Int()), make(chan []byte, connections)
	m.pipes.Store(id, events)
	w.Header().Set("Content-Type", "text/event-stream")
	for next := []byte("event: endpoint\ndata: /pipe/" + id + "\n\n"); ; {
		_, _ = w.Write(next)
		_ = http.NewResponseController(w).Flush()
		select {
		case next = <-events:
		case <-r.Context().Done():
			return
		}
	}
}

func (m *mock) postToPipe(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	events, open := m.pipes.Load(r.PathValue("id"))
	if parts := m.answer(body); open && parts != nil {
		events.(chan []byte) <- event(parts)
	}
	w.WriteHeader(http.StatusAccepted)
}

func (m *mock) socket(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"mcp"}})
	for err == nil {
		var message []byte
		if _, message, err = socket.Read(r.Context()); err != nil {
			return
		}
		if parts := m.answer(message); parts != nil {
			err = socket.Write(r.Context(), websocket.MessageText, slices.Concat(parts...))
		}
	}
}

func serveStdio(in io.Reader, out io.Writer) {
	m := newMock(workload{})
	for lines := bufio.NewScanner(in); lines.Scan(); {
		if parts := m.answer(lines.Bytes()); parts != nil {
			_, _ = out.Write(append(slices.Concat(parts...), '\n'))
		}
	}
}
