package db

import (
	"context"
	"fmt"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// Poll returns the random mark that the last restore left, if there was one.
// If a later release has migrated the tables since they were opened, it fails with
// sqlite.ErrNewerFormat, and so does every use of the database from then on.
func (db *DB) Poll(ctx context.Context) (restored string, err error) {
	// Every later format must go on answering this.
	const query = `SELECT owner, version, (SELECT value FROM secrets WHERE name = 'restored') FROM schema_versions`
	var mark []byte
	err = db.Read(ctx).Each(query, nil, func(row Row) error {
		var owner string
		var version int
		if err := row.Scan(&owner, &version, &mark); err != nil {
			return err
		}
		for _, schema := range declared {
			if schema.owner == owner && version > len(schema.steps) {
				cause := fmt.Errorf("%s: format %d, where %d is the newest known: %w", owner, version, len(schema.steps), sqlite.ErrNewerFormat)
				db.outdated.Store(fault.NewOutage("this gateway is older than its database").Because(cause))
				return cause
			}
		}
		return nil
	})
	return string(mark), err
}

// checkCurrent fails once Poll has found a newer format.
func (db *DB) checkCurrent() error {
	if refusal := db.outdated.Load(); refusal != nil {
		return new(*refusal)
	}
	return nil
}

// refusing is a source whose every statement fails.
type refusing struct{ err error }

func (r refusing) row(context.Context, string, []any) Row { return failedRow(r) }

func (r refusing) each(context.Context, string, []any, func(Row) error) error { return r.err }
