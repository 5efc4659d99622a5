package signing

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/lestrrat-go/jwx/v3/jwk"

	"github.com/ctxgate/ctxgate/internal/web"
)

// Path is where the public keys are served, below the gateway's path.
const Path = "/jwks.json"

// tokenGrace is a context token's life, and 30 seconds for clocks that differ.
const tokenGrace = 90 * time.Second

// ServeHTTP serves the key set, to pages of any origin. With the query "current" it
// leaves out the keys whose context tokens have all expired, so that any library
// that verifies those stops taking a leaked key after a rotation.
func (k *Keys) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	document, err := k.keySet(r.Context(), r.URL.Query().Has("current"))
	if err != nil {
		http.Error(w, "the keys cannot be loaded", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Cache-Control", "no-cache") // a key made on demand signs at once
	web.WriteJSON(w, http.StatusOK, document)
}

// keySet returns a JSON Web Key Set, newest key first.
func (k *Keys) keySet(ctx context.Context, onlyCurrent bool) ([]byte, error) {
	keys, err := k.ready(ctx, time.Now(), never) // another process may be signing with a new key
	if err != nil {
		return nil, err
	}
	var published []jwk.Key
	for _, key := range slices.Backward(keys.keys) {
		if !onlyCurrent || !key.retiredFor(tokenGrace) {
			published = append(published, key.published)
		}
	}
	return json.Marshal(map[string][]jwk.Key{"keys": published})
}
