package db

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Schema is the tables of one package.
type Schema struct {
	owner      string
	steps      []string
	sharedOnly bool
}

var declared []Schema

// Declare has Open bring a package's tables up to date, as Migrate does. It is
// for the initializer of a package-level variable. A release that adds an owner
// must add a step to an earlier owner too, so that older releases refuse the data.
func Declare(owner string, steps ...string) Schema { return declare(Schema{owner, steps, false}) }

// DeclareShared is Declare for tables that only PostgreSQL has.
func DeclareShared(owner string, steps ...string) Schema { return declare(Schema{owner, steps, true}) }

func declare(schema Schema) Schema {
	declared = append(declared, schema)
	return schema
}

var createTable = regexp.MustCompile(`CREATE TABLE (\w+)`)

// Tables names the declared tables of this database, in the order of their
// making. A PostgreSQL schema may hold others, which are not the gateway's.
func (db *DB) Tables() (names []string) {
	for _, schema := range db.schemas() {
		for _, found := range createTable.FindAllStringSubmatch(strings.Join(schema.steps, ";"), -1) {
			names = append(names, found[1])
		}
	}
	return names
}

func (db *DB) schemas() []Schema {
	return slices.DeleteFunc(slices.Clone(declared), func(s Schema) bool { return s.sharedOnly && !db.shared })
}

// migrateDeclared writes nothing unless it knows the format of every package's tables.
func (db *DB) migrateDeclared(ctx context.Context) error {
	for _, schema := range db.schemas() {
		if err := db.store.checkFormat(ctx, schema.owner, len(schema.steps)); err != nil {
			return fmt.Errorf("check the tables of %s: %w", schema.owner, err)
		}
	}
	for _, schema := range db.schemas() {
		if err := db.Migrate(ctx, schema.owner, schema.steps...); err != nil {
			return err
		}
	}
	return nil
}

// Migrate brings the tables of one package up to date. steps[i] leads from
// version i to i+1, so a released step never changes. Tables of a later
// version are left untouched, with sqlite.ErrNewerFormat.
//
// In both stores TEXT sorts by its bytes and INTEGER has 64 bits. Only BYTEA,
// given as []byte, holds NUL and invalid UTF-8.
func (db *DB) Migrate(ctx context.Context, owner string, steps ...string) error {
	return db.store.migrate(Unhurried(ctx), owner, steps)
}
