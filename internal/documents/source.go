package documents

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/db"
)

// A partition's row holds its head. Its writes are the positions from which an
// index can still catch up, and a document without a body is a tombstone. What
// callers name or write is BYTEA, since TEXT holds no NUL and JSONB rewrites numbers.
var _ = db.DeclareShared("documents", `
	CREATE TABLE document_partitions (
		name   BYTEA PRIMARY KEY,
		key    BYTEA NOT NULL,
		shared BOOLEAN NOT NULL,
		epoch  BIGINT NOT NULL UNIQUE,
		writes BIGINT NOT NULL,
		number BIGINT NOT NULL,
		mark   BIGINT NOT NULL
	);
	CREATE TABLE document_writes (
		epoch  BIGINT NOT NULL,
		number BIGINT NOT NULL,
		mark   BIGINT NOT NULL,
		PRIMARY KEY (epoch, number)
	);
	CREATE TABLE documents (
		epoch      BIGINT NOT NULL,
		number     BIGINT NOT NULL,
		collection BYTEA NOT NULL,
		id         BYTEA NOT NULL,
		body       BYTEA,
		PRIMARY KEY (epoch, collection, id)
	);
	CREATE INDEX documents_in_order ON documents (epoch, number);
	CREATE INDEX documents_deleted ON documents (epoch, number) WHERE body IS NULL`)

// A page of changes ends at whichever of these it reaches first.
const (
	pageChanges = 2048
	pageBytes   = 4 << 20
)

const defaultHistory = 10_000

// Source keeps every tenant's documents in PostgreSQL, for the replicas' indexes to follow.
type Source struct {
	db *db.DB
	// history is how many of a partition's writes an index may miss and still catch up.
	history int64
}

var _ ftsindex.Source = (*Source)(nil)

// NewSource uses a database that is Shared.
func NewSource(database *db.DB) *Source { return &Source{db: database, history: defaultHistory} }

// nameOf is short enough to be a key, whatever the tenant's is.
func nameOf(p ftsindex.Partition) []byte {
	if p.IsShared() {
		return []byte("shared")
	}
	sum := sha256.Sum256([]byte(p.Key()))
	return sum[:]
}

func namesOf(partitions []ftsindex.Partition) [][]byte {
	names := make([][]byte, len(partitions))
	for i, p := range partitions {
		names[i] = nameOf(p)
	}
	return names
}

func partitionOf(key string, shared bool) ftsindex.Partition {
	if shared {
		return ftsindex.Shared()
	}
	return ftsindex.Tenant(key)
}

// head is a row of document_partitions.
type head struct {
	partition ftsindex.Partition
	ftsindex.Position
	writes int64
}

const selectHeads = `SELECT key, shared, epoch, number, mark, writes FROM document_partitions`

func scanHead(row db.Row) (h head, err error) {
	var key string
	var shared bool
	err = row.Scan(&key, &shared, &h.Epoch, &h.Number, &h.Mark, &h.writes)
	h.partition = partitionOf(key, shared)
	return h, err
}

// Heads implements ftsindex.Source.
func (s *Source) Heads(ctx context.Context, partitions []ftsindex.Partition) ([]ftsindex.Position, error) {
	heads, err := db.Collect(s.db.Read(ctx), scanHead, selectHeads+` WHERE name = ANY($1)`, namesOf(partitions))
	positions := make([]ftsindex.Position, len(partitions))
	for _, h := range heads {
		positions[slices.Index(partitions, h.partition)] = h.Position
	}
	return positions, err
}

// selectChanges is one statement, so that the head and the page are of one
// instant. It has no row if the reader has diverged, and one of number 0 if nothing changed.
// The limit is hidden from the planner, which would otherwise sort all the rows
// of a newly loaded tenant for each page.
const selectChanges = `
	SELECT p.number, p.mark, coalesce(d.number, 0), d.collection, d.id, d.body
	FROM document_partitions p LEFT JOIN (
		SELECT *, sum(coalesce(octet_length(body), 0)) OVER (ORDER BY number ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
		FROM (SELECT * FROM documents WHERE epoch = $1 AND number > $2 ORDER BY number LIMIT (SELECT $7::BIGINT)) next
	) d ON coalesce(d.before, 0) < $8
	WHERE p.epoch = $1
		AND EXISTS (SELECT FROM document_writes WHERE epoch = $1 AND number = $3 AND mark = $4)
		AND EXISTS (SELECT FROM document_writes WHERE epoch = $1 AND number = $5 AND mark = $6)
	ORDER BY d.number`

// Changes implements ftsindex.Source.
func (s *Source) Changes(ctx context.Context, after int64, first, latest ftsindex.Position) (ftsindex.Position, []ftsindex.Change, error) {
	return readChanges(s.db.Read(ctx), after, first, latest)
}

func readChanges(r db.Reader, after int64, first, latest ftsindex.Position) (ftsindex.Position, []ftsindex.Change, error) {
	head := ftsindex.Position{Epoch: first.Epoch}
	page, err := db.Collect(r, func(row db.Row) (c ftsindex.Change, err error) {
		var collection, id []byte
		err = row.Scan(&head.Number, &head.Mark, &c.Number, &collection, &id, &c.Body)
		c.Collection, c.ID = string(collection), string(id)
		return c, err
	}, selectChanges, first.Epoch, after, first.Number, first.Mark, latest.Number, latest.Mark, pageChanges, pageBytes)
	switch {
	case err != nil:
		return head, nil, err
	case len(page) == 0:
		return head, nil, ftsindex.ErrDiverged
	case page[0].Number == 0:
		return head, nil, nil
	}
	return head, page, nil
}

// Live implements ftsindex.Source.
func (s *Source) Live(ctx context.Context, epochs []int64) (map[ftsindex.Partition]ftsindex.Position, error) {
	heads, err := db.Collect(s.db.Read(ctx), scanHead, selectHeads+` WHERE epoch = ANY($1)`, epochs)
	live := make(map[ftsindex.Partition]ftsindex.Position, len(heads))
	for _, h := range heads {
		live[h.partition] = h.Position
	}
	return live, err
}

const selectCounts = `
	SELECT p.key, p.shared, p.writes, d.collection, coalesce(d.documents, 0)
	FROM document_partitions p LEFT JOIN LATERAL (
		SELECT collection, count(*) AS documents FROM documents WHERE epoch = p.epoch AND body IS NOT NULL GROUP BY collection
	) d ON true
	WHERE $1 OR p.name = ANY($2) ORDER BY p.name, d.collection`

// Describe implements ftsindex.Source.
func (s *Source) Describe(ctx context.Context, only ...ftsindex.Partition) (all []ftsindex.PartitionInfo, err error) {
	err = s.db.Read(ctx).Each(selectCounts, []any{len(only) == 0, namesOf(only)}, func(row db.Row) error {
		var c ftsindex.CollectionInfo
		var key string
		var shared bool
		var writes int64
		var name []byte
		err := row.Scan(&key, &shared, &writes, &name, &c.Documents)
		p := partitionOf(key, shared)
		if len(all) == 0 || all[len(all)-1].Partition != p {
			all = append(all, ftsindex.PartitionInfo{Partition: p, Writes: writes})
		}
		if c.Name = string(name); c.Documents > 0 {
			all[len(all)-1].Collections = append(all[len(all)-1].Collections, c)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}
