// Package apikeys makes, keeps and checks API keys. A key is shown once; the
// database holds its SHA-256, which is enough for 130 random bits.
package apikeys

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
)

const idLength = 12

var _ = db.Declare("apikeys", `CREATE TABLE api_keys (id TEXT PRIMARY KEY, hash BYTEA NOT NULL UNIQUE, created BIGINT NOT NULL, record TEXT NOT NULL)`)

// ErrUnknown says that there is no such key.
var ErrUnknown = errors.New("there is no key with that id; `ctxgate keys list` shows them")

// Store is the keys of one database.
type Store struct{ db *db.DB }

// New returns the keys in a database. A store has nothing to close.
func New(database *db.DB) *Store { return &Store{database} }

// Create gives a key its id and stores it. The secret cannot be had again.
func (s *Store) Create(ctx context.Context, key *Key) (secret string, err error) {
	key.ID, key.Created = strings.ToLower(rand.Text()[:idLength]), time.Now().UTC()
	if err := key.validate(); err != nil {
		return "", err
	}
	record, err := json.Marshal(key)
	if err != nil {
		return "", fmt.Errorf("a key holds only UTF-8 text: %w", err)
	}
	secret = identity.KeyPrefix + key.ID + "_" + rand.Text()
	hash := sha256.Sum256([]byte(secret))
	return secret, s.db.Write(ctx, "apikeys", func(tx *db.Tx) error {
		_, err := tx.Exec(`INSERT INTO api_keys VALUES ($1, $2, $3, $4)`, key.ID, hash[:], key.Created.UnixNano(), string(record))
		return err
	})
}

// List returns every key, revoked ones too, oldest first.
func (s *Store) List(ctx context.Context) ([]*Key, error) {
	return db.Collect(s.db.Read(ctx), scan, `SELECT record FROM api_keys ORDER BY created, id`)
}

// Get finds a key by its id, or by the whole key, which holds the id.
func (s *Store) Get(ctx context.Context, id string) (*Key, error) { return get(s.db.Read(ctx), id) }

func get(from db.Reader, id string) (*Key, error) {
	id, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(id)), identity.KeyPrefix), "_")
	return scan(from.QueryRow(`SELECT record FROM api_keys WHERE id = $1`, id))
}

// Revoke ends a key, named as for Get, for good.
func (s *Store) Revoke(ctx context.Context, id string) (key *Key, err error) {
	err = s.db.Write(ctx, "apikeys", func(tx *db.Tx) error {
		if key, err = get(tx.Reader, id); err != nil || !key.Revoked.IsZero() {
			return err
		}
		key.Revoked = time.Now().UTC()
		record, err := json.Marshal(key)
		if err == nil {
			_, err = tx.Exec(`UPDATE api_keys SET record = $1 WHERE id = $2`, string(record), key.ID)
		}
		return err
	})
	return key, err
}

func (s *Store) byHash(ctx context.Context, hash [sha256.Size]byte) (*Key, error) {
	return scan(s.db.Read(ctx).QueryRow(`SELECT record FROM api_keys WHERE hash = $1`, hash[:]))
}

func scan(row db.Row) (*Key, error) {
	var record []byte
	if err := row.Scan(&record); errors.Is(err, sql.ErrNoRows) {
		return nil, ErrUnknown
	} else if err != nil {
		return nil, err
	}
	key := new(Key)
	return key, json.Unmarshal(record, key)
}
