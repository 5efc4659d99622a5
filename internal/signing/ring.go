package signing

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/seal"
)

const (
	// freshness is how long another process's rotation can go unnoticed.
	freshness   = 500 * time.Millisecond
	sealPurpose = "signing key"
)

var errUnsealed = fault.New(fault.Unavailable, "a signing key does not open with the sealing key: run `ctxgate keys rotate-signing`")

// ring is one version of the keys, oldest first. It never changes.
type ring struct{ keys []*key }

type key struct {
	number       int64
	id           string
	public       *ecdsa.PublicKey
	published    jwk.Key
	private      *ecdsa.PrivateKey // nil once it is erased
	starts, ends time.Time         // when it signs; ends is zero until it has a successor
}

// retiredFor reports whether the key stopped signing, in every process, longer ago than that.
func (k *key) retiredFor(span time.Duration) bool {
	return !k.ends.IsZero() && time.Since(k.ends) > span+freshness
}

func (r *ring) latest() *key {
	if len(r.keys) == 0 {
		return new(key)
	}
	return r.keys[len(r.keys)-1]
}

func (r *ring) find(id string) *key {
	if at := slices.IndexFunc(r.keys, func(k *key) bool { return k.id == id }); at >= 0 {
		return r.keys[at]
	}
	return nil
}

// signer is the oldest key that has its private half and has not ended, so
// there is one even if this clock is behind that of the process that rotated.
func (r *ring) signer(now time.Time) *key {
	return r.keys[slices.IndexFunc(r.keys, func(k *key) bool { return k.private != nil && (k.ends.IsZero() || now.Before(k.ends)) })]
}

// load returns the keys in memory if they are fresh and will do, and else the database's.
func (k *Keys) load(ctx context.Context, willDo func(*ring) bool) (*ring, error) {
	arrived := time.Now()
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	if k.loaded.After(arrived) || now.Sub(k.loaded) < freshness && willDo(k.ring) {
		return k.ring, nil
	}
	var latest string // by its id, since a restore can bring a number back
	err := k.db.Read(ctx).QueryRow(`SELECT COALESCE((SELECT id FROM signing_keys ORDER BY number DESC LIMIT 1), '')`).Scan(&latest)
	keys := k.ring
	if err == nil && latest != keys.latest().id {
		keys, err = k.read(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("load the signing keys: %w", err)
	}
	k.ring, k.loaded = keys, now
	return keys, nil
}

func (k *Keys) read(ctx context.Context) (*ring, error) {
	sealKey, err := k.db.Read(ctx).SealKey()
	if err != nil {
		return nil, err
	}
	sealer := seal.New(sealKey)
	keys, err := db.Collect(k.db.Read(ctx), func(row db.Row) (*key, error) { return scan(row, sealer) },
		`SELECT number, id, public, private, starts FROM signing_keys ORDER BY number`)
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		if i > 0 {
			keys[i-1].ends = key.starts
		}
		if key.published, err = publish(key.public); err != nil {
			return nil, err
		}
	}
	return &ring{keys}, nil
}

func scan(row db.Row, sealer *seal.Sealer) (_ *key, err error) {
	var (
		read   key
		public []byte
		sealed string
		starts int64
	)
	if err := row.Scan(&read.number, &read.id, &public, &sealed, &starts); err != nil {
		return nil, err
	}
	read.starts = time.UnixMilli(starts)
	if read.public, err = ecdsa.ParseUncompressedPublicKey(elliptic.P256(), public); err != nil || sealed == "" {
		return &read, err
	}
	private, genuine := sealer.Open(sealPurpose, read.id, sealed)
	if !genuine {
		return nil, errUnsealed
	}
	read.private, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), private)
	return &read, err
}

// publish gives a public key its JWK form, whose id is its thumbprint (RFC 7638).
func publish(public *ecdsa.PublicKey) (jwk.Key, error) {
	key, err := jwk.Import(public)
	if err != nil {
		return nil, err
	}
	return key, errors.Join(jwk.AssignKeyID(key), key.Set(jwk.AlgorithmKey, jwa.ES256()), key.Set(jwk.KeyUsageKey, jwk.ForSignature))
}
