package oauth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/db"
)

// Every row's data is sealed to its id. Times are Unix milliseconds.
var _ = db.Declare("oauth", `
CREATE TABLE oauth_flows (
	id      TEXT PRIMARY KEY,
	site    TEXT NOT NULL,
	source  TEXT NOT NULL,
	expires BIGINT NOT NULL,
	data    TEXT NOT NULL
);
CREATE INDEX oauth_flows_site ON oauth_flows (site, expires, source);
CREATE INDEX oauth_flows_expires ON oauth_flows (expires);
CREATE TABLE oauth_grants (
	id         TEXT PRIMARY KEY,
	server     TEXT NOT NULL,
	subject    TEXT NOT NULL,
	tenant     TEXT NOT NULL,
	used       BIGINT NOT NULL,
	expires    BIGINT NOT NULL,
	held_until BIGINT NOT NULL,
	data       TEXT NOT NULL
);
CREATE INDEX oauth_grants_subject ON oauth_grants (server, subject, used);
CREATE INDEX oauth_grants_tenant ON oauth_grants (tenant);
CREATE INDEX oauth_grants_expires ON oauth_grants (expires)`)

// bulkLock is for the writes that change many rows, which could otherwise deadlock.
const bulkLock = "oauth"

// sweep deletes what has expired.
func sweep(tx *db.Tx, now time.Time) error {
	_, err := tx.Exec(`DELETE FROM oauth_flows WHERE expires <= $1`, now.UnixMilli())
	if err == nil {
		_, err = tx.Exec(`DELETE FROM oauth_grants WHERE expires <= $1`, now.UnixMilli())
	}
	return err
}

// The purposes of what is sealed.
const (
	sealedClient  = "oauth client"
	sealedConsent = "oauth consent"
	sealedFlow    = "oauth flow"
	sealedPlugin  = "oauth plugin"
	sealedGrant   = "oauth grant"
	sealedCode    = "oauth code"
	sealedRefresh = "oauth refresh"
)

// seal takes one of this package's own types, which always encode.
func (s *Server) seal(purpose, owner string, value any) string {
	payload, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return s.Sealer.Seal(purpose, owner, payload)
}

func (s *Server) open(purpose, owner, token string, into any) bool {
	payload, genuine := s.Sealer.Open(purpose, owner, token)
	return genuine && json.Unmarshal(payload, into) == nil
}

// exec runs one statement on the row whose id is $1, even for a caller that has
// gone, and reports whether it changed the row.
func (s *Server) exec(ctx context.Context, query, id string, args ...any) (changed bool, err error) {
	err = s.DB.Write(context.WithoutCancel(ctx), "oauth "+id, func(tx *db.Tx) error {
		rows, err := tx.Exec(query, append([]any{id}, args...)...)
		changed = rows > 0
		return err
	})
	return changed, err
}

func newSecret() string { return rand.Text() + rand.Text() }

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

var isDigest = regexp.MustCompile(`^[\w-]{43}$`).MatchString
