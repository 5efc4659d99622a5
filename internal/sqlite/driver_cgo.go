//go:build cgo && sqlite_fts5

package sqlite

import (
	"database/sql/driver"
	"errors"

	"github.com/mattn/go-sqlite3"
)

// Driver names the SQLite driver in this build.
const Driver = "mattn/go-sqlite3"

var sqlDriver = &sqlite3.SQLiteDriver{}

// connect opens one connection, with FTS5.
func connect(uri string) (driver.Conn, error) {
	return sqlDriver.Open(uri)
}

func isBusy(err error) bool {
	var e sqlite3.Error
	return errors.As(err, &e) && e.Code == sqlite3.ErrBusy
}

// IsDamaged reports whether an error shows that a file is corrupt, or is no database.
func IsDamaged(err error) bool {
	var e sqlite3.Error
	return errors.As(err, &e) && (e.Code == sqlite3.ErrCorrupt || e.Code == sqlite3.ErrNotADB)
}

// restrictLogs has nothing to do: SQLite gives them the file's owner and permissions.
func restrictLogs(string) {}
