//go:build !(cgo && sqlite_fts5)

package sqlite

import (
	"database/sql/driver"
	"errors"

	"github.com/ncruces/go-sqlite3"
	ncruces "github.com/ncruces/go-sqlite3/driver"
	"github.com/ncruces/go-sqlite3/ext/fts5"

	"github.com/ctxgate/ctxgate/internal/datafile"
)

// Driver names the SQLite driver in this build.
const Driver = "ncruces/go-sqlite3"

var sqlDriver = &ncruces.SQLite{}

// connect opens one connection, with FTS5.
func connect(uri string) (driver.Conn, error) {
	conn, err := sqlDriver.Open(uri)
	if err != nil {
		return nil, err
	}
	if err := fts5.Register(conn.(ncruces.Conn).Raw()); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func isBusy(err error) bool {
	return errors.Is(err, sqlite3.BUSY)
}

// IsDamaged reports whether an error shows that a file is corrupt, or is no database.
func IsDamaged(err error) bool {
	return errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.NOTADB)
}

// restrictLogs gives a file's -wal and -shm its own owner and permissions.
// This driver makes them as the process's user and by the umask, and modeof does not reach -shm.
func restrictLogs(path string) {
	datafile.Match(path, "-wal")
	datafile.Match(path, "-shm")
}
