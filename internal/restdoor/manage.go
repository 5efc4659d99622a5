package restdoor

import (
	"cmp"
	"strconv"

	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/web"
)

// shared reads the parameter of that name, or returns nil.
func (x *exchange) shared() (*bool, error) {
	values, given := x.URL.Query()["shared"]
	if !given {
		return nil, nil
	}
	shared, err := strconv.ParseBool(values[0])
	if err != nil || len(values) > 1 {
		return nil, invalid("shared is true or false")
	}
	return &shared, nil
}

func (x *exchange) register() (any, error) {
	shared, err := x.shared()
	if err != nil {
		return nil, err
	}
	body, err := x.body()
	if err != nil {
		return nil, err
	}
	return done, x.gateway.Register(x.Context(), &x.call, body.Bytes(), shared)
}

func (x *exchange) unregister() (any, error) {
	shared, err := x.shared()
	if err != nil {
		return nil, err
	}
	return done, x.gateway.Unregister(x.Context(), &x.call, x.PathValue("id"), shared)
}

func (x *exchange) collection() (gateway.Collection, error) {
	shared, err := x.shared()
	return gateway.Collection{Name: x.PathValue("name"), Shared: shared != nil && *shared}, err
}

var uploadTypes = []string{web.JSON, "application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines", "application/json-lines"}

func (x *exchange) putDocuments() (any, error) {
	collection, err := x.collection()
	if err != nil {
		return nil, err
	}
	stored, err := x.gateway.PutDocuments(x.Context(), &x.call, collection, func() ([]byte, error) {
		return web.ReadUpload(x.Request, x.gateway.Config.MaxUpload, uploadTypes...)
	})
	return status{done.Status, stored}, err
}

func (x *exchange) deleteDocument() (any, error) {
	collection, err := x.collection()
	if err != nil {
		return nil, err
	}
	return done, x.gateway.DeleteDocument(x.Context(), &x.call, collection, x.PathValue("id"))
}

func (x *exchange) createContext() (any, error) {
	body, err := x.body()
	if err != nil {
		return nil, err
	}
	return x.gateway.CreateContext(x.Context(), &x.call, body)
}

func (x *exchange) listContexts() (any, error) {
	query := x.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	if err != nil || limit < 1 {
		return nil, invalid("limit is a positive whole number")
	}
	return x.gateway.ListContexts(x.Context(), &x.call, query.Get("query"), query.Get("cursor"), limit)
}

func (x *exchange) readContext() (any, error) {
	return x.gateway.ReadContext(x.Context(), &x.call, x.PathValue("id"), x.URL.Query().Get("cursor"))
}

func (x *exchange) endContext() (any, error) {
	return done, x.gateway.EndContext(x.Context(), &x.call, x.PathValue("id"))
}
