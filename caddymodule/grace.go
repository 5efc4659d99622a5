package caddymodule

import (
	"cmp"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// defaultGrace leaves time to flush within the 30 seconds that Kubernetes allows.
const defaultGrace = 25 * time.Second

// planStop adjusts how Caddy is about to stop its servers, and returns when an
// exit must have ended their calls.
func planStop(ctx caddy.Context) (deadline time.Time) {
	found, _ := ctx.AppIfConfigured("http") // without it there are no calls
	servers, ok := found.(*caddyhttp.App)
	switch {
	case !ok:
	case caddy.Exiting(): // without a grace period it would wait for ever
		servers.GracePeriod = cmp.Or(servers.GracePeriod, caddy.Duration(defaultGrace))
		deadline = time.Now().Add(time.Duration(servers.ShutdownDelay + servers.GracePeriod))
	default: // it would take the listeners that a handover has closed for ones that go away
		servers.ShutdownDelay = 0
	}
	return deadline
}
