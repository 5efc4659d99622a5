package db

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// These types are rewritten to mean what they do in SQLite.
var (
	textColumn    = regexp.MustCompile(`\bTEXT\b( COLLATE "C")?`)
	integerColumn = regexp.MustCompile(`\bINTEGER\b`)
)

func (s *server) checkFormat(ctx context.Context, owner string, newest int) error {
	_, err := schemaVersion(Reader{ctx, s}, owner, newest)
	return err
}

func (s *server) migrate(ctx context.Context, owner string, steps []string) error {
	version, err := schemaVersion(Reader{ctx, s}, owner, len(steps))
	if err == nil && version < len(steps) {
		err = s.write(ctx, "schema_versions", func(tx *Tx) error { return migrate(tx, owner, steps) })
	}
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = refused // the server is there, and says what is wrong
	}
	if err != nil {
		return fmt.Errorf("migrate %s: %w", owner, err)
	}
	return nil
}

func migrate(tx *Tx, owner string, steps []string) error {
	// Another replica may have migrated while this one waited for the lock.
	version, err := schemaVersion(tx.Reader, owner, len(steps))
	if err != nil {
		return err
	}
	for _, step := range steps[version:] {
		step = integerColumn.ReplaceAllString(textColumn.ReplaceAllString(step, `TEXT COLLATE "C"`), "BIGINT")
		if _, err := tx.Exec(step); err != nil {
			return err
		}
	}
	if _, err := tx.Exec(`CREATE TABLE IF NOT EXISTS schema_versions (owner TEXT PRIMARY KEY, version INTEGER NOT NULL)`); err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT INTO schema_versions VALUES ($1, $2) ON CONFLICT (owner) DO UPDATE SET version = $2`, owner, len(steps))
	return err
}

func schemaVersion(r Reader, owner string, newest int) (version int, err error) {
	var exists bool
	err = r.QueryRow(`SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'schema_versions')`).Scan(&exists)
	if err != nil || !exists {
		return 0, err
	}
	err = r.QueryRow(`SELECT coalesce(max(version), 0) FROM schema_versions WHERE owner = $1`, owner).Scan(&version)
	if err == nil && version > newest {
		err = fmt.Errorf("format %d, where %d is the newest known: %w", version, newest, sqlite.ErrNewerFormat)
	}
	return version, err
}
