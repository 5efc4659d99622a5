package replica

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ctxgate/ctxgate/internal/identity"
)

const headerFacts = "Ctxgate-Facts"

// facts are what the handlers before the gateway have set for a request. They
// do not run on the private listener, so the sender passes them on.
type facts struct {
	values   url.Values
	received bool
}

type factsKey struct{}

func (f *facts) attach(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), factsKey{}, f))
}

// Placeholders wraps the server's own, so that they hold for forwarded requests too.
func Placeholders(own identity.Placeholders) identity.Placeholders {
	return func(r *http.Request, name string) string {
		f, _ := r.Context().Value(factsKey{}).(*facts)
		if f == nil {
			return own(r, name)
		} else if !f.received {
			f.values.Set(name, own(r, name))
		}
		return f.values.Get(name)
	}
}
