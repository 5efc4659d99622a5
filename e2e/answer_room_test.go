package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/config"
)

// roomServer answers with as much text as the argument `size` says. Given `stall`, it
// declares that length, and sends nothing until the context of that length ends.
func roomServer(stalls map[string]context.Context) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		message := harness.JSON(body)
		argument := func(name string) string {
			return message.Get("params.arguments."+name).Text() + r.URL.Query().Get(name)
		}
		size, _ := strconv.Atoi(argument("size"))
		answer := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"%s"}]}}`, message.Get("id"), strings.Repeat("x", size))
		switch {
		case argument("stall") != "":
			w.Header().Set("Content-Length", argument("stall"))
			_ = http.NewResponseController(w).Flush()
			<-stalls[argument("stall")].Done()
		case size > 0:
			w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
			_, _ = io.WriteString(w, answer)
		default:
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			faultServer(w, r)
		}
	}
}

func TestLargeAnswersTakeTurns(t *testing.T) {
	t.Parallel()
	for tool, elsewhere := range map[string]string{"act": "get", "get": "act"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			roomFillAndFree(t, tool, elsewhere)
		})
	}
}

func roomFillAndFree(t *testing.T, tool, elsewhere string) {
	const large, spare = `{"size":"1000000"}`, 1_500_000
	others, endOthers := context.WithCancel(t.Context())
	last, endLast := context.WithCancel(t.Context())
	sizes := []int{config.DefaultMaxAnswer, config.DefaultMaxAnswer - spare, spare}
	service := harness.NewService(t, roomServer(map[string]context.Context{fmt.Sprint(sizes[0]): others, fmt.Sprint(sizes[1]): others, fmt.Sprint(sizes[2]): last}))
	g := harness.Start(t, harness.Tenants+upstreamBlock("tools mcp "+service.URL, "tenancy shared")+upstreamBlock("plain http "+service.URL, "tenancy shared"),
		harness.Skills(`[{name: get, upstream: plain, path: /plain, method: GET}]`))
	ann := g.As("acme", "ann")
	rest := func(c harness.Caller, tool, arguments string) harness.Reply {
		return c.Post("/mcp/tools/"+tool, `{"arguments":`+arguments+`}`)
	}
	harness.AwaitAnswer(t, 200, func() harness.Reply { return rest(ann, "act", `{}`) })

	var stalled sync.WaitGroup
	defer stalled.Wait()
	defer endOthers()
	defer endLast()
	for i := range 9 { // together they fill ann's room
		stalled.Go(func() { rest(ann, tool, fmt.Sprintf(`{"stall":"%d"}`, sizes[max(0, i-6)])) })
	}
	harness.AwaitAnswer(t, http.StatusGatewayTimeout, func() harness.Reply {
		return rest(ann, tool, large+`,"context_payload":{"constraints":{"timeout_ms":500}}`)
	})
	rest(ann, tool, `{"size":"400000"}`).Want(200, "")
	rest(ann, elsewhere, large).Want(200, "")
	rest(g.As("acme", "bob"), tool, large).Want(200, "")

	endLast() // now there is room for one, which each must give back
	sessionless := ann.With("Accept", "application/json")
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + large + `}}`
	for _, reply := range []harness.Reply{
		rest(ann, tool, large), ann.MCP(harness.Modern).Tool(tool, large), ann.MCP(harness.Legacy).Tool(tool, large),
		sessionless.Post("/mcp", call), sessionless.Post("/mcp", "["+call+","+call+"]"), rest(ann, tool, large),
	} {
		if len(reply.Body) < 1_000_000 {
			t.Errorf("got %s", reply.Body)
		}
	}
}
