// Command ctxgate is Caddy with the ctxgate module and its commands.
package main

import (
	"fmt"
	"os"
	"slices"
	_ "time/tzdata" // time_zone must work in an image that has no zone files

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	"github.com/ctxgate/ctxgate/internal/cli"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/headroom"
)

// selfReplacing are Caddy's commands that overwrite the program with a download from Caddy's site.
var selfReplacing = []string{"upgrade", "add-package", "remove-package"}

func main() {
	headroom.Release()
	if len(os.Args) > 1 && slices.Contains(selfReplacing, os.Args[1]) {
		fmt.Fprintf(os.Stderr, "Error: `%s` would replace ctxgate with a build of Caddy. Install a newer ctxgate as you installed this one, or add modules with xcaddy.\n", os.Args[1])
		os.Exit(1)
	}
	caddy.CustomBinaryName = "ctxgate"
	caddy.CustomVersion = "ctxgate " + gateway.Version + ", Caddy" // Caddy's own version follows
	caddy.CustomLongDescription = "ctxgate is a gateway between AI agents and their MCP tools, built on Caddy."
	cli.Register()
	caddycmd.RegisterCommand(health)
	caddycmd.Main()
}
