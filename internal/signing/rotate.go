package signing

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/seal"
)

const (
	// maxAge is how long a key signs before it gets a successor.
	maxAge = 90 * 24 * time.Hour
	// notice is how long the successor is published before it signs, for the
	// sake of verifiers that cache the key set.
	notice = 24 * time.Hour
)

var _ = db.Declare("signing", `CREATE TABLE signing_keys (
	number BIGINT PRIMARY KEY, id TEXT NOT NULL, public BYTEA NOT NULL, private TEXT NOT NULL, starts BIGINT NOT NULL)`)

// Rotate signs with a new key from now on, erases the private half of all
// others, and returns the new key's id.
func (k *Keys) Rotate(ctx context.Context) (id string, err error) {
	now := time.Now()
	err = k.db.Write(ctx, "signing", func(tx *db.Tx) error {
		var latest int64
		if err := tx.QueryRow(`SELECT COALESCE(MAX(number), 0) FROM signing_keys`).Scan(&latest); err != nil {
			return err
		}
		// A key that was waiting for its turn ends now too.
		_, err := tx.Exec(`UPDATE signing_keys SET private = '', starts = CASE WHEN starts > $1 THEN $1 ELSE starts END`, now.UnixMilli())
		if err == nil {
			id, err = insert(tx, latest+1, now)
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("rotate the signing key: %w", err)
	}
	k.db.AwaitReplicas(freshness)
	_, err = k.load(ctx, never)
	return id, err
}

func never(*ring) bool  { return false }
func always(*ring) bool { return true }

// ready returns keys that can sign, after making the first or the next if it is due.
func (k *Keys) ready(ctx context.Context, now time.Time, willDo func(*ring) bool) (*ring, error) {
	keys, err := k.load(ctx, willDo)
	if err != nil {
		return nil, err
	}
	starts := now
	if len(keys.keys) > 0 {
		if now.Sub(keys.keys[len(keys.keys)-1].starts) < maxAge {
			return keys, nil
		}
		starts = now.Add(notice)
	}
	err = k.db.Write(ctx, "signing", func(tx *db.Tx) error {
		_, err := tx.Exec(`UPDATE signing_keys SET private = '' WHERE number < $1`, keys.latest().number)
		if err == nil {
			_, err = insert(tx, keys.latest().number+1, starts)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("make a signing key: %w", err)
	}
	return k.load(ctx, never)
}

// insert makes a key. Of several callers that want the same number, the first wins.
func insert(tx *db.Tx, number int64, starts time.Time) (id string, err error) {
	pair, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	private, privateErr := pair.Bytes()
	public, publicErr := pair.PublicKey.Bytes()
	published, err := publish(&pair.PublicKey)
	sealKey, sealErr := tx.SealKey()
	if err := errors.Join(privateErr, publicErr, sealErr, err); err != nil {
		return "", err
	}
	id, _ = published.KeyID()
	_, err = tx.Exec(`INSERT INTO signing_keys VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		number, id, public, seal.New(sealKey).Seal(sealPurpose, id, private), starts.UnixMilli())
	return id, err
}
