// Package gateclient sets up the built gateway for the benchmarks, and calls it.
package gateclient

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Gateway is a running gateway that trusts every caller, and a legacy session with it.
type Gateway struct {
	*process.Process
	session string
}

// Start runs a gateway with these upstreams. The caller closes it.
func Start(upstreams string) (*Gateway, error) {
	running, err := Trusting(upstreams, "")
	if err != nil {
		return nil, err
	}
	g := &Gateway{Process: running}
	if err := g.Start(); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	if _, err := g.Call(mcp.Initialize, rawjson.Object().Set("protocolVersion", rawjson.String(mcp.Rev20251125))); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Post sends a request and returns the answer, unparsed.
func (g *Gateway) Post(method string, params *rawjson.Node) ([]byte, error) {
	message := mcp.Message{ID: []byte("1"), Method: method, Params: params}
	request, err := http.NewRequest(http.MethodPost, g.URL+"/mcp", bytes.NewReader(message.AppendLine(nil)))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	if g.session != "" {
		request.Header.Set(mcp.HeaderSession, g.session)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if method == mcp.Initialize {
		g.session = response.Header.Get(mcp.HeaderSession)
	}
	return io.ReadAll(response.Body)
}

// Call sends a request and returns its result.
func (g *Gateway) Call(method string, params *rawjson.Node) (*rawjson.Node, error) {
	body, err := g.Post(method, params)
	if err != nil {
		return nil, err
	}
	answer, err := rawjson.Parse(body, 1)
	if err != nil || answer.Get("result") == nil {
		return nil, fmt.Errorf("%s was answered with %.500s", method, body)
	}
	return answer.Get("result"), nil
}

// Tools lists every tool, and gives the params that ask for each page.
func (g *Gateway) Tools() (tools, pages []*rawjson.Node, err error) {
	for params := rawjson.Object(); ; {
		page, err := g.Call(mcp.ListTools, params)
		if err != nil {
			return nil, nil, err
		}
		tools, pages = append(tools, page.Get("tools").Items()...), append(pages, params)
		if page.Get("nextCursor") == nil {
			return tools, pages, nil
		}
		params = rawjson.Object().Set("cursor", page.Get("nextCursor"))
	}
}
