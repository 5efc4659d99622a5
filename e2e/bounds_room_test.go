//go:build linux

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/config"
)

func TestOneTenantsSubjectsCannotTakeAllTheRoomForBodies(t *testing.T) {
	t.Parallel()
	g, _, _ := boundsGateway(t)
	for i, subject := range []string{"ann", "bob", "cy", "dee", "eve", "fay"} {
		conn := boundsBegin(t, g, g.As("acme", subject, "write:documents"), "POST "+boundsUpload, boundsLength(config.DefaultMaxUpload)+"Expect: 100-continue\r\n")
		if i < 2 { // they have room once the body is asked for
			conn.want(http.StatusContinue)
		}
	}
	for range 5 {
		g.As("globex", "ann").Post("/mcp/tools/notes", strings.Repeat(" ", 1<<20)+`{"query":"x"}`).Want(http.StatusOK, "")
	}
}
