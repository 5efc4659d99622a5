package apikeys

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
)

const (
	// Freshness is how long a revocation can go unnoticed.
	Freshness = 500 * time.Millisecond
	maxCached = 100_000
)

// Authenticator checks the keys that requests carry. It has nothing to close.
type Authenticator struct {
	store   *Store
	gateway Gateway
	cache   *otter.Cache[[sha256.Size]byte, checked]
}

var _ identity.Authenticator = (*Authenticator)(nil)

type checked struct {
	credential *identity.Credential
	at         time.Time
}

// Authenticator accepts the store's keys at a gateway.
func (s *Store) Authenticator(gateway Gateway) *Authenticator {
	return &Authenticator{s, gateway, otter.Must(&otter.Options[[sha256.Size]byte, checked]{MaximumSize: maxCached})}
}

// Authenticate reads the key from Authorization or X-API-Key.
func (a *Authenticator) Authenticate(r *http.Request) (*identity.Credential, error) {
	sent := r.Header[identity.HeaderAPIKey]
	if token, ok := identity.BearerToken(r); ok {
		sent = append([]string{token}, sent...)
	}
	if len(sent) == 0 || slices.ContainsFunc(sent, func(other string) bool { return other != sent[0] }) {
		return nil, refusal("send one credential: Authorization and X-API-Key must not differ")
	}
	hash, now := sha256.Sum256([]byte(sent[0])), time.Now()
	known, ok := a.cache.GetIfPresent(hash)
	if !ok || now.Sub(known.at) >= Freshness {
		credential, err := a.lookUp(r.Context(), hash)
		if err != nil {
			return nil, err
		}
		known = checked{credential, now}
		a.cache.Set(hash, known)
	}
	if expires := known.credential.Expires; !expires.IsZero() && !now.Before(expires) {
		return nil, refusal("the API key has expired: ask the operator for a new one")
	}
	return known.credential, nil
}

func (a *Authenticator) lookUp(ctx context.Context, hash [sha256.Size]byte) (*identity.Credential, error) {
	key, err := a.store.byHash(ctx, hash)
	switch {
	case errors.Is(err, ErrUnknown):
		return nil, refusal("the API key is not known: check that it was copied whole")
	case err != nil:
		return nil, fault.NewOutage("the API key cannot be checked").Because(err)
	case !key.Revoked.IsZero():
		return nil, refusal("the API key has been revoked: ask the operator for a new one")
	case !a.gateway.fits(key):
		return nil, refusal("the API key is for a realm or tenant that this gateway does not have: ask the operator for a new one")
	}
	return a.gateway.credential(key), nil
}

func refusal(message string) error { return fault.New(fault.Unauthenticated, "%s", message) }
