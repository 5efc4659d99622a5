// Package seal turns state into tokens that a caller can hold but cannot
// read, alter or lend: session ids, task ids, cursors and request state.
package seal

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"
)

// Key is the secret that all replicas share.
type Key [chacha20poly1305.KeySize]byte

// Sealer seals and opens tokens. It is safe for concurrent use.
type Sealer struct{ keys atomic.Pointer[keys] }

type keys struct {
	root       Key
	aead       cipher.AEAD
	pseudonyms []byte
}

var encoding = base64.RawURLEncoding.Strict()

// New makes a sealer.
func New(key Key) *Sealer {
	s := new(Sealer)
	s.Rekey(key)
	return s
}

// Rekey replaces the key, as a restore may. Earlier tokens no longer open.
func (s *Sealer) Rekey(key Key) {
	aead, _ := chacha20poly1305.NewX(key[:]) // fails only on another key size
	s.keys.Store(&keys{key, aead, derive(key, "pseudonym")})
}

// Derive gives a secret of 32 bytes for a purpose. It changes with the key.
func (s *Sealer) Derive(purpose string) []byte { return derive(s.keys.Load().root, purpose) }

func derive(key Key, purpose string) []byte {
	secret, _ := hkdf.Expand(sha256.New, key[:], purpose, sha256.Size) // fails only on another length
	return secret
}

// Pseudonym stands for a name: always the same, and of no use for guessing the
// name to anyone who lacks the key.
func (s *Sealer) Pseudonym(name string) string {
	mac := hmac.New(sha256.New, s.keys.Load().pseudonyms)
	mac.Write([]byte(name))
	return hex.EncodeToString(mac.Sum(nil)[:12])
}

// Seal makes a token, of URL-safe ASCII, that opens only for the same purpose
// and owner. Purpose is a constant without a NUL byte.
func (s *Sealer) Seal(purpose, owner string, payload []byte) string {
	aead := s.keys.Load().aead
	nonce := make([]byte, aead.NonceSize(), aead.NonceSize()+len(payload)+aead.Overhead())
	rand.Read(nonce)
	return encoding.EncodeToString(aead.Seal(nonce, nonce, payload, binding(purpose, owner)))
}

// Open returns a token's payload, and whether the token is genuine.
func (s *Sealer) Open(purpose, owner, token string) ([]byte, bool) {
	aead := s.keys.Load().aead
	sealed, err := encoding.DecodeString(token)
	if err != nil || len(sealed) < aead.NonceSize() || encoding.EncodedLen(len(sealed)) != len(token) { // decoding skips line breaks
		return nil, false
	}
	nonce, text := sealed[:aead.NonceSize()], sealed[aead.NonceSize():]
	payload, err := aead.Open(text[:0], nonce, text, binding(purpose, owner))
	return payload, err == nil
}

func binding(purpose, owner string) []byte { return []byte(purpose + "\x00" + owner) }
