// Command ctxgate is Caddy with the ctxgate module and its commands.
package main

import (
	"os"
	_ "time/tzdata" // time_zone must work in an image that has no zone files

	_ "github.com/caddyserver/caddy/v2/modules/standard"

	"github.com/ctxgate/ctxgate/internal/cli"
	"github.com/ctxgate/ctxgate/internal/headroom"
)

func main() {
	headroom.Release()
	os.Exit(cli.Run())
}
