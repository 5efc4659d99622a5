// Package signing holds the installation's ES256 keys, which sign access
// tokens, context tokens and receipts. Each kind has its own typ header, so
// that none can stand in for another.
//
// Keys live in the database, the private half sealed. A retired key stays
// published, apart from the others: a receipt must stay verifiable for years.
package signing

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jws"

	"github.com/ctxgate/ctxgate/internal/db"
)

// ErrInvalid says that a token was not signed here, or not as that type. Any
// other error from VerifyRecent means that it could not be checked.
var ErrInvalid = errors.New("the token is not signed by this gateway")

// Keys signs and verifies. It is safe for concurrent use, also with other
// processes on the same database, and has nothing to close.
type Keys struct {
	db *db.DB

	mu     sync.Mutex // covers ring and loaded
	ring   *ring
	loaded time.Time
}

// New returns the keys in a database. The first is made when it is needed.
func New(database *db.DB) *Keys { return &Keys{db: database, ring: new(ring)} }

// Sign returns claims, in their JSON form, as a compact JWS of that type. It
// adds no claim of its own. It must not be called within a database write.
func (k *Keys) Sign(ctx context.Context, typ string, claims any) (string, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", fmt.Errorf("sign %s: %w", typ, err)
	}
	now := time.Now()
	keys, err := k.ready(ctx, now, always)
	if err != nil {
		return "", err
	}
	signer, header := keys.signer(now), jws.NewHeaders()
	if err := errors.Join(header.Set(jws.TypeKey, typ), header.Set(jws.KeyIDKey, signer.id)); err != nil {
		return "", err
	}
	token, err := jws.Sign(payload, jws.WithKey(jwa.ES256(), signer.private, jws.WithProtectedHeaders(header)))
	return string(token), err
}

// VerifyRecent returns the claims of a token of that type, which lives at most
// for lifetime. It checks none of them, not even exp. It refuses a key that
// stopped signing longer ago, so that rotation ends the use of one that has leaked.
func (k *Keys) VerifyRecent(ctx context.Context, typ, token string, lifetime time.Duration) (jsontext.Value, error) {
	message, err := jws.Parse([]byte(token), jws.WithCompact())
	if err != nil {
		return nil, ErrInvalid // the parser's error may quote the token
	}
	header := message.Signatures()[0].ProtectedHeaders()
	if actual, _ := header.Type(); actual != typ {
		return nil, ErrInvalid
	}
	id, _ := header.KeyID()
	keys, err := k.load(ctx, func(known *ring) bool { return known.find(id) != nil })
	if err != nil {
		return nil, err
	}
	key := keys.find(id)
	if key == nil || key.retiredFor(lifetime) {
		return nil, ErrInvalid
	}
	claims, err := jws.Verify([]byte(token), jws.WithCompact(), jws.WithKey(jwa.ES256(), key.public), jws.WithCritValidation(true))
	if err != nil {
		return nil, ErrInvalid
	}
	return claims, nil
}
