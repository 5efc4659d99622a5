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

// keySet is a JSON Web Key Set, newest key first.
type keySet struct {
	Keys []jwk.Key `json:"keys"`
	// Retired holds the keys whose context tokens have all expired, for old receipts.
	// Libraries ignore the member (RFC 7517, 5), so none takes a leaked key after a rotation.
	Retired []jwk.Key `json:"retired_keys,omitempty"`
}

// ServeHTTP serves the key set, to pages of any origin.
func (k *Keys) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	document, err := k.document(r.Context())
	if err != nil {
		http.Error(w, "the keys cannot be loaded", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Cache-Control", "no-cache") // a key made on demand signs at once
	web.WriteJSON(w, http.StatusOK, document)
}

func (k *Keys) document(ctx context.Context) ([]byte, error) {
	keys, err := k.ready(ctx, time.Now(), never) // another process may be signing with a new key
	if err != nil {
		return nil, err
	}
	var set keySet
	for _, key := range slices.Backward(keys.keys) {
		if key.retiredFor(tokenGrace) {
			set.Retired = append(set.Retired, key.published)
		} else {
			set.Keys = append(set.Keys, key.published)
		}
	}
	return json.Marshal(set)
}
