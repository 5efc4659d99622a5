package harness

import (
	"bufio"
	"context"
	"io"
	"iter"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Caller sends requests with a fixed set of headers. Its methods return copies,
// and it is safe for concurrent use.
type Caller struct {
	t      testing.TB
	base   string
	header http.Header
	client *http.Client
}

// NewCaller calls the server at this origin.
func NewCaller(t testing.TB, origin string) Caller {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	return Caller{t, origin, http.Header{}, &http.Client{Transport: transport, Timeout: time.Minute}}
}

// For reports to another test, such as a subtest.
func (c Caller) For(t testing.TB) Caller {
	c.t = t
	return c
}

// With sets a header. An empty value leaves out one that would be sent by default.
func (c Caller) With(name, value string) Caller {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

// Bearer sends a token.
func (c Caller) Bearer(token string) Caller { return c.With("Authorization", "Bearer "+token) }

// Token is the token that the caller sends.
func (c Caller) Token() string { return strings.TrimPrefix(c.header.Get("Authorization"), "Bearer ") }

// Mode sends X-MCP-Context-Mode.
func (c Caller) Mode(mode string) Caller { return c.With("X-MCP-Context-Mode", mode) }

// ContextID sends X-MCP-Context-ID.
func (c Caller) ContextID(id string) Caller { return c.With("X-MCP-Context-ID", id) }

// Get sends a GET.
func (c Caller) Get(path string) Reply {
	c.t.Helper()
	return c.Do(http.MethodGet, path, "")
}

// Post sends JSON.
func (c Caller) Post(path, body string) Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

// Upload stores documents, given as a JSON array, in the caller's tenant.
func (c Caller) Upload(collection, documents string) {
	c.t.Helper()
	c.Post("/mcp/collections/"+collection+"/documents", documents).Want(http.StatusOK, `{"status":"ok"}`)
}

// Do sends a request and reads the whole answer. If there is none, the test
// fails and the status is 0.
func (c Caller) Do(method, path, body string) Reply {
	c.t.Helper()
	reply := Reply{t: c.t}
	response, err := c.Open(context.Background(), method, path, body)
	if err != nil {
		c.t.Errorf("%s %s: %v", method, path, err)
		return reply
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Errorf("%s %s: %v", method, path, err)
	}
	reply.Status, reply.Header, reply.Body = response.StatusCode, response.Header, JSON(content)
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		for event := range Events(strings.NewReader(string(content))) {
			reply.Events, reply.Body = append(reply.Events, event), event
		}
	}
	return reply
}

// Open sends a request and returns as soon as the answer's headers are there.
func (c Caller) Open(ctx context.Context, method, path, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	return c.HTTPClient().Do(request)
}

// HTTPClient adds the caller's headers to every request.
func (c Caller) HTTPClient() *http.Client {
	client := *c.client
	client.Transport = headerTransport(c)
	return &client
}

type headerTransport Caller

func (h headerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	maps.Copy(r.Header, h.header)
	maps.DeleteFunc(r.Header, func(_ string, values []string) bool { return values[0] == "" })
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	return h.client.Transport.RoundTrip(r)
}

// Events yields the data of each server-sent event that has any, as it arrives.
func Events(stream io.Reader) iter.Seq[JSON] {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 64<<20)
	return func(yield func(JSON) bool) {
		for data := ""; lines.Scan(); {
			if value, found := strings.CutPrefix(lines.Text(), "data:"); found {
				data += strings.TrimPrefix(value, " ")
			} else if lines.Text() == "" && data != "" {
				if !yield(JSON(data)) {
					return
				}
				data = ""
			}
		}
	}
}

// Reply is a whole answer.
type Reply struct {
	t      testing.TB
	Status int
	Header http.Header
	// Body is the body or, of an event stream, the last of its Events.
	Body   JSON
	Events []JSON
}

// Get is the value at a dotted path of the body.
func (r Reply) Get(path string) JSON { return r.Body.Get(path) }

// Want fails the test unless the status is this one and the body Has the
// pattern. An empty pattern accepts any body.
func (r Reply) Want(status int, pattern string) Reply {
	r.t.Helper()
	if r.Status != status || pattern != "" && !r.Body.Has(pattern) {
		r.t.Errorf("got  %d %.3000s\nwant %d and at least %s", r.Status, r.Body, status, pattern)
	}
	return r
}

// Refusal is the gateway's error object, from either door, or "".
func (r Reply) Refusal() JSON {
	for _, candidate := range []JSON{r.Body, JSON(r.Get("result.content.0.text").Text()), r.Get("error.data")} {
		if strings.HasPrefix(string(candidate.Get("error")), `"`) {
			return candidate
		}
	}
	return ""
}
