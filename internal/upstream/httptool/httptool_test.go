package httptool

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

func serve(t *testing.T, base string, handler http.HandlerFunc) *upstream.Options {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL + base)
	return &upstream.Options{Name: "shop", URL: address, Transport: upstream.NewPool(), MaxAnswer: 1000}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
}

func call(t *testing.T, options *upstream.Options, endpoint Endpoint, arguments string, bound url.Values) (*rawjson.Node, error) {
	t.Helper()
	tool, err := New(options, endpoint)
	if err != nil {
		t.Fatal(err)
	}
	params := rawjson.Raw([]byte(`{"arguments":` + arguments + `,"_meta":{"context_enhanced":{"t":"a"}}}`))
	return tool.Do(t.Context(), &upstream.Request{Method: mcp.CallTool, Params: params, Query: bound}, upstream.Discard)
}

func TestRequests(t *testing.T) {
	options := serve(t, "/api/?key=k", echo)
	for _, c := range []struct {
		endpoint        Endpoint
		arguments, want string
		bound           url.Values
	}{
		{Endpoint{Path: "/a", SendContext: true}, `{"id":7340012345678901233,"Context_Enhanced":1,"contextEnhanced":2}`,
			`POST /api/a?key=k {"id":7340012345678901233,"context_enhanced":{"t":"a"}}`, nil},
		{Endpoint{Method: "put", Path: "a/{id}"}, `{"id":7,"context_enhanced":{"t":"b"}}`, `PUT /api/a/7?key=k {"id":7}`, nil},
		{Endpoint{}, `null`, `POST /api/?key=k {}`, nil},
		{Endpoint{Method: "GET", Path: "/folders/{title}"}, `{"title":"Q1 plan/v2?#"}`, `GET /api/folders/Q1%20plan%2Fv2%3F%23?key=k`, nil},
		{Endpoint{Method: "GET", Path: "/订单/{a}.json"}, `{"a":"%2e%2e"}`, `GET /api/%E8%AE%A2%E5%8D%95/%252e%252e.json?key=k`, nil},
		{Endpoint{Method: "DELETE", Path: "/a", SendContext: true}, `{"s":["x","y&z=1"],"o":{"n":1},"none":null,"context_enhanced[t]":"b"}`,
			`DELETE /api/a?key=k&s=x&s=y%26z%3D1&o=%7B%22n%22%3A1%7D&context_enhanced=%7B%22t%22%3A%22a%22%7D`, nil},
		{Endpoint{Method: "GET", Path: "/a?view=short&ORG_ID=b&Key=mine"}, `{"VIEW":"long","key":"x","orgId[]":"b","q":1}`,
			`GET /api/a?key=k&org_id=a&view=short&q=1`, url.Values{"org_id": {"a"}}},
		{Endpoint{Method: "GET"}, `{"region":"mine"}`, `GET /api/?key=k`, url.Values{"region": nil}},
	} {
		result, err := call(t, options, c.endpoint, c.arguments, c.bound)
		if err != nil {
			t.Errorf("%s: %v", c.arguments, err)
		} else if got := result.Get("content").Items()[0].Get("text").Text(); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestBadArgumentsAreRefusedUnsent(t *testing.T) {
	options := serve(t, "", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was sent", r.RequestURI) })
	for _, arguments := range []string{
		`{}`, `{"id":null}`, `{"id":""}`, `{"id":"."}`, `{"id":".."}`, `{"id":"/"}`, `{"id":"a/../../b"}`, `{"id":"..\\b"}`,
		`{"id":"..;x"}`, `{"id":"a\u0000"}`, `{"id":[1]}`, `{"id":1,"org_id":"a","org.id":"b"}`,
	} {
		if _, err := call(t, options, Endpoint{Method: "GET", Path: "/a/{id}/b"}, arguments, nil); !fault.Is(err, fault.InvalidRequest) {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}

func TestALongNameOverALongArrayIsRefused(t *testing.T) {
	arguments := `{"` + strings.Repeat("n", 50_000) + `":[` + strings.Repeat("0,", 50_000) + `0]}`
	if _, err := call(t, nil, Endpoint{Method: "GET"}, arguments, nil); !fault.Is(err, fault.TooLarge) {
		t.Fatal(err)
	}
}

var badPaths = []string{
	"http://other.test/a", "//other.test", "/../a", "..", "/a/%2e%2E/b", "/a/..%2fb", "/a/..;/b", `/a\b`, "/a/..%5cb", "/a#b",
	"/a\r\nb", "/a%00", "/{", "/a}", "/{}", "/{a{b}}", "/%2{a}", "/a?b=1;c=2", "/a?q={q}",
}

func TestBadEndpointsAreRefused(t *testing.T) {
	for _, path := range badPaths {
		if _, err := New(nil, Endpoint{Path: path}); err == nil {
			t.Errorf("path %q was accepted", path)
		}
	}
	for _, method := range []string{"TRACE", "CONNECT", "GET /"} {
		if _, err := New(nil, Endpoint{Method: method}); err == nil {
			t.Errorf("method %q was accepted", method)
		}
	}
}

func TestPathNamesItsParts(t *testing.T) {
	if path, err := ParsePath("/a/{org}/{name}.{ext}?x=1"); err != nil || !slices.Equal(path.Parts, []string{"org", "name", "ext"}) {
		t.Fatal(path, err)
	}
}

func FuzzPathStaysBelowItsBase(f *testing.F) {
	for _, template := range append(badPaths, "/.{a}", "/{a}./b", "/{a}{a}", "@x/{a}") {
		for _, value := range []string{"x", "./", "x/", "/.", "%2e"} {
			f.Add(template, value)
		}
	}
	base, _ := url.Parse("http://shop.test/api")
	f.Fuzz(func(t *testing.T, template, value string) {
		parsed, err := ParsePath(template)
		if err != nil {
			return
		}
		expanded, err := parsed.Expand(func(string) (string, error) { return Escape(value), nil })
		if err != nil {
			return
		}
		sent, err := url.Parse(below(base, expanded).String())
		if err != nil || sent.Host != base.Host || sent.RawQuery != "" || sent.EscapedPath() != "/api"+expanded ||
			!strings.HasPrefix(path.Clean(strings.ReplaceAll(sent.Path, `\`, "/"))+"/", "/api/") {
			t.Fatalf("%s went to %s: %v", expanded, sent, err)
		}
	})
}

func TestNamesShadowAsFrameworksReadThem(t *testing.T) {
	names := NewNames("tenant_id", "filter[org]")
	for name, want := range map[string]bool{
		"TENANT_ID": true, "tenantId": true, " tenant.id": true, "tenant[id": true, "[tenant_id]": true, "tenant_id[0][a]": true,
		"tenant_id\x00x": true, "filter": true, "filter.org": true, "filter[org][]": true,
		"_filter": false, "tenant": false, "tenant_ids": false, "filter[state]": false, "org": false,
	} {
		if names.Shadows(name) != want {
			t.Errorf("Shadows(%q) is not %v", name, want)
		}
	}
}

func zipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return out.String()
}

func TestAnswers(t *testing.T) {
	text := func(text string) string { return `{"content":[{"type":"text","text":"` + text + `"}]` }
	blob := `{"content":[{"type":"resource","resource":{"uri":"urn:ctxgate:answer","mimeType":`
	for _, c := range []struct {
		status                            int
		contentType, encoding, body, want string
	}{
		{200, `application/JSON;charset="UTF-8"`, "", "\ufeff{\"n\":7340012345678901233}\n", text(`{\"n\":7340012345678901233}`) + `,"structuredContent":{"n":7340012345678901233}}`},
		{201, "application/hal+json", "gzip", zipped("[1]"), text("[1]") + `,"structuredContent":[1]}`},
		{200, "application/json", "", "{oops", text("{oops") + "}"},
		{200, "text/plain; charset=GBK", "", "\xb1\xb1\xbe\xa9", text("北京") + "}"},
		{200, "text/csv; charset=iso-8859-1", "", "caf\xe9", text("café") + "}"},
		{200, "text/csv", "", "caf\xe9", blob + `"text/csv","blob":"Y2Fm6Q=="}}]}`},
		{200, "application/pdf", "", "%PDF", blob + `"application/pdf","blob":"JVBERg=="}}]}`},
		{200, "image/png", "", "\x00\x01\x02", `{"content":[{"type":"image","mimeType":"image/png","data":"AAEC"}]}`},
		{200, "audio/wav", "", "\x00\x01\x02", `{"content":[{"type":"audio","mimeType":"audio/wav","data":"AAEC"}]}`},
		{204, "", "", "", text("HTTP 204 No Content") + "}"},
		{422, "application/json", "", `{"reason":"no such depot"}`, text(`HTTP 422 Unprocessable Entity: {\"reason\":\"no such depot\"}`) + `,"isError":true}`},
		{302, "text/html", "", "/next?key=k", text("HTTP 302 Found: the gateway follows no redirect") + `,"isError":true}`},
	} {
		options := serve(t, "", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			w.Header().Set("Content-Encoding", c.encoding)
			w.Header().Set("Location", "/next")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		if result, err := call(t, options, Endpoint{}, "{}", nil); err != nil || string(result.Bytes()) != c.want {
			t.Errorf("got  %s, %v\nwant %s", result.Bytes(), err, c.want)
		}
	}
}

func TestAnswerLimit(t *testing.T) {
	options := serve(t, "", func(w http.ResponseWriter, r *http.Request) {
		body := strings.Repeat("x", 1001)
		if r.URL.Path == "/zipped" {
			w.Header().Set("Content-Encoding", "gzip")
			body = zipped(body)
		}
		_, _ = io.WriteString(w, body)
	})
	for _, path := range []string{"/", "/zipped"} {
		if _, err := call(t, options, Endpoint{Path: path}, "{}", nil); err == nil || !strings.Contains(err.Error(), "1000 bytes") {
			t.Errorf("%s: %v", path, err)
		}
	}
	if _, err := call(t, options, Endpoint{Method: "HEAD"}, "{}", nil); err != nil {
		t.Errorf("the length of a body that HEAD leaves out counted: %v", err)
	}
}

func TestFailureHidesTheURL(t *testing.T) {
	options := serve(t, "/?key=hush", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if _, err := call(t, options, Endpoint{}, "{}", nil); !fault.Is(err, fault.UpstreamFailed) || strings.Contains(err.Error(), "hush") {
		t.Fatal(err)
	}
}

func TestOtherMethodsAreNotFound(t *testing.T) {
	tool, _ := New(&upstream.Options{}, Endpoint{})
	_, err := tool.Do(t.Context(), &upstream.Request{Method: mcp.ListPrompts}, upstream.Discard)
	if failure, ok := errors.AsType[*mcp.Error](err); !ok || failure.Code != mcp.CodeMethodNotFound {
		t.Fatal(err)
	}
}

func TestAPostCannotStandForAnotherMethod(t *testing.T) {
	if _, err := call(t, serve(t, "", echo), Endpoint{}, `{"_method":"DELETE"}`, nil); !fault.Is(err, fault.InvalidRequest) {
		t.Errorf("got %v", err)
	}
}
