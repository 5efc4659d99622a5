package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// defaultConnections lets five replicas share a server with PostgreSQL's default of 100.
	defaultConnections = 16

	// sessionSettings free the locks of a replica that has frozen, and make a
	// commit durable whatever the server's default.
	sessionSettings = `SET lock_timeout = '10s'; SET idle_in_transaction_session_timeout = '30s';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`
)

// errBadURL quotes nothing: in a URL that is misread, any part may be the password.
var errBadURL = errors.New("the URL cannot be read: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
	"with special characters percent-encoded, and check its options and the files that they name")

// server is the PostgreSQL store.
type server struct {
	session
	pool   *pgxpool.Pool
	sql    *sql.DB
	schema string
	turns  turns

	open sync.RWMutex // held for reading by each write
	shut bool
}

func openServer(ctx context.Context, url string) (*server, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	pulse := newPulse(config.ConnConfig.Copy())
	config.ConnConfig.DialFunc = pulse.dial
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	s := &server{pool: pool, sql: stdlib.OpenDBFromPool(pool)}
	s.session = session{s.sql, pulse}
	pulse.start(pool)
	if err := s.inspect(ctx); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errBadURL
	}
	conn := config.ConnConfig
	// An unescaped character in the password moves the rest of it, and the @, to a later part.
	if strings.Contains(conn.Host+conn.Database+strings.Join(slices.Collect(maps.Keys(conn.RuntimeParams)), ""), "@") {
		return nil, errBadURL
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = silenceLimit
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "ctxgate"
	}
	conn.RuntimeParams["client_encoding"] = "UTF8"
	// A standby would answer from the past: with a revoked key, or without a stored context.
	conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, silenceLimit)
		defer cancel()
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	return config, nil
}

// inspect learns the schema, and refuses a database that cannot hold the data.
func (s *server) inspect(ctx context.Context) error {
	var encoding string
	err := s.row(ctx, `SELECT coalesce(current_schema(), ''), current_setting('server_encoding')`, nil).Scan(&s.schema, &encoding)
	switch {
	case err != nil:
		return err
	case s.schema == "":
		return errors.New("search_path names no schema that exists and that this user may use: create it with CREATE SCHEMA")
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("the database's encoding is %s: create one with ENCODING 'UTF8'", encoding)
	}
	return nil
}

func (s *server) outsideWrites(context.Context) (int64, error) { return 0, nil }

func (s *server) scrub(context.Context) error { return nil }

func (s *server) close() error {
	s.open.Lock()
	s.shut = true
	s.open.Unlock()
	err := s.sql.Close()
	s.pool.Close()
	s.pulse.stop()
	return err
}
