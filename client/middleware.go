package client

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type claimsKey struct{}

// ClaimsFrom returns the claims of the request that is being served. It is nil
// outside a [Verifier]'s middleware, and once the handler has returned.
func ClaimsFrom(ctx context.Context) *Claims {
	if held, found := ctx.Value(claimsKey{}).(*atomic.Pointer[Claims]); found {
		return held.Load()
	}
	return nil
}

// lend puts claims in a context for the time of one request. An MCP session
// keeps the context of its first request, and would show that one's to all.
func lend(ctx context.Context, claims *Claims) (_ context.Context, takeBack func()) {
	held := new(atomic.Pointer[Claims])
	held.Store(claims)
	return context.WithValue(ctx, claimsKey{}, held), func() { held.Store(nil) }
}

var errUnchecked = errors.New("the context token cannot be checked now; the service's log has the cause")

// admit is Verify with an error that is fit for the caller.
func (v *Verifier) admit(ctx context.Context, header http.Header) (*Claims, error) {
	claims, err := v.Verify(ctx, header)
	if err != nil && !errors.Is(err, ErrInvalidToken) {
		slog.WarnContext(ctx, "ctxgate: a context token cannot be checked", "error", err)
		return nil, errUnchecked
	}
	return claims, err
}

// Middleware guards a plain HTTP service. It answers 401 to a request without a
// valid token, and 503 if the keys cannot be loaded.
func (v *Verifier) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims, err := v.admit(r.Context(), r.Header)
		if errors.Is(err, ErrInvalidToken) {
			w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		ctx, takeBack := lend(r.Context(), claims)
		defer takeBack()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// isUpkeep reports whether the gateway also sends such a message for itself, with no token.
func isUpkeep(method string, params mcp.Params) bool {
	switch method {
	case "initialize", "server/discover", "ping", "logging/setLevel", "resources/unsubscribe",
		"tools/list", "prompts/list", "resources/list", "resources/templates/list":
		return true
	case "subscriptions/listen":
		listen, _ := params.(*mcp.SubscriptionsListenParams)
		return listen != nil && listen.Notifications != nil && len(listen.Notifications.ResourceSubscriptions) == 0
	}
	return strings.HasPrefix(method, "notifications/")
}

// MCPMiddleware guards a server of the official SDK on Streamable HTTP: pass it
// to [mcp.Server.AddReceivingMiddleware]. The handshake, notifications, lists and
// news of their changes need no token and have no claims. Calls, prompts,
// resources and all else need a valid one.
func (v *Verifier) MCPMiddleware(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (_ mcp.Result, err error) {
		var claims *Claims
		if !isUpkeep(method, request.GetParams()) {
			var header http.Header
			if extra := request.GetExtra(); extra != nil {
				header = extra.Header
			}
			if claims, err = v.admit(ctx, header); err != nil {
				return nil, err
			}
		}
		ctx, takeBack := lend(ctx, claims)
		defer takeBack()
		return next(ctx, method, request)
	}
}
