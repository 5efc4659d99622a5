package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// ErrNewerFormat means that a later release wrote the data, which is left as it was.
var ErrNewerFormat = errors.New("the data was written by a newer release: upgrade ctxgate, or restore a backup made by this one")

// Migrate brings the tables that belong to owner up to date, in one
// transaction. steps[i] is the SQL that leads from version i to version i+1,
// so a released step never changes. Several owners may share a file.
func (db *DB) Migrate(ctx context.Context, owner string, steps ...string) error {
	version, err := schemaVersion(ctx, db.Reader, owner, len(steps))
	if err == nil && version < len(steps) {
		err = db.Write(ctx, func(tx *sql.Tx) error { return migrate(ctx, tx, owner, steps) })
	}
	if err != nil {
		return fmt.Errorf("migrate %s: %w", owner, err)
	}
	return nil
}

// CheckFormat fails as Migrate would for tables of a later version than newest, and writes nothing.
func (db *DB) CheckFormat(ctx context.Context, owner string, newest int) error {
	_, err := schemaVersion(ctx, db.Reader, owner, newest)
	return err
}

func migrate(ctx context.Context, tx *sql.Tx, owner string, steps []string) error {
	// Another process may have migrated while this one waited for the lock.
	version, err := schemaVersion(ctx, tx, owner, len(steps))
	if err != nil {
		return err
	}
	for i, step := range steps[version:] {
		if _, err := tx.ExecContext(ctx, step); err != nil {
			return fmt.Errorf("to version %d: %w", version+i+1, err)
		}
	}
	const create = `CREATE TABLE IF NOT EXISTS schema_versions (owner TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID`
	if _, err := tx.ExecContext(ctx, create); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `REPLACE INTO schema_versions VALUES (?, ?)`, owner, len(steps))
	return err
}

type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func schemaVersion(ctx context.Context, q rowQuerier, owner string, newest int) (int, error) {
	var tables, version int
	err := q.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema WHERE name = 'schema_versions'`).Scan(&tables)
	if err != nil || tables == 0 {
		return 0, err
	}
	err = q.QueryRowContext(ctx, `SELECT coalesce(max(version), 0) FROM schema_versions WHERE owner = ?`, owner).Scan(&version)
	if err == nil && version > newest {
		err = fmt.Errorf("format %d, where %d is the newest known: %w", version, newest, ErrNewerFormat)
	}
	return version, err
}
