package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

func scriptedClient(t testing.TB, capabilities string, script func(exchange) bool) *Client {
	return closing(t, NewHTTP(serve(t, legacy(capabilities, script)), Settings{}))
}

func TestStreamHoldsMoreThanTheAnswer(t *testing.T) {
	const result = `{"protocolVersion":"2025-06-18","n":7340012345678901233, "content":[{"type":"image","data":"AAEC"}],"_meta":{"shard":"b"}}`
	c := scriptedClient(t, `{}`, func(x exchange) bool {
		if x.Method != mcp.Initialize && x.Method != mcp.CallTool {
			return false
		}
		x.stream("id: p1\ndata:\n\n: waiting\n\nevent: ping\ndata: 1\n\n")
		x.stream(`data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info"}}` + "\n\n")
		x.stream("data: [%s]\r\n\r\n", x.response(result))
		<-x.request.Context().Done() // the client gives up on a stream that stays open
		return true
	})
	equalJSON(t, do(t, c, toolCall("ann", "echo", `{}`)), result)
}

// lateEnds serves without a socket, ends each event stream a moment after its
// last event, and reports what its reader got then.
type lateEnds struct {
	http.Handler
	ends chan error
}

func (l lateEnds) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil {
		request.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	l.ServeHTTP(recorder, request)
	response := recorder.Result()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		response.Body = io.NopCloser(io.MultiReader(response.Body, lateEnd{request.Context(), l.ends}))
	}
	return response, nil
}

type lateEnd struct {
	ctx  context.Context
	ends chan error
}

func (l lateEnd) Read([]byte) (int, error) {
	time.Sleep(drainTime / 2)
	err := cmp.Or(l.ctx.Err(), io.EOF)
	l.ends <- err
	return 0, err
}

// Only then can its connection be used again.
func TestAStreamIsReadToItsEndAfterItsCallerHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := lateEnds{legacy(`{}`, on(mcp.CallTool, func(x exchange) { x.stream("data: %s\n\n", x.response(done)) })), make(chan error, 1)}
		options := testOptions()
		options.Transport, options.URL = server, &url.URL{Scheme: "http", Host: "svc.invalid"}
		ctx, cancel := context.WithCancel(t.Context())
		_, err := closing(t, NewHTTP(options, Settings{})).Do(ctx, toolCall("ann", "echo", `{}`), upstream.Discard)
		cancel()
		equal(t, err, nil)
		equal(t, len(server.ends), 0)
		equal(t, next(t, server.ends), io.EOF)
	})
}

func TestForgottenSessionIsOpenedAgain(t *testing.T) {
	for name, forget := range map[string]func(exchange){
		"404": func(x exchange) { x.WriteHeader(http.StatusNotFound) },
		"400": func(x exchange) {
			x.json(http.StatusBadRequest, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session ID provided"}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var runs, refusals atomic.Int32
			var forgotten atomic.Value
			c := scriptedClient(t, `{}`, on(mcp.CallTool, func(x exchange) {
				if session := x.request.Header.Get(mcp.HeaderSession); forgotten.Load() == session || x.Params.Get("name").Text() == "never" {
					refusals.Add(1)
					forget(x)
				} else {
					runs.Add(1)
					forgotten.Store(session)
					x.result(done)
				}
			}))
			do(t, c, toolCall("ann", "echo", `{}`))
			do(t, c, withProgress(toolCall("ann", "echo", `{}`)))
			equal(t, [2]int32{runs.Load(), refusals.Load()}, [2]int32{2, 1})
			wantFault(t, fail(t, c, toolCall("ann", "never", `{}`)), fault.UpstreamFailed, name)
			equal(t, refusals.Load(), 3)
		})
	}
}

