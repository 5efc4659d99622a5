package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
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

// Everyone is the tenant key of what administrators register.
const Everyone = everyone

// Registrations stores registered skills as they were sent.
type Registrations struct{ db *db.DB }

// OpenRegistrations prepares the tables.
func OpenRegistrations(ctx context.Context, database *db.DB) (*Registrations, error) {
	return &Registrations{database}, database.Migrate(ctx, "skills", `
		CREATE TABLE skills (
			tenant_key TEXT NOT NULL, id TEXT NOT NULL, definition TEXT NOT NULL,
			PRIMARY KEY (tenant_key, id));
		CREATE TABLE skill_tenants (
			tenant_key TEXT PRIMARY KEY, version BIGINT NOT NULL, skills BIGINT NOT NULL, bytes BIGINT NOT NULL)`)
}

// version rises by one with each change to a tenant's registrations. It starts
// from the clock, so that none comes again after Replace.
func (r *Registrations) version(ctx context.Context, tenantKey string) (version int64, err error) {
	err = r.db.Read(ctx).QueryRow(`SELECT version FROM skill_tenants WHERE tenant_key = $1`, tenantKey).Scan(&version)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return version, err
}

// Export lists a tenant's registrations.
func (r *Registrations) Export(ctx context.Context, tenantKey string) ([]jsontext.Value, error) {
	return db.Collect(r.db.Read(ctx), func(row db.Row) (jsontext.Value, error) {
		var definition []byte
		err := row.Scan(&definition)
		return definition, err
	}, `SELECT definition FROM skills WHERE tenant_key = $1 ORDER BY id`, tenantKey)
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
	return version, err
}

func putRegistration(tx *db.Tx, tenantKey, id string, definition jsontext.Value) (version int64, err error) {
	var old string
	added := 0
	err = tx.QueryRow(`DELETE FROM skills WHERE tenant_key = $1 AND id = $2 RETURNING definition`, tenantKey, id).Scan(&old)
	switch {
	case err == nil:
		added--
	case !errors.Is(err, sql.ErrNoRows):
		return 0, err
	case definition == nil:
		return 0, fault.New(fault.NotFound, "no skill is registered under the id %.200q", id)
	}
	if definition != nil {
		if _, err := tx.Exec(`INSERT INTO skills VALUES ($1, $2, $3)`, tenantKey, id, string(definition)); err != nil {
			return 0, err
		}
		added++
	}
	var skills, size int
	err = tx.QueryRow(`INSERT INTO skill_tenants VALUES ($1, $2, $3, $4) ON CONFLICT (tenant_key) DO UPDATE
		SET version = skill_tenants.version + 1, skills = skill_tenants.skills + $3, bytes = skill_tenants.bytes + $4
		RETURNING version, skills, bytes`, tenantKey, time.Now().UnixMicro(), added, len(definition)-len(old)).Scan(&version, &skills, &size)
	if err == nil && (skills > MaxRegistrations || size > MaxRegisteredBytes) {
		err = fault.New(fault.RateLimited, "a tenant may register at most %d skills, of %d MiB together; delete some", MaxRegistrations, MaxRegisteredBytes>>20)
	}
	return version, err
}

// Replace makes the definitions all of a tenant's registrations. With none,
// nothing of the tenant is left.
func (r *Registrations) Replace(ctx context.Context, tenantKey string, definitions []jsontext.Value) error {
	return r.db.Write(ctx, "skills "+tenantKey, func(tx *db.Tx) error {
		_, err := tx.Exec(`DELETE FROM skills WHERE tenant_key = $1`, tenantKey)
		if err == nil {
			_, err = tx.Exec(`DELETE FROM skill_tenants WHERE tenant_key = $1`, tenantKey)
		}
		for i := 0; i < len(definitions) && err == nil; i++ {
			written := rawjson.Raw(definitions[i])
			_, err = putRegistration(tx, tenantKey, cmp.Or(written.Get("id").Text(), written.Get("name").Text()), definitions[i])
		}
		return err
	})
}
