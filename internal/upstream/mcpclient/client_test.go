package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

func withProgress(request *upstream.Request) *upstream.Request {
	request.Params.Child("_meta").Set("progressToken", rawjson.String("mine"))
	return request
}

func TestEveryServerLooksModern(t *testing.T) {
	each(t, "", Settings{}, func(t *testing.T, c *Client) {
		found := do(t, c, newRequest("", mcp.Discover, `{}`))
		equal(t, found.At("_meta", mcp.MetaServerInfo, "name").Text(), "fixture")
		equal(t, strings.Contains(found.Get("supportedVersions").Plain(), mcp.Modern), true)
		equal(t, found.At("capabilities", "tools").IsObject(), true)
		equal(t, c.era.Load() == modernEra, strings.Contains(t.Name(), "/modern"))
		equal(t, text(do(t, c, toolCall("ann", "echo", `{"say":"hi"}`))), "hi")
		wantCode(t, fail(t, c, toolCall("ann", "missing", `{}`)), mcp.CodeInvalidParams)
	})
}

func TestPinnedRevisions(t *testing.T) {
	for _, revision := range mcp.Revisions[1:] {
		each(t, "legacy", Settings{Revision: revision}, func(t *testing.T, c *Client) {
			equal(t, text(do(t, c, toolCall("", "echo", `{"say":"hi"}`))), "hi")
			equal(t, c.pool.sessions[sessionKey{}].terms.Load().revision, revision)
		})
	}
	each(t, "modern", Settings{Revision: mcp.Modern}, func(t *testing.T, c *Client) {
		equal(t, do(t, c, toolCall("", "echo", `{}`)).Get("resultType").Text(), mcp.ResultComplete)
	})
}

func TestLargeAnswersArriveOrNameTheLimit(t *testing.T) {
	each(t, "", Settings{}, func(t *testing.T, c *Client) {
		c.options.MaxAnswer = 200000
		equal(t, len(text(do(t, c, toolCall("ann", "echo", `{"size":150000}`)))), 150000)
		wantFault(t, fail(t, c, toolCall("ann", "echo", `{"size":200000}`)), fault.UpstreamFailed, "limit of 200000 bytes")
		equal(t, text(do(t, c, toolCall("ann", "echo", `{"say":"next"}`))), "next")
	})
}

func TestOverlappingCallsOnASharedConnectionGetTheirOwn(t *testing.T) {
	each(t, "", Settings{Shared: true}, func(t *testing.T, c *Client) {
		var calls sync.WaitGroup
		for i := range 20 {
			calls.Go(func() {
				word := fmt.Sprint("word", i)
				var heard []string
				_, err := try(c, withProgress(toolCall(word, "chatter", `{"say":"`+word+`"}`)), upstream.NotifyFunc(func(_ string, params *rawjson.Node) {
					heard = append(heard, params.Get("progressToken").Text()+" "+params.Get("message").Text())
				}))
				result, _ := try(c, toolCall(word, "echo", `{"say":"`+word+`"}`), upstream.Discard)
				if err != nil || fmt.Sprint(heard) != "[mine "+word+"]" || text(result) != word {
					t.Errorf("%s heard %q and got %q, %v", word, heard, text(result), err)
				}
			})
		}
		calls.Wait()
	})
}

func TestLogLevelIsPerCall(t *testing.T) {
	each(t, "", Settings{}, func(t *testing.T, c *Client) {
		for _, step := range [][2]string{{"warning", "loud"}, {"debug", "quietloud"}, {"error", "loud"}, {"", ""}} {
			request, logged := toolCall("ann", "chatter", `{"say":"loud"}`), ""
			request.Client.LogLevel = step[0]
			_, err := try(c, request, upstream.NotifyFunc(func(_ string, params *rawjson.Node) { logged += params.Get("data").Text() }))
			equal(t, err, nil)
			equal(t, logged, step[1])
		}
	})
}

func TestCancellingReachesTheServer(t *testing.T) {
	each(t, "", Settings{}, func(t *testing.T, c *Client) {
		hanging := begin(t, c, withProgress(toolCall("ann", "hang", `{}`)))
		next(t, hanging.notes)
		hanging.cancel()
		equal(t, errors.Is(next(t, hanging.done), context.Canceled), true)
		equal(t, text(do(t, c, toolCall("ann", "await_cancel", `{}`))), "seen")
	})
}

