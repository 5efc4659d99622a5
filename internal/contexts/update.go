package contexts

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
)

// errUnswept means that rows which are due to be swept stand in a write's way.
var errUnswept = errors.New("expired contexts have yet to be swept")

// errGone means that a sweep or an erasure took a row while a write had read it.
var errGone = errors.New("the context was deleted meanwhile")

// ownerLock orders an owner's writes. Sweeps do not take it, so a write names
// the state that it expects of a row.
func ownerLock(owner identity.Owner) string { return "contexts " + owner.Key() }

// Update replaces a record with what change makes of it, atomically and
// durably, and returns the result. change gets what Get would return, and is
// not called for a context that is over. It must be brief, must not use the
// store, and may be called again. If it returns its argument, or nil, nothing
// is written; its error is returned as it is.
//
// The store sets the new record's Key and Created, and never moves Expires
// later. So another subject's shared record is never altered: a changed copy
// becomes the caller's own, and is a conflict if it is still Shared.
func (s *Store) Update(ctx context.Context, key Key, now time.Time, change func(current *Record) (*Record, error)) (*Record, error) {
	if err := key.check(); err != nil {
		return nil, err
	}
	var result *Record
	wasShared := false
	defer func() { s.invalidate(key, wasShared || result != nil && result.Shared) }()
	write := func(tx *db.Tx) error {
		stored, err := loadLayers(tx.Reader, key)
		if err == nil {
			wasShared = stored.durable != nil && stored.durable.Shared
			result, err = s.update(tx, key, stored, now, change)
		}
		return err
	}
	err := s.db.Write(ctx, ownerLock(key.Owner), write)
	if errors.Is(err, errUnswept) || errors.Is(err, errGone) {
		if err = s.Sweep(ctx, now); err == nil {
			err = s.db.Write(ctx, ownerLock(key.Owner), write)
		}
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (k Key) check() error {
	if !k.storable() || !k.Session && !ValidID(k.ID) {
		return fault.New(fault.InvalidRequest, "a context id is 1 to %d visible ASCII characters", MaxIDLength)
	}
	return nil
}

func (s *Store) update(tx *db.Tx, key Key, stored layers, now time.Time, change func(*Record) (*Record, error)) (*Record, error) {
	found := stored.own(key)
	isNew := found == nil
	if isNew && !key.Session {
		found = stored.shared
	}
	if found != nil && !found.knownAt(now) {
		return nil, errUnswept
	}
	current, err := found.recordAt(now)
	if err != nil {
		return nil, err
	}
	next, err := change(current)
	if err != nil || next == nil || next == current {
		return current, err
	}
	if next.Shared {
		err = checkSharing(tx, key, now)
	}
	if err == nil && isNew && counted(key.ID) {
		err = s.admit(tx, key.Owner, now)
	}
	if err != nil {
		return nil, err
	}
	return s.save(tx, key, isNew, now, current, next)
}

const (
	insertRow = `INSERT INTO contexts VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, $9, $10)`
	updateRow = `UPDATE contexts SET scope = $5, created = $6, expires = $7, shared = $8, revision = $9, body = $10` + whereLive
	endRow    = `UPDATE contexts SET ended = 1, body = '', expires = $5, revision = $6` + whereLive
)

func (s *Store) save(tx *db.Tx, key Key, isNew bool, now time.Time, current, next *Record) (*Record, error) {
	encoded, err := encodeBody(next)
	if err != nil {
		return nil, err
	}
	created, expires := now.UnixMilli(), expiryMillis(next.Expires)
	if current != nil {
		created, expires = current.Created.UnixMilli(), min(expires, expiryMillis(current.Expires))
	}
	revision, err := s.nextRevision(tx, key.Owner)
	if err != nil {
		return nil, err
	}
	statement := updateRow
	if isNew {
		statement = insertRow
	}
	if written, err := tx.Exec(statement, key.args(string(next.Scope), created, expires, bit(next.Shared), revision, string(encoded))...); written == 0 {
		return nil, cmp.Or(err, errGone)
	}
	// Decoding gives a record that shares no memory with the caller's request.
	saved := &row{Record: Record{Key: key, Scope: next.Scope, Shared: next.Shared}}
	return &saved.Record, saved.fill(created, expires, encoded)
}

func checkSharing(tx *db.Tx, key Key, now time.Time) error {
	if key.Session {
		return fault.New(fault.InvalidRequest, "a session's context cannot be shared: make it persistent")
	}
	if err := tx.Lock("shared contexts " + key.ID + " " + key.Owner.TenantKey()); err != nil {
		return err
	}
	stored, err := loadLayers(tx.Reader, key) // another member may have shared it before the lock was had
	switch other := stored.shared; {
	case err != nil:
		return err
	case other == nil:
		return nil
	case !other.knownAt(now):
		return errUnswept
	}
	return fault.New(fault.ContextConflict, "another member of the tenant shares a context %q, which only they can change: use another id", key.ID)
}

// admit counts a new context against its owner's cap.
func (s *Store) admit(tx *db.Tx, owner identity.Owner, now time.Time) error {
	limit := s.maxPerOwner.Load()
	if room, err := reserve(tx, owner, 1, limit); err != nil || room {
		return err
	}
	full := fault.New(fault.RateLimited, "you have reached the limit of %d live contexts: end some, or wait until they expire", limit)
	// The count includes contexts that have expired since the last sweep.
	due, err := anyDue(tx.Reader, false, now)
	if err != nil {
		return err
	}
	if due {
		return full.Because(errUnswept)
	}
	return full
}

// End ends the owner's context now: its values are deleted and its id is
// refused from then on. It gives fault.NotFound if the owner has no such record.
func (s *Store) End(ctx context.Context, key Key, now time.Time) error {
	wasShared := false
	defer func() { s.invalidate(key, wasShared) }()
	return s.db.Write(ctx, ownerLock(key.Owner), func(tx *db.Tx) error {
		stored, err := loadLayers(tx.Reader, key)
		if err != nil {
			return err
		}
		found := stored.own(key)
		if !found.knownAt(now) {
			return fault.New(fault.NotFound, "you have no context %q", key.Name())
		}
		if _, err := found.recordAt(now); err != nil {
			return err
		}
		wasShared = found.Shared
		revision, err := s.nextRevision(tx, key.Owner)
		if err != nil {
			return err
		}
		if ended, err := tx.Exec(endRow, key.args(now.UnixMilli(), revision)...); ended == 0 || !counted(key.ID) {
			return err
		}
		return release(tx, ownerArgs(key.Owner), 1)
	})
}

// reserve adds contexts to an owner's count, unless that would pass the limit.
func reserve(tx *db.Tx, owner identity.Owner, contexts int, limit int64) (room bool, err error) {
	if int64(contexts) > limit {
		return false, nil
	}
	counted, err := tx.Exec(`INSERT INTO context_owners VALUES ($1, $2, $3)
		ON CONFLICT (tenant, subject) DO UPDATE SET live = context_owners.live + $3 WHERE context_owners.live + $3 <= $4`,
		ownerArgs(owner, contexts, limit)...)
	return counted > 0, err
}

// release takes contexts off the count of the owner that args names.
func release(tx *db.Tx, owner []any, contexts int) error {
	_, err := tx.Exec(`UPDATE context_owners SET live = live - $3 WHERE tenant = $1 AND subject = $2`, append(owner, contexts)...)
	if err == nil {
		_, err = tx.Exec(`DELETE FROM context_owners WHERE tenant = $1 AND subject = $2 AND live <= 0`, owner...)
	}
	return err
}
