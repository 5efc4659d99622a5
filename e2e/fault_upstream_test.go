//go:build linux

package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// faultPour writes a beginning, and then a piece again and again until the reader has gone.
func faultPour(w io.Writer, beginning, piece string) {
	pieces := strings.Repeat(piece, 1+32<<10/len(piece))
	for _, err := io.WriteString(w, beginning); err == nil; _, err = io.WriteString(w, pieces) {
	}
}

const (
	faultTools    = `{"tools":[{"name":"act","inputSchema":{"type":"object"}}]}`
	faultGreeting = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`
	faultFine     = `{"content":[{"type":"text","text":"fine"}]}`
	faultLogEvent = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"again"}}`
)

// faultMisbehave answers in the named way, and reports false if it knows no such way.
func faultMisbehave(w http.ResponseWriter, r *http.Request, way string) bool {
	w.Header().Set("Content-Type", "application/json")
	if strings.Contains(way, "event") {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	switch way {
	case "silence":
		<-r.Context().Done()
	case "half an answer", "half an event":
		_, _ = io.WriteString(w, `{"jsonrpc":`)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	case "endless JSON":
		faultPour(w, `{"result":[`, `1,`)
	case "endless gzip":
		w.Header().Set("Content-Encoding", "gzip")
		packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		faultPour(packer, `{"result":[`, `1,`)
	case "one event of one endless line":
		faultPour(w, "data: ", "x")
	case "one event of endless lines":
		faultPour(w, "", "data: x\n")
	case "endless events":
		faultPour(w, "", "data: "+faultLogEvent+"\n\n")
	case "endless comments for events":
		faultPour(w, "", ": still here\n\n")
	default:
		return false
	}
	return true
}

// faultServer is an MCP server, and at /plain an HTTP service, that misbehaves as the argument `way` says.
func faultServer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	message := harness.JSON(body)
	if faultMisbehave(w, r, message.Get("params.arguments.way").Text()+r.URL.Query().Get("way")) {
		return
	}
	switch result := map[string]string{"initialize": faultGreeting, "tools/list": faultTools, "tools/call": faultFine}[message.Get("method").Text()]; {
	case r.URL.Path == "/plain":
		_, _ = io.WriteString(w, `"fine"`)
	case result == "":
		w.WriteHeader(http.StatusAccepted)
	default:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, message.Get("id"), result)
	}
}

// faultScript is the same over stdio.
const faultScript = `
while read -r line; do
	id=${line#*'"id":'}; id=${id%%[,\}]*}
	answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
	case $line in
	*'"initialize"'*) answer '` + faultGreeting + `';;
	*tools/list*) answer '` + faultTools + `';;
	*silence*) ;;
	*'endless line'*) yes | tr -d '\n';;
	*'endless events'*) yes '` + faultLogEvent + `';;
	*'endless noise'*) yes;;
	*'endless complaints'*) yes >&2;;
	*'no more reading'*) sleep 600;;
	*tools/call*) answer '` + faultFine + `';;
	*'"ping"'*) answer '{}';;
	esac
done
`

// The parts of a refusal.
var (
	faultTimedOut = []string{"upstream_timeout", "1s"}
	faultTooLong  = []string{"upstream_failed", "300000", "max_answer"}
)

// faultGateway has the upstream `bad`, whose tool is `act`, beside a sound one.
func faultGateway(t *testing.T, head string, refusal []string, options ...harness.Option) *harness.Gateway {
	timeout := "timeout 1s"
	if refusal[0] != faultTimedOut[0] {
		timeout = ""
	}
	_, shop := accessShop(t, "find")
	return harness.Start(t, harness.Open+shop+"\n"+upstreamBlock("bad "+head, "max_answer 300000", timeout), options...)
}

// faultSurvive has `act` misbehave in each way at once, for a REST caller and one that takes a stream.
func faultSurvive(t *testing.T, g *harness.Gateway, ways []string, refusal []string) {
	act := func() harness.Reply { return g.Post("/mcp/tools/act", `{}`) }
	harness.AwaitAnswer(t, 200, act)
	session := g.MCP(harness.Legacy)
	session.Tool("find", `{}`).Want(200, `{"result":{"isError":null}}`)
	faultCapMemory(t, g, 80)
	before := faultUsageOf(t, g)

	var calls sync.WaitGroup
	for _, way := range ways {
		arguments := `{"way":"` + way + `"}`
		for _, call := range []func() harness.Reply{
			func() harness.Reply {
				return g.With("Connection", "close").Post("/mcp/tools/act", `{"arguments":`+arguments+`}`)
			},
			func() harness.Reply { return session.Tool("act", arguments) },
		} {
			calls.Go(func() { harness.Contains(t, way+": "+string(call().Refusal()), append(refusal, "bad")...) })
		}
	}
	g.Post("/mcp/tools/find", `{}`).Want(200, "")
	calls.Wait()
	harness.Contains(t, string(harness.AwaitAnswer(t, 200, act).Body), "fine")
	faultAwaitUsage(t, g, before.plus(4*len(ways)))
}

func TestAnUpstreamThatStallsOrNeverEndsCostsOnlyItsCall(t *testing.T) {
	t.Parallel()
	service, answering := faultService(t)
	server, plain := "mcp "+service.URL, "http "+service.URL
	endpoint := []harness.Option{harness.Skills(`[{name: act, upstream: bad, path: /plain, method: GET}]`)}
	script := []harness.Option{harness.File("bad.sh", faultScript)}
	for name, c := range map[string]struct {
		head          string
		options       []harness.Option
		refusal, ways []string
	}{
		"mcp stalls":      {server, nil, faultTimedOut, []string{"silence", "half an answer", "half an event", "endless events", "endless comments for events"}},
		"mcp overflows":   {server, nil, faultTooLong, []string{"endless JSON", "one event of one endless line", "one event of endless lines"}},
		"http stalls":     {plain, endpoint, faultTimedOut, []string{"silence", "half an answer"}},
		"http overflows":  {plain, endpoint, faultTooLong, []string{"endless JSON", "endless gzip", "endless events"}},
		"stdio is silent": {"stdio sh bad.sh", script, faultTimedOut, []string{"silence"}},
		"stdio overflows": {"stdio sh bad.sh", script, faultTooLong, []string{"endless line"}},
		"stdio chatters":  {"stdio sh bad.sh", script, faultTimedOut, []string{"endless events"}},
		"stdio is noisy":  {"stdio sh bad.sh", script, faultTimedOut, []string{"endless noise"}},
		"stdio complains": {"stdio sh bad.sh", script, faultTimedOut, []string{"endless complaints"}},
		"stdio has hung":  {"stdio sh bad.sh", script, faultTimedOut, []string{"no more reading"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faultSurvive(t, faultGateway(t, c.head, c.refusal, c.options...), c.ways, c.refusal)
			harness.Eventually(t, "the gateway to hang up", func() bool { return answering.Load() == 0 })
		})
	}
}

// faultService runs faultServer, and counts the requests that it is still answering.
func faultService(t *testing.T) (*harness.Service, *atomic.Int64) {
	answering := new(atomic.Int64)
	return harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
		answering.Add(1)
		defer answering.Add(-1)
		faultServer(w, r)
	}), answering
}
