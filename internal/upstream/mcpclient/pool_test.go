package mcpclient

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

func whoami(t *testing.T, c *Client, owner string) string {
	t.Helper()
	return text(do(t, c, toolCall(owner, "whoami", `{}`)))
}

func TestEachOwnerHasASession(t *testing.T) {
	each(t, "legacy", Settings{}, func(t *testing.T, c *Client) {
		ann := whoami(t, c, "ann")
		equal(t, whoami(t, c, "bob") != ann, true)
		equal(t, whoami(t, c, "ann"), ann)
	})
}

func TestHTTPSessionsAreKeyedByWhatIsBound(t *testing.T) {
	each(t, "legacy http", Settings{Shared: true}, func(t *testing.T, c *Client) {
		session := func(header http.Header, query url.Values) string {
			request := toolCall("ann", "whoami", `{}`)
			request.Header, request.Query, request.Labels = header, query, mcp.Labels{ContextID: rand.Text(), Traceparent: rand.Text()}
			return text(do(t, c, request))
		}
		north := session(http.Header{"X-Tenant": {"north"}}, nil)
		equal(t, session(http.Header{"X-Tenant": {"north"}}, nil), north)
		equal(t, session(http.Header{"X-Tenant": {"south"}}, nil) != north, true)
		equal(t, session(http.Header{"X-Tenant": {"north"}}, url.Values{"region": {"eu"}}) != north, true)
	})
}

func TestFullPoolEvictsTheIdleAndRefusesWhenBusy(t *testing.T) {
	each(t, "legacy", Settings{MaxConnections: 1}, func(t *testing.T, c *Client) {
		listen(t, c, "", `{"toolsListChanged":true}`)
		whoami(t, c, "ann")
		bob := begin(t, c, withProgress(toolCall("bob", "hang", `{}`)))
		next(t, bob.notes)
		wantFault(t, fail(t, c, toolCall("ann", "echo", `{}`)), fault.Unavailable, "all of its 1 connections")
		bob.cancel()
		_ = next(t, bob.done)
		equal(t, text(do(t, c, toolCall("bob", "await_cancel", `{}`))), "seen")
		whoami(t, c, "ann")
	})
}

func TestIdleSessionIsDeleted(t *testing.T) {
	deleted := make(chan string, 1)
	c := closing(t, NewHTTP(serve(t, legacy(`{}`, func(x exchange) bool {
		switch x.Method {
		case mcp.CallTool:
			x.result(`{"session":"` + x.request.Header.Get(mcp.HeaderSession) + `"}`)
		case http.MethodDelete:
			deleted <- x.request.Header.Get(mcp.HeaderSession)
		}
		return x.Method == mcp.CallTool
	})), Settings{IdleTimeout: 10 * time.Millisecond}))
	equal(t, do(t, c, toolCall("ann", "echo", `{}`)).Get("session").Text(), next(t, deleted))
}

func TestStalledHandshakeCostsOnlyItsCall(t *testing.T) {
	stall, stalled := make(chan struct{}, 1), make(chan struct{})
	stall <- struct{}{}
	c := closing(t, NewHTTP(serve(t, legacy(`{}`, func(x exchange) bool {
		select {
		case <-stall:
			close(stalled)
			<-x.request.Context().Done()
			return true
		default:
			return false
		}
	})), Settings{Revision: mcp.Rev20251125}))
	first := begin(t, c, toolCall("ann", "echo", `{}`))
	next(t, stalled)
	first.cancel()
	_ = next(t, first.done)
	do(t, c, toolCall("ann", "echo", `{}`))
}

func TestConstructorsTouchNothing(t *testing.T) {
	for _, c := range []*Client{ // with no transport, any request would panic
		NewHTTP(upstream.Options{}, Settings{}), NewSSE(upstream.Options{}, Settings{}),
		NewWebSocket(upstream.Options{}, Settings{}), NewStdio(upstream.Options{}, Settings{}, Command{}),
	} {
		equal(t, len(c.pool.alive), 0)
		equal(t, c.Close(), nil)
	}
}

func TestHeldValuesAreCappedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table held[int]
		dropped := make(chan int, maxOwnerHeld+2)
		put := func(owner string, value int) (string, bool) {
			return table.put(owner, value, time.Minute, func() { dropped <- value })
		}
		for i := range maxOwnerHeld {
			put("ann", i)
		}
		_, ok := put("ann", -1)
		equal(t, ok, false)
		name, _ := put("bob", -2)
		table.renew("bob", name, time.Hour)
		time.Sleep(2 * time.Minute)
		equal(t, len(dropped), maxOwnerHeld)
		value, _ := table.take("bob", name)
		equal(t, value, -2)
		equal(t, len(table.entries)+len(table.counts), 0)
	})
}

func TestASessionOutlivesItsCredentialAndUsesTheNewest(t *testing.T) {
	deleted := make(chan string, 1)
	c := NewHTTP(serve(t, legacy(`{}`, func(x exchange) bool {
		switch credential := x.request.Header.Get("Authorization"); {
		case x.Method == mcp.CallTool && credential == "revoked":
			x.refuse(http.StatusUnauthorized, -32001, `{}`)
		case x.Method == mcp.CallTool:
			x.result(`{"used":"` + credential + `"}`)
		case x.Method == http.MethodDelete:
			deleted <- credential
		}
		return x.Method == mcp.CallTool
	})), Settings{})
	with := func(credential string) *upstream.Request {
		request := toolCall("ann", "echo", `{}`)
		request.Credential = http.Header{"Authorization": {credential}}
		return request
	}
	equal(t, do(t, c, with("old")).Get("used").Text(), "old")
	equal(t, errors.Is(fail(t, c, with("revoked")), upstream.ErrRefused), true)
	equal(t, do(t, c, with("new")).Get("used").Text(), "new")
	equal(t, c.Close(), nil)
	equal(t, next(t, deleted), "new")
}
