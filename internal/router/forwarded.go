package router

import (
	"errors"
	"net/http"
	"strings"

	"github.com/ctxgate/ctxgate/internal/replica"
	"github.com/ctxgate/ctxgate/internal/web"
)

// ServeForwarded answers a request for the MCP door that another replica has
// passed on. That one has checked its origin; the caller is identified again.
func (rt *Router) ServeForwarded(w http.ResponseWriter, r *http.Request) {
	credential, err := rt.authenticate(r)
	if err == nil {
		defer rt.claim(&web.Forwarded, r, credential).Release()
		err = rt.mcpDoor(strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, rt.path), "/"), true)(w, r, credential)
	}
	if errors.Is(err, replica.ErrNotThere) {
		replica.Decline(w)
	} else if err != nil {
		rt.refuse(w, r, err)
	}
}
