package mcpclient

import (
	"bytes"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/upstream/mcpclient/child"
)

func rawClient(t *testing.T, settings Settings) *Client {
	return closing(t, NewStdio(testOptions(), settings, self("raw")))
}

func TestUnreadableAnswerCostsOnlyItsCall(t *testing.T) {
	c := rawClient(t, Settings{})
	process := whoami(t, c, "ann")
	equal(t, len(text(do(t, c, toolCall("ann", "echo", `{"size":3000000}`)))), 3000000)
	for _, size := range []int{testLimit - 70, 2*testLimit + 5} {
		wantFault(t, fail(t, c, toolCall("ann", "echo", fmt.Sprintf(`{"size":%d}`, size))), fault.UpstreamFailed, "limit of 4194304 bytes")
	}
	wantFault(t, fail(t, c, toolCall("ann", "garbled", `{}`)), fault.UpstreamFailed, "not valid JSON-RPC")
	equal(t, whoami(t, c, "ann"), process)
}

func TestProcessGetsOnlyItsEnvironment(t *testing.T) {
	t.Setenv("GATEWAY_SECRET", "hidden")
	command := self("raw")
	command.Dir, _ = filepath.EvalSymlinks(t.TempDir())
	command.Env["HOME"] = "/home/own"
	seen := strings.Split(text(do(t, closing(t, NewStdio(testOptions(), Settings{}, command)), toolCall("ann", "env", `{}`))), "\n")
	equal(t, slices.Contains(seen, "HOME=/home/own") && slices.Contains(seen, "DIR="+command.Dir), true)
	for _, variable := range seen {
		if name, _, _ := strings.Cut(variable, "="); command.Env[name] == "" && name != "DIR" && !slices.Contains(child.Essentials, name) {
			t.Errorf("the process was given %s", name)
		}
	}
}

func TestProcessIsOfferedNoRoots(t *testing.T) {
	c := rawClient(t, Settings{})
	request := declaring(`{"roots":{},"sampling":{}}`, toolCall("ann", "capabilities", `{}`))
	equal(t, parse(text(do(t, c, request))).Get("roots"), nil)
	equal(t, c.abilitiesIn(parse(string(request.Client.Capabilities))), sample)
	equalJSON(t, c.modernCapabilities(request), `{"sampling":{}}`)

	request = newRequest("ann", mcp.CallTool, `{"name":"echo","inputResponses":{"r":{"roots":[{"uri":"file:///"}]},"e":{"action":"cancel"}}}`)
	do(t, closing(t, NewStdio(testOptions(), Settings{}, self("modern"))), request)
	equalJSON(t, request.Params.Get("inputResponses"), `{"e":{"action":"cancel"}}`)
}

func TestStderrIsLoggedInBoundedLinesWithoutSecrets(t *testing.T) {
	var log bytes.Buffer
	options, command := testOptions(), self("raw")
	options.Log, command.Env["TOKEN"] = slog.New(slog.NewJSONHandler(&log, nil)), "s3cret-token"
	c := NewStdio(options, Settings{}, command)
	do(t, c, toolCall("ann", "stderr", `{"say":"using s3cret-token ","size":1000000}`))
	c.Close()
	var lines []string
	for record := range strings.Lines(log.String()) {
		lines = append(lines, parse(record).Get("line").Text())
	}
	equal(t, len(lines), 2)
	equal(t, len(lines[0]), maxLogLine)
	equal(t, strings.TrimRight(lines[0], "x")+lines[1], "using ${TOKEN} last")
}

func TestEachLineOfASecretIsBlanked(t *testing.T) {
	redactor := Command{Env: map[string]string{"KEY": "first-line-of-it\r\n  second-line-of-it\n", "A": "token-one", "B": "token-one-and-more"}}.redactor()
	equal(t, redactor.Replace("first-line-of-it, second-line-of-it, token-one-and-more"), "${KEY}, ${KEY}, ${B}")
}

func TestExitedProcessIsStartedAgain(t *testing.T) {
	c := rawClient(t, Settings{})
	before, listening := whoami(t, c, "ann"), listen(t, c, "ann", `{}`)
	wantFault(t, fail(t, c, toolCall("ann", "exit", `{}`)), fault.UpstreamFailed, "closed the connection")
	wantFault(t, next(t, listening.done), fault.UpstreamFailed, "closed the connection")
	equal(t, whoami(t, c, "ann") != before, true)
}

func TestStartsBackOff(t *testing.T) {
	t.Parallel()
	c := closing(t, NewStdio(testOptions(), Settings{}, Command{Path: filepath.Join(t.TempDir(), "missing")}))
	starts := 0
	for ; fault.Is(fail(t, c, toolCall("ann", "echo", `{}`)), fault.UpstreamFailed); starts++ {
		equal(t, starts < 20, true)
	}
	equal(t, starts >= 6, true) // at once, at once, and after 0.1, 0.2, 0.4 and 0.8 s
	wantFault(t, fail(t, c, toolCall("bob", "echo", `{}`)), fault.UpstreamFailed, "cannot be started")
}

func TestSlowCallerDoesNotBlockASharedProcess(t *testing.T) {
	c := rawClient(t, Settings{Shared: true})
	blocked, release, heard := make(chan struct{}), make(chan struct{}), make(chan int)
	const flood = 1000
	go func() {
		count := 0
		_, _ = try(c, withProgress(toolCall("ann", "flood", fmt.Sprintf(`{"size":%d,"say":%q}`, flood, strings.Repeat("x", 10000)))), upstream.NotifyFunc(func(string, *rawjson.Node) {
			if count++; count == 1 {
				close(blocked)
				<-release
			}
		}))
		heard <- count
	}()
	next(t, blocked)
	equal(t, text(do(t, c, toolCall("bob", "echo", `{"say":"hi"}`))), "hi")
	close(release)
	equal(t, next(t, heard) < flood, true)
}