func TestCloseEndsCalls(t *testing.T) {
	each(t, "modern", Settings{}, func(t *testing.T, c *Client) {
		hanging := begin(t, c, withProgress(toolCall("ann", "hang", `{}`)))
		next(t, hanging.notes)
		c.Close()
		wantFault(t, next(t, hanging.done), fault.Unavailable, "shut down")
		wantFault(t, fail(t, c, toolCall("ann", "echo", `{}`)), fault.Unavailable, "shut down")
	})
}

const accepted = `{"action":"accept","content":{"name":"Ann"}}`

func ask(owner string) *upstream.Request {
	return declaring(canElicit, toolCall(owner, "ask", `{"say":"hello"}`))
}

func TestQuestionsBecomeInputRequired(t *testing.T) {
	each(t, "", Settings{}, func(t *testing.T, c *Client) {
		interim := do(t, c, ask("ann"))
		equal(t, interim.Get("resultType").Text(), mcp.ResultInputRequired)
		asked := interim.Get("inputRequests").Members()[0].Value
		equal(t, asked.Get("method").Text()+" "+asked.At("params", "message").Text(), mcp.Elicit+" hello")
		equal(t, text(do(t, c, answering(ask("ann"), interim, accepted))), "hello Ann")
	})
}

func TestParkedCallIsForItsOwnerOnce(t *testing.T) {
	each(t, "legacy", Settings{}, func(t *testing.T, c *Client) {
		interim := do(t, c, ask("ann"))
		wantCode(t, fail(t, c, answering(ask("bob"), interim, accepted)), mcp.CodeInvalidParams)
		again := do(t, c, answering(ask("ann"), interim, `null`))
		equalJSON(t, again.Get("inputRequests"), interim.Get("inputRequests").Plain())
		equal(t, text(do(t, c, answering(ask("ann"), again, accepted))), "hello Ann")
		wantCode(t, fail(t, c, answering(ask("ann"), again, accepted)), mcp.CodeInvalidParams)
	})
}

func TestRetryOfACallerWhoHasLeftEndsTheParkedCall(t *testing.T) {
	each(t, "legacy http", Settings{}, func(t *testing.T, c *Client) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := c.Do(ctx, answering(ask("ann"), do(t, c, ask("ann")), `null`), upstream.Discard)
		equal(t, errors.Is(err, context.Canceled), true)
		equal(t, len(c.parked.entries), 0)
	})
}

func TestQuestionIsRefusedWithoutTheCapability(t *testing.T) {
	each(t, "legacy", Settings{Shared: true}, func(t *testing.T, c *Client) {
		err := fail(t, c, toolCall("ann", "ask", `{}`))
		equal(t, strings.Contains(err.Error(), "no client that supports this request"), true)
	})
}

func TestSharedProcessKeepsUnattributedMessagesFromEveryone(t *testing.T) {
	each(t, "legacy stdio", Settings{Shared: true}, func(t *testing.T, c *Client) {
		equal(t, text(do(t, c, toolCall("ann", "whoami", `{}`))), text(do(t, c, toolCall("bob", "whoami", `{}`))))
		listening := withProgress(declaring(canElicit, toolCall("bob", "hang", `{}`)))
		listening.Client.LogLevel = "debug"
		bob := begin(t, c, listening)
		next(t, bob.notes)
		do(t, c, toolCall("ann", "chatter", `{"say":"secret"}`))
		equal(t, strings.Contains(fail(t, c, ask("ann")).Error(), "no client"), true)
		bob.cancel()
		equal(t, errors.Is(next(t, bob.done), context.Canceled), true)
		equal(t, len(bob.notes), 0)
	})
}

func listen(t *testing.T, c *Client, owner, filter string) *running {
	t.Helper()
	listening := begin(t, c, newRequest(owner, mcp.Listen, `{"notifications":`+filter+`}`))
	equal(t, next(t, listening.notes), mcp.Acknowledged+` {"notifications":`+filter+`}`)
	return listening
}

func TestListenersHearWhatTheyAskedFor(t *testing.T) {
	each(t, "", Settings{Shared: true}, func(t *testing.T, c *Client) {
		tools := listen(t, c, "", `{"toolsListChanged":true}`)
		memo := listen(t, c, "ann", `{"resourceSubscriptions":["memo:1"]}`)
		eventually(t, "an update", func() bool { // a legacy server drops those that come before its stream is open
			do(t, c, toolCall("ann", "change", `{"say":"memo:1"}`))
			return len(memo.notes) > 0
		})
		do(t, c, toolCall("ann", "change", `{}`))
		equal(t, next(t, tools.notes), mcp.ToolsChanged+` {}`)
		for len(memo.notes) > 0 {
			equal(t, <-memo.notes, mcp.ResourceUpdated+` {"uri":"memo:1"}`)
		}
	})
}
