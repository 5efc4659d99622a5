package contexts

import (
	"fmt"
	"math"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
)

// Tenants and subjects are bytes, because they may hold any character and are
// compared exactly. Times are Unix milliseconds. A context that is over keeps
// its row, with ended set and no body, until it is forgotten.
//
// Among replicas, revision numbers an owner's changes for the search indexes
// to follow. In SQLite it stays 0.
var _ = db.Declare("contexts", `
CREATE TABLE contexts (
	tenant  BYTEA NOT NULL,
	subject BYTEA NOT NULL,
	id      TEXT NOT NULL,
	session INTEGER NOT NULL,
	scope   TEXT NOT NULL,
	created BIGINT NOT NULL,
	expires BIGINT NOT NULL,
	shared  INTEGER NOT NULL,
	ended   INTEGER NOT NULL,
	revision BIGINT NOT NULL,
	body    TEXT NOT NULL,
	PRIMARY KEY (tenant, subject, id, session)
);
CREATE UNIQUE INDEX contexts_shared ON contexts (tenant, id) WHERE shared = 1;
CREATE INDEX contexts_listed ON contexts (tenant, subject, created, id, session) WHERE ended = 0;
CREATE INDEX contexts_due ON contexts (ended, expires);
CREATE INDEX contexts_revised ON contexts (tenant, subject, revision) WHERE revision > 0;

CREATE TABLE context_owners (
	tenant  BYTEA NOT NULL,
	subject BYTEA NOT NULL,
	live    BIGINT NOT NULL,
	PRIMARY KEY (tenant, subject)
);
`)

const (
	never     = math.MaxInt64
	selectRow = `SELECT subject, id, session, scope, created, expires, shared, ended, body FROM contexts `
	whereKey  = ` WHERE tenant = $1 AND subject = $2 AND id = $3 AND session = $4`
	// Given ended = 0, PostgreSQL without statistics would walk all of an owner's contexts_listed.
	whereLive = whereKey + ` AND ended <> 1`
)

// row is a record as stored. A nil *row is an absent one.
type row struct {
	Record
	ended bool
}

type body struct {
	Fields  map[string]jsontext.Value `json:"fields,omitempty"`
	Notes   map[string]jsontext.Value `json:"notes,omitempty"`
	Payload jsontext.Value            `json:"payload,omitzero"`
}

func (r *row) expiredAt(now time.Time) bool {
	return r.ended || now.UnixMilli() >= expiryMillis(r.Expires)
}

func (r *row) knownAt(now time.Time) bool {
	return r != nil && now.Add(-Remembered).UnixMilli() < expiryMillis(r.Expires)
}

// recordAt is what a caller sees of the row.
func (r *row) recordAt(now time.Time) (*Record, error) {
	if !r.knownAt(now) {
		return nil, nil
	}
	if r.expiredAt(now) {
		return nil, fault.New(fault.ContextExpired, "context %q ended at %s: start a new one under another id", r.Name(), r.Expires.Format(time.RFC3339))
	}
	return &r.Record, nil
}

// layers are the rows that an owner can see under one id.
type layers struct {
	durable, session *row
	shared           *row // another subject's
	size             int
	damage           error // why one of them cannot be read
}

var noLayers layers

// add takes a row that owner can see.
func (l *layers) add(owner identity.Owner, stored *storedRow) {
	r, err := stored.decode(owner)
	switch l.size += len(stored.encoded); {
	case err != nil:
		l.damage = err
	case r.Owner != owner:
		l.shared = r
	case r.Session:
		l.session = r
	default:
		l.durable = r
	}
}

// get is what Get answers, unless reading the layers has failed.
func (l *layers) get(key Key, now time.Time, failed error) (*Record, error) {
	if failed != nil {
		return nil, failed
	} else if l.damage != nil {
		return nil, l.damage
	}
	if own := l.own(key); own.knownAt(now) || key.Session {
		return own.recordAt(now)
	}
	return l.shared.recordAt(now)
}

// own is the owner's row in the key's layer.
func (l *layers) own(key Key) *row {
	if key.Session {
		return l.session
	}
	return l.durable
}

// storedRow is selectRow's columns as they are scanned.
type storedRow struct {
	row
	created, expires int64
	encoded          []byte
}

func (s *storedRow) targets() []any {
	return []any{&s.Owner.Subject, &s.ID, &s.Session, (*string)(&s.Scope), &s.created, &s.expires, &s.Shared, &s.ended, &s.encoded}
}

// decode is for a row of the tenant that member belongs to.
func (s *storedRow) decode(member identity.Owner) (*row, error) {
	r := s.row
	r.Owner.Realm, r.Owner.Tenant = member.Realm, member.Tenant
	if err := r.fill(s.created, s.expires, s.encoded); err != nil {
		return nil, fmt.Errorf("read a context: %w", err)
	}
	return &r, nil
}

// scanner reads selectRow's rows from the tenant that member belongs to.
func scanner(member identity.Owner) func(db.Row) (*row, error) {
	return func(from db.Row) (*row, error) {
		var stored storedRow
		if err := from.Scan(stored.targets()...); err != nil {
			return nil, fmt.Errorf("read a context: %w", err)
		}
		return stored.decode(member)
	}
}

func (r *Record) setTimes(created, expires int64) {
	r.Created, r.Expires = time.UnixMilli(created).UTC(), time.Time{}
	if expires != never {
		r.Expires = time.UnixMilli(expires).UTC()
	}
}

func (r *row) fill(created, expires int64, encoded []byte) error {
	r.setTimes(created, expires)
	if r.ended {
		return nil
	}
	var values body
	err := json.Unmarshal(encoded, &values)
	r.Fields, r.Notes, r.Payload = values.Fields, values.Notes, values.Payload
	return err
}

func encodeBody(record *Record) ([]byte, error) {
	values := body{Fields: record.Fields, Notes: record.Notes}
	if len(record.Payload) > 0 {
		values.Payload = record.Payload
	}
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "a context's values must be valid JSON, in UTF-8 and without duplicate keys").Because(err)
	}
	if len(encoded) > MaxSize {
		return nil, fault.New(fault.TooLarge, "the context would hold %d bytes, over the limit of %d: store less in it", len(encoded), MaxSize)
	}
	return encoded, nil
}

func expiryMillis(expires time.Time) int64 {
	if expires.IsZero() {
		return never
	}
	return expires.UnixMilli()
}

// ownerArgs fills $1 and $2, then those after.
func ownerArgs(owner identity.Owner, more ...any) []any {
	return append([]any{[]byte(owner.TenantKey()), []byte(owner.Subject)}, more...)
}

// storable reports whether a row can have the key.
func (k Key) storable() bool { return k.ID != "" && db.IsText(k.ID) }

// args fills whereKey, then the placeholders after it.
func (k Key) args(more ...any) []any {
	return append(ownerArgs(k.Owner, k.ID, bit(k.Session)), more...)
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