func TestWhatMayHaveRunIsNotResent(t *testing.T) {
	for name, script := range map[string]func(exchange){
		"500":              func(x exchange) { x.WriteHeader(http.StatusInternalServerError) },
		"cut":              func(exchange) { panic(http.ErrAbortHandler) },
		"empty stream":     func(x exchange) { x.stream(": bye\n\n") },
		"failed resume":    func(x exchange) { x.stream("id: 1\nretry: 1\n\n") },
		"web page":         func(x exchange) { x.json(http.StatusOK, "<html>") },
		"null result":      func(x exchange) { x.result("null") },
		"the tool's 404":   func(x exchange) { x.refuse(http.StatusNotFound, 7, "0") },
		"answer for other": func(x exchange) { x.json(http.StatusOK, `{"jsonrpc":"2.0","id":999,"result":{}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			var runs atomic.Int32
			c := scriptedClient(t, `{}`, func(x exchange) bool {
				switch x.Method {
				case http.MethodGet:
					x.WriteHeader(http.StatusNotFound)
				case mcp.CallTool:
					runs.Add(1)
					script(x)
				}
				return x.Method == http.MethodGet || x.Method == mcp.CallTool
			})
			equal(t, errors.Is(fail(t, c, toolCall("ann", "echo", `{}`)), context.DeadlineExceeded), false)
			equal(t, runs.Load(), 1)
		})
	}
}

func TestStreamIsResumed(t *testing.T) {
	response := make(chan string, 1)
	c := scriptedClient(t, `{}`, func(x exchange) bool {
		switch x.Method + x.request.Header.Get("Last-Event-ID") {
		case mcp.CallTool:
			response <- x.response(done)
			x.stream("id: a\nretry: 1\ndata:\n\n")
		case "GETa":
			x.stream("id: b\ndata:\n\nid: c\ndata: {\"json")
		case "GETb":
			x.stream("id: c\ndata: %s\n\n", <-response)
		default:
			return false
		}
		return true
	})
	equal(t, text(do(t, c, toolCall("ann", "echo", `{}`))), "done")
}

func TestRefusalsCanBeRecognised(t *testing.T) {
	for status, refused := range map[int]bool{400: true, 401: true, 403: true, 404: false, 503: false} {
		options := serve(t, scripted(func(x exchange) { x.json(status, `{"error":"who are you"}`) }))
		for _, c := range []*Client{NewHTTP(options, Settings{}), NewHTTP(options, Settings{Revision: mcp.Modern}), NewSSE(options, Settings{}), NewWebSocket(options, Settings{})} {
			err := fail(t, closing(t, c), newRequest("", mcp.ListTools, `{}`))
			wantFault(t, err, fault.UpstreamFailed, "answered HTTP")
			equal(t, errors.Is(err, upstream.ErrRefused), refused)
		}
	}
}

func TestModernRequestCarriesItsEnvelopeAndHeaders(t *testing.T) {
	seen := make(chan exchange, 1)
	options := serve(t, scripted(func(x exchange) {
		seen <- x
		x.refuse(http.StatusBadRequest, mcp.CodeHeaderMismatch, `{}`)
	}))
	options.Header = http.Header{"Authorization": {"Bearer own"}}
	const params = `{"name":"查询","arguments":{"region":"eu"},"_meta":{"traceparent":"t","progressToken":"mine"}}`
	request := newRequest("ann", mcp.CallTool, params)
	request.Client = mcp.Client{Capabilities: []byte(canElicit), Info: []byte(`{"name":"app"}`), LogLevel: "info"}
	request.Labels.Traceparent = "t"
	request.Mirrored = []mcp.MirroredParam{{Header: "Mcp-Param-Region", Path: []string{"region"}}}
	wantCode(t, fail(t, closing(t, NewHTTP(options, Settings{Revision: mcp.Modern})), request), mcp.CodeHeaderMismatch)
	x := next(t, seen)
	for name, want := range map[string]string{
		mcp.HeaderVersion: mcp.Modern, mcp.HeaderMethod: mcp.CallTool, mcp.HeaderName: "=?base64?5p+l6K+i?=",
		"Mcp-Param-Region": "eu", "Traceparent": "t", "Authorization": "Bearer own",
	} {
		equal(t, x.request.Header.Get(name), want)
	}
	equalJSON(t, x.Params.Get("_meta"), `{"traceparent":"t","progressToken":1,"`+mcp.MetaVersion+`":"2026-07-28","`+
		mcp.MetaCapabilities+`":`+canElicit+`,"`+mcp.MetaClientInfo+`":{"name":"app"},"`+mcp.MetaLogLevel+`":"info"}`)
	equal(t, request.Params.Plain(), params) // so that it can be sent again
}

func TestEraIsDetectedAgainWhenTheServerChanges(t *testing.T) {
	modernOnly := newServer(mcp.Modern)
	handlers := []http.Handler{
		streamableHandler(sdk.StreamableHTTPOptions{JSONResponse: true}),
		sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return modernOnly }, &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true}),
	}
	var current atomic.Int32
	c := closing(t, NewHTTP(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[current.Load()%2].ServeHTTP(w, r)
	})), Settings{}))
	for _, era := range []int32{legacyEra, modernEra, legacyEra} {
		equal(t, text(do(t, c, toolCall("ann", "echo", `{"size":9000}`))), strings.Repeat("x", 9000))
		equal(t, c.era.Load(), era)
		current.Add(1)
	}
}

