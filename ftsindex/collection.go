package ftsindex

import (
	"database/sql"
	"math/rand/v2"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ctxgate/ctxgate/ftsindex/analysis"
)

// Limits on a partition's collections.
const (
	MaxCollections         = 256
	MaxCollectionNameBytes = 256
)

// ErrTooManyCollections refuses a write that would pass MaxCollections.
var ErrTooManyCollections = tooLarge("there are already %d collections, which is the limit: empty one, or use fields to tell documents apart", MaxCollections)

var migrations = []string{`
	CREATE TABLE partition (key BLOB NOT NULL, shared INTEGER NOT NULL, writes INTEGER NOT NULL);
	CREATE TABLE collections (
		name        TEXT PRIMARY KEY,
		epoch       INTEGER NOT NULL,
		fingerprint TEXT NOT NULL,
		written     INTEGER NOT NULL,
		next        INTEGER NOT NULL,
		documents   INTEGER NOT NULL,
		words       INTEGER NOT NULL
	) WITHOUT ROWID;
	CREATE TABLE position (one INTEGER PRIMARY KEY, number INTEGER NOT NULL, mark INTEGER NOT NULL)`,
}

// collectionTables make one collection; @ stands for its epoch. In the index, b
// is the text, h the title and x the terms of other fields. The text is first
// because FTS5 stores that column's postings in the fewest bytes.
var collectionTables = []string{
	`CREATE TABLE documents_@ (num INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, title TEXT NOT NULL, time TEXT NOT NULL, fields TEXT NOT NULL, text TEXT NOT NULL)`,
	`CREATE TABLE blocks_@ (block INTEGER PRIMARY KEY, written INTEGER NOT NULL, data BLOB NOT NULL)`,
	`CREATE INDEX blocks_@_written ON blocks_@ (written)`,
	`CREATE VIRTUAL TABLE terms_@ USING fts5(b, h, x, content='', contentless_delete=1, tokenize="ascii tokenchars '.+#'")`,
	`CREATE VIRTUAL TABLE postings_@ USING fts5vocab(terms_@, instance)`,
	`CREATE VIRTUAL TABLE vocabulary_@ USING fts5vocab(terms_@, row)`,
}

// collection is a row of the collections table.
//
// Documents are numbered in the order written, and a number is never used
// again: a replacement gets a new one. So a posting list only grows at its end,
// and a cached one never has to be corrected.
type collection struct {
	name string
	// epoch is drawn anew whenever numbering starts over. It names the tables
	// and the cache entries, so nothing from before can be mistaken for current.
	epoch       int64
	fingerprint string
	written     int64  // number of the last write
	next        uint32 // number of the next document
	documents   int
	words       int64 // in all titles and texts
}

const selectCollections = `SELECT name, epoch, fingerprint, written, next, documents, words FROM collections`

func (c *collection) columns() []any {
	return []any{&c.name, &c.epoch, &c.fingerprint, &c.written, &c.next, &c.documents, &c.words}
}

// sql names the collection's tables in query.
func (c *collection) sql(query string) string {
	return strings.ReplaceAll(query, "@", strconv.FormatInt(c.epoch, 36))
}

func (c *collection) stale() bool { return c.fingerprint != analysis.Fingerprint }

// findCollection returns nil if there is none of that name.
func findCollection(s *statements, name string) (*collection, error) {
	var c collection
	if found, err := s.one(selectCollections+` WHERE name = ?`, []any{name}, c.columns()...); !found {
		return nil, err
	}
	return &c, nil
}

func listCollections(s *statements) (all []*collection, err error) {
	err = s.each(selectCollections+` ORDER BY name`, nil, func(rows *sql.Rows) error {
		all = append(all, new(collection))
		return rows.Scan(all[len(all)-1].columns()...)
	})
	return all, err
}

// createCollection makes empty tables; save records them under the name.
func createCollection(s *statements, name string) (*collection, error) {
	c := &collection{name: name, epoch: rand.Int64(), fingerprint: analysis.Fingerprint}
	for _, table := range collectionTables {
		if err := s.exec(c.sql(table)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *collection) save(s *statements) error {
	return s.exec(`REPLACE INTO collections VALUES (?, ?, ?, ?, ?, ?, ?)`, c.name, c.epoch, c.fingerprint, c.written, c.next, c.documents, c.words)
}

func (c *collection) drop(s *statements) error {
	for _, table := range []string{"vocabulary_@", "postings_@", "terms_@", "blocks_@", "documents_@"} {
		if err := s.exec(c.sql("DROP TABLE " + table)); err != nil {
			return err
		}
	}
	return s.exec(`DELETE FROM collections WHERE epoch = ?`, c.epoch)
}

func checkCollectionName(name string) error {
	if name == "" || len(name) > MaxCollectionNameBytes || !utf8.ValidString(name) {
		return invalid("a collection's name must be 1 to %d bytes of UTF-8", MaxCollectionNameBytes)
	}
	return nil
}
