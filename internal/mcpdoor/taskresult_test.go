package mcpdoor

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

func TestARefusedPollNeverAsksForTheCallAgain(t *testing.T) {
	for name, test := range map[string]struct {
		refusal fault.Error
		isError string
	}{
		"a rate":    {fault.Error{Code: fault.RateLimited, RetryAfter: time.Millisecond}, "false"},
		"an outage": {fault.Error{Code: fault.Unavailable, Outage: true, RetryAfter: time.Millisecond}, "false"},
		"a quota":   {fault.Error{Code: fault.RateLimited, RetryAfter: time.Hour}, "true"},
	} {
		t.Run(name, func(t *testing.T) {
			var polls atomic.Int64
			p := newSite(t, Limits{}, func(_ context.Context, call *gateway.Call, _ upstream.Sink) (*rawjson.Node, error) {
				if call.Method == mcp.CallTool {
					return node(`{"resultType":"task","taskId":"t","status":"working"}`), nil
				} else if polls.Add(1) <= 2 {
					return nil, &test.refusal
				}
				return node(`{"taskId":"t","status":"completed","result":{"content":[],"isError":false}}`), nil
			}).peer().session(mcp.Rev20251125, `{}`)
			want(t, p.post(rpc(1, mcp.CallTool, `{}`)).wantStatus(http.StatusOK).next().At("result", "isError"), test.isError)
		})
	}
}
