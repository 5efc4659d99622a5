package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// The most skills that one tenant may register, and their bytes together.
const (
	MaxRegistrations   = 20_000
	MaxRegisteredBytes = 64 << 20
)

var _ = db.Declare("skills", `
	CREATE TABLE skills (
		tenant_key BYTEA NOT NULL, id TEXT NOT NULL, definition TEXT NOT NULL,
		PRIMARY KEY (tenant_key, id));
	CREATE TABLE skill_tenants (
		tenant_key BYTEA PRIMARY KEY, version BIGINT NOT NULL, skills BIGINT NOT NULL, bytes BIGINT NOT NULL)`)

const insertSkill = `INSERT INTO skills VALUES ($1, $2, $3)`

// Registrations stores registered skills as they were sent.
type Registrations struct {
	db *db.DB
	// written holds, by tenant key, the version of this process's last change,
	// until follow has seen it.
	written sync.Map
	// epoch is added to versions, so that none comes again after a restore.
	epoch atomic.Int64
}

// NewRegistrations returns the registrations in a database.
func NewRegistrations(database *db.DB) *Registrations { return &Registrations{db: database} }

// isRecent reports whether a version that was asked for at checked will do for
// a caller that arrived then. Among replicas it must have been asked for since.
func (r *Registrations) isRecent(checked, arrived time.Time) bool {
	if r.db.Shared() {
		return checked.After(arrived)
	}
	return arrived.Sub(checked) < recheckEvery
}

// version rises by one with each change to a tenant's registrations. It starts
// from the clock, so that none comes again after Replace.
func (r *Registrations) version(ctx context.Context, tenantKey string) (version int64, err error) {
	err = r.db.Read(ctx).QueryRow(`SELECT version FROM skill_tenants WHERE tenant_key = $1`, []byte(tenantKey)).Scan(&version)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return version + r.epoch.Load(), err
}

// Forget outdates all that has been read, after the database was restored.
func (r *Registrations) Forget() { r.epoch.Add(1 << 40) }

// Export lists a tenant's registrations.
func (r *Registrations) Export(ctx context.Context, tenantKey string) ([]jsontext.Value, error) {
	return db.Collect(r.db.Read(ctx), func(row db.Row) (jsontext.Value, error) {
		var definition []byte
		err := row.Scan(&definition)
		return definition, err
	}, `SELECT definition FROM skills WHERE tenant_key = $1 ORDER BY id`, []byte(tenantKey))
}

// Counts returns how many registrations each tenant has, by tenant key.
func (r *Registrations) Counts(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	_, err := db.Collect(r.db.Read(ctx), func(row db.Row) (tenantKey string, err error) {
		var skills int
		err = row.Scan(&tenantKey, &skills)
		counts[tenantKey] = skills
		return tenantKey, err
	}, `SELECT tenant_key, skills FROM skill_tenants`)
	return counts, err
}

// put stores a definition, or with nil deletes it, and returns the new version.
func (r *Registrations) put(ctx context.Context, tenantKey, id string, definition jsontext.Value) (version int64, err error) {
	err = r.db.Write(ctx, "skills "+tenantKey, func(tx *db.Tx) (err error) {
		version, err = putRegistration(tx, tenantKey, id, definition)
		return err
	})
	if err == nil && r.db.Shared() {
		r.written.Store(tenantKey, version)
	}
	return version + r.epoch.Load(), err
}

func putRegistration(tx *db.Tx, tenantKey, id string, definition jsontext.Value) (version int64, err error) {
	var old string
	added := 0
	if err = sql.ErrNoRows; db.IsText(id) {
		err = tx.QueryRow(`DELETE FROM skills WHERE tenant_key = $1 AND id = $2 RETURNING definition`, []byte(tenantKey), id).Scan(&old)
	}
	switch {
	case err == nil:
		added--
	case !errors.Is(err, sql.ErrNoRows):
		return 0, err
	case definition == nil:
		return 0, fault.New(fault.NotFound, "no skill is registered under the id %.200q", id)
	}
	if definition != nil {
		if _, err := tx.Exec(insertSkill, []byte(tenantKey), id, string(definition)); err != nil {
			return 0, err
		}
		added++
	}
	return countChange(tx, tenantKey, added, len(definition)-len(old))
}

// countChange adds to a tenant's totals, and returns its new version.
func countChange(tx *db.Tx, tenantKey string, added, grown int) (version int64, err error) {
	var skills, size int
	err = tx.QueryRow(`INSERT INTO skill_tenants VALUES ($1, $2, $3, $4) ON CONFLICT (tenant_key) DO UPDATE
		SET version = skill_tenants.version + 1, skills = skill_tenants.skills + $3, bytes = skill_tenants.bytes + $4
		RETURNING version, skills, bytes`, []byte(tenantKey), time.Now().UnixMicro(), added, grown).Scan(&version, &skills, &size)
	if err == nil && (skills > MaxRegistrations || size > MaxRegisteredBytes) {
		err = fault.New(fault.RateLimited, "a tenant may register at most %d skills, of %d MiB together; delete some", MaxRegistrations, MaxRegisteredBytes>>20)
	}
	return version, err
}

// Replace makes the definitions all of a tenant's registrations. With none,
// nothing of the tenant is left.
func (r *Registrations) Replace(ctx context.Context, tenantKey string, definitions []jsontext.Value) error {
	return r.db.Write(ctx, "skills "+tenantKey, func(tx *db.Tx) error {
		_, err := tx.Exec(`DELETE FROM skills WHERE tenant_key = $1`, []byte(tenantKey))
		if err == nil {
			_, err = tx.Exec(`DELETE FROM skill_tenants WHERE tenant_key = $1`, []byte(tenantKey))
		}
		byID, size := map[string]jsontext.Value{}, 0
		for _, definition := range definitions {
			written := rawjson.Raw(definition)
			byID[cmp.Or(written.Get("id").Text(), written.Get("name").Text())] = definition
		}
		for id, definition := range byID {
			if size += len(definition); err == nil {
				_, err = tx.Exec(insertSkill, []byte(tenantKey), id, string(definition))
			}
		}
		if err == nil && len(byID) > 0 {
			_, err = countChange(tx, tenantKey, len(byID), size)
		}
		return err
	})
}
