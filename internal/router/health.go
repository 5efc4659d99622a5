package router

import (
	"net/http"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/web"
)

// The paths of the probes, below the gateway's own.
const (
	HealthPath = "/healthz"
	ReadyPath  = "/readyz"
)

// probe answers with the outcome of a cheap check. It asks for no login and
// counts against no limit, since a refusal would pass for an outage.
func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if err := check(); err != nil {
			web.WriteNode(w, http.StatusServiceUnavailable, rawjson.From(fault.From(err)))
		} else {
			web.WriteJSON(w, http.StatusOK, []byte(`{"status":"ok"}`+"\n"))
		}
	}
}
