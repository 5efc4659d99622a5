// Package testdb gives tests a database: SQLite by default, or PostgreSQL when
// the environment names a server, so that one suite runs on both.
package testdb

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ctxgate/ctxgate/internal/db"
)

// Variable holds the URL of a PostgreSQL database in which tests may create schemas.
const Variable = "CTXGATE_TEST_POSTGRES"

// Location is an empty installation that ends with the test.
func Location(t testing.TB) db.Location {
	t.Helper()
	where := SQLite(t)
	if os.Getenv(Variable) != "" {
		where.Postgres = Postgres(t)
	}
	return where
}

// SQLite is Location for a test of the files, or one on synctest's clock.
func SQLite(t testing.TB) db.Location { return db.Location{DataDir: t.TempDir()} }

// Postgres is the URL of an empty schema that ends with the test. Without a
// server the test fails.
func Postgres(t testing.TB) string {
	t.Helper()
	url, drop, err := NewSchema()
	check(t, err)
	t.Cleanup(func() { check(t, drop()) })
	return url
}

// NewSchema is Postgres for a program that is not a test.
func NewSchema() (url string, drop func() error, err error) {
	server := os.Getenv(Variable)
	if server == "" {
		return "", nil, errors.New("this needs PostgreSQL: set " + Variable + " to a server's URL")
	}
	schema, separator := "test_"+strings.ToLower(rand.Text()), "?"
	if strings.Contains(server, "?") {
		separator = "&"
	}
	drop = func() error { return exec(server, "DROP SCHEMA "+schema+" CASCADE") }
	return server + separator + "search_path=" + schema, drop, exec(server, "CREATE SCHEMA "+schema)
}

// Open opens a database until the test ends. Each opening stands for a process.
func Open(t testing.TB, where db.Location) *db.DB {
	t.Helper()
	database, err := db.Open(context.Background(), where)
	check(t, err)
	t.Cleanup(func() { check(t, database.Close()) })
	return database
}

// Exec runs statements on PostgreSQL, behind the gateway's back.
func Exec(t testing.TB, url, statements string) {
	t.Helper()
	check(t, exec(url, statements))
}

func exec(url, statements string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statements)
	return errors.Join(err, conn.Close(ctx))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