func TestOutageIsNotTakenForALegacyServer(t *testing.T) {
	var up atomic.Bool
	both := streamableHandler(sdk.StreamableHTTPOptions{Stateless: true})
	c := closing(t, NewHTTP(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up.Swap(true) {
			both.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})), Settings{}))
	wantFault(t, fail(t, c, toolCall("ann", "echo", `{}`)), fault.UpstreamFailed, "HTTP 503")
	equal(t, do(t, c, toolCall("ann", "echo", `{}`)).Get("resultType").Text(), mcp.ResultComplete)
}

func TestQuestionOnTheStandaloneStreamReachesTheCall(t *testing.T) {
	events, replies := make(chan string, 1), make(chan string, 1)
	c := scriptedClient(t, `{}`, func(x exchange) bool {
		switch x.Method {
		case http.MethodGet:
			x.stream(": open\n\n")
			x.stream("data: %s\n\n", <-events)
			<-x.request.Context().Done()
		case mcp.CallTool:
			events <- `{"jsonrpc":"2.0","id":"q","method":"sampling/createMessage","params":{"maxTokens":5}}`
			x.result(<-replies)
		case "":
			replies <- string(x.Append(nil))
			x.WriteHeader(http.StatusAccepted)
		default:
			return false
		}
		return true
	})
	request := func() *upstream.Request { return declaring(`{"sampling":{}}`, toolCall("ann", "think", `{}`)) }
	equalJSON(t, do(t, c, answering(request(), do(t, c, request()), `{"model":"m"}`)), `{"jsonrpc":"2.0","id":"q","result":{"model":"m"}}`)
}

func TestURLElicitationErrorBecomesInputRequired(t *testing.T) {
	var runs atomic.Int32
	const page = `{"mode":"url","url":"https://example.com/login","elicitationId":"e","message":"Sign in"}`
	c := scriptedClient(t, `{}`, on(mcp.CallTool, func(x exchange) {
		if runs.Add(1) <= 2 {
			x.refuse(http.StatusOK, mcp.CodeURLElicitation, `{"elicitations":[`+page+`]}`)
		} else {
			x.result(x.Params.Plain())
		}
	}))
	request := func() *upstream.Request { return declaring(`{"elicitation":{"url":{}}}`, toolCall("ann", "pay", `{}`)) }
	wantCode(t, fail(t, c, declaring(canElicit, toolCall("ann", "pay", `{}`))), mcp.CodeMissingCapability)
	interim := do(t, c, request())
	equalJSON(t, interim.Get("inputRequests"), `{"url_1":{"method":"elicitation/create","params":`+page+`}}`)
	wantCode(t, fail(t, c, answering(request(), interim, `{"action":"decline"}`)), mcp.CodeInvalidRequest)
	equalJSON(t, do(t, c, answering(request(), interim, `{"action":"accept"}`)), `{"name":"pay","arguments":{}}`)
}

func TestSubscriptionsAreCountedAndListenEndsWithTheStream(t *testing.T) {
	unsubscribed, cut := make(chan string, 4), make(chan struct{})
	c := scriptedClient(t, `{"resources":{"subscribe":true}}`, func(x exchange) bool {
		uri := x.Params.Get("uri").Text()
		switch {
		case x.Method == http.MethodGet:
			x.stream(": open\n\n")
			<-cut
			return true
		case uri == "secret":
			x.refuse(http.StatusOK, mcp.CodeInvalidParams, "0")
			return true
		case x.Method == mcp.Unsubscribe:
			unsubscribed <- uri
		}
		return false
	})
	staying := listen(t, c, "ann", `{"resourceSubscriptions":["a"]}`)
	leaving := begin(t, c, newRequest("ann", mcp.Listen, `{"notifications":{"toolsListChanged":true,"resourceSubscriptions":["a","b","secret"]}}`))
	equal(t, next(t, leaving.notes), mcp.Acknowledged+` {"notifications":{"resourceSubscriptions":["a","b"]}}`)
	leaving.cancel()
	equal(t, next(t, unsubscribed), "b")
	close(cut)
	wantFault(t, next(t, staying.done), fault.UpstreamFailed, "closed its stream")
	equal(t, next(t, unsubscribed), "a")
}

func TestSSEEndpointOnAnotherOriginIsRefused(t *testing.T) {
	var reached atomic.Bool
	other := serve(t, scripted(func(exchange) { reached.Store(true) }))
	c := closing(t, NewSSE(serve(t, scripted(func(x exchange) { x.stream("event: endpoint\ndata: %s\n\n", other.URL) })), Settings{}))
	wantFault(t, fail(t, c, toolCall("ann", "echo", `{}`)), fault.UpstreamFailed, "no usable message endpoint")
	equal(t, reached.Load(), false)
}
