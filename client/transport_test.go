package client

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

const gatewayURL = "https://gateway.test/mcp"

// inMemory is a transport that calls a handler.
type inMemory http.HandlerFunc

func (serve inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	serve(recorder, r)
	return recorder.Result(), nil
}

// send gives the headers that arrive in the end. The path /mcp/moved redirects to another host.
func send(ctx context.Context, target string) (arrived http.Header, err error) {
	transport, err := NewTransport(gatewayURL, inMemory(func(w http.ResponseWriter, r *http.Request) {
		if arrived = r.Header; r.URL.Path == "/mcp/moved" {
			http.Redirect(w, r, "https://other.test/mcp", http.StatusTemporaryRedirect)
		}
	}))
	if err != nil {
		return nil, err
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return arrived, err
	}
	return arrived, response.Body.Close()
}

func TestContextGoesOnlyToTheGateway(t *testing.T) {
	ctx := WithContext(t.Context(), Context{ID: "a", Mode: Strict, Fields: map[string]any{"n": 1}})
	for target, want := range map[string]bool{
		gatewayURL: true, gatewayURL + "/tools/a?b=c": true, "https://GATEWAY.test:443/mcp/": true,
		gatewayURL + "x": false, gatewayURL + "/../admin": false, gatewayURL + "/moved": false, "https://gateway.test/": false,
		"http://gateway.test/mcp": false, "https://gateway.test:4430/mcp": false, "https://gateway.test.other.test/mcp": false,
	} {
		header, err := send(ctx, target)
		for _, name := range []string{"X-MCP-Context", "X-MCP-Context-ID", "X-MCP-Context-Mode"} {
			if err != nil || (header.Get(name) != "") != want {
				t.Errorf("%s: %s is %q, %v", target, name, header.Get(name), err)
			}
		}
	}
}

func TestInnerContextInheritsAndLeavesTheOuterAlone(t *testing.T) {
	fields := map[string]any{"a": 1, "b": []int{1}}
	outer := WithContext(t.Context(), Context{ID: "task", Mode: Strict, Fields: fields})
	inner := WithContext(outer, Context{Mode: Adaptive, Fields: map[string]any{"a": int64(math.MaxInt64)}})
	fields["b"].([]int)[0] = 2
	for ctx, want := range map[context.Context]string{
		t.Context(): "  ", outer: `task strict {"a":1,"b":[1]}`, inner: `task adaptive {"a":9223372036854775807,"b":[1]}`,
	} {
		header, err := send(ctx, gatewayURL)
		sent, _ := url.PathUnescape(header.Get("X-MCP-Context"))
		if got := header.Get("X-MCP-Context-ID") + " " + header.Get("X-MCP-Context-Mode") + " " + sent; err != nil || got != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestAnyTextSurvivesTheHeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.MapOfN(rapid.String(), rapid.String().AsAny(), 1, 4).Draw(t, "fields")
		header, _ := send(WithContext(context.Background(), Context{Fields: fields}), gatewayURL)
		sent := header.Get("X-MCP-Context")
		decoded, _ := url.PathUnescape(sent)
		var got map[string]any
		if err := json.Unmarshal([]byte(decoded), &got); err != nil || !cmp.Equal(got, fields) || strings.ContainsFunc(sent, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Fatalf("sent %q: %v", sent, err)
		}
	})
}

func TestContextThatCannotBeSentFailsTheRequest(t *testing.T) {
	for cause, c := range map[string]Context{
		"no spaces": {ID: " a"}, "ASCII": {ID: "任务"}, `"rate"`: {Fields: map[string]any{"rate": math.NaN()}}, "UTF-8": {Fields: map[string]any{"\xff": 1}},
	} {
		nested := WithContext(WithContext(t.Context(), c), Context{Mode: Strict})
		if header, err := send(nested, gatewayURL); header != nil || err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: sent %v, got %v", cause, header, err)
		}
	}
}
