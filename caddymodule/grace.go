package caddymodule

import (
	"cmp"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// defaultGrace leaves time to flush within the 30 seconds that Kubernetes allows.
const defaultGrace = 25 * time.Second

// boundExit gives an exiting server a grace period if it has none, since Caddy
// would wait for ever. It returns when the calls must have ended.
func boundExit(ctx caddy.Context) time.Time {
	found, _ := ctx.AppIfConfigured("http") // without it there are no calls
	servers, ok := found.(*caddyhttp.App)
	if !ok {
		return time.Now()
	}
	servers.GracePeriod = cmp.Or(servers.GracePeriod, caddy.Duration(defaultGrace))
	return time.Now().Add(time.Duration(servers.ShutdownDelay + servers.GracePeriod))
}
