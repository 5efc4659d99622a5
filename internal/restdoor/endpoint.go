package restdoor

import (
	"net/http"

	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/web"
)

// Endpoint is one operation of a JSON API.
type Endpoint struct {
	Method string
	// Path is below the gateway's, as an http.ServeMux pattern.
	Path  string
	Serve Handler
}

// Handler answers an authenticated request, or returns an error having written nothing.
type Handler func(*gateway.Gateway, http.ResponseWriter, *http.Request, *identity.Credential) error

// Answer sends the outcome of an operation that has succeeded.
func Answer(w http.ResponseWriter, value any) {
	node, built := value.(*rawjson.Node)
	if !built {
		node = rawjson.From(value)
	}
	w.Header()["Cache-Control"] = []string{"no-store"}
	web.WriteNode(w, http.StatusOK, node)
}
