package ftsindex

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Source keeps the documents of any number of Stores, whose files are then only
// an index of it. It numbers each partition's changes in the order of their
// commits, and keeps the latest change to each document.
type Source interface {
	// Heads returns each partition's latest Position, which is zero if it has none.
	Heads(ctx context.Context, partitions []Partition) ([]Position, error)
	// Changes returns, as of one instant, the head and a page of the changes
	// that are numbered past after. The last page ends with the head's number,
	// or is empty. It fails with ErrDiverged unless it still has every change
	// since each of the reader's positions, of which the first gives the epoch.
	Changes(ctx context.Context, after int64, first, latest Position) (Position, []Change, error)
	// Live returns the latest Position of each partition that still has one of the epochs.
	Live(ctx context.Context, epochs []int64) (map[Partition]Position, error)
	// Describe describes the given partitions, or else all, in any order. It
	// leaves out those that have no Position.
	Describe(ctx context.Context, only ...Partition) ([]PartitionInfo, error)

	// Put stores all of a batch or none, and returns the write's number. It may
	// fail with ErrTooManyCollections.
	Put(ctx context.Context, p Partition, batch Batch) (int64, error)
	// Delete removes documents, and returns how many there were.
	Delete(ctx context.Context, p Partition, collection string, ids []string) (int, error)
	// Replace gives a partition a new epoch and the documents that fill adds, in
	// one step. With no documents it keeps nothing of the partition.
	Replace(ctx context.Context, p Partition, fill func(add func(Batch) error) error) error
}

// Position is the state of a partition in a Source after one write.
type Position struct {
	// Epoch is drawn at random whenever a partition's numbers start over.
	Epoch int64
	// Number is that of the write's last change.
	Number int64
	// Mark is drawn at random for each write. It tells apart two writes of one
	// number, which a Source gives out after it was restored from a backup.
	Mark int64
}

// Change is a document's latest state.
type Change struct {
	Number         int64 // set by the Source
	Collection, ID string
	// Body is opaque, and nil if the document was deleted.
	Body []byte
}

// ErrDiverged means that an index cannot catch up, and must be built afresh.
var ErrDiverged = errors.New("the documents were replaced while their index was catching up")

// body is a Change's Body, as JSON.
type body struct {
	Title  string                    `json:"title,omitzero"`
	Text   string                    `json:"text,omitzero"`
	Time   time.Time                 `json:"time,omitzero"`
	Fields map[string]jsontext.Value `json:"fields,omitzero"`
}

// Changes checks a batch, and gives what a Source keeps of it: one change for each id.
func (b Batch) Changes() ([]Change, error) {
	if err := b.validate(); err != nil {
		return nil, err
	}
	docs := lastOfEachID(b.Documents)
	changes := make([]Change, len(docs))
	for i, d := range docs {
		encoded, err := json.Marshal(body{d.Title, d.Text, d.Time, d.Fields})
		if err != nil {
			return nil, invalid("document %.80q cannot be stored: %v", d.ID, err)
		}
		changes[i] = Change{Collection: b.Collection, ID: d.ID, Body: encoded}
	}
	return changes, nil
}

// Document reads a change that has a Body.
func (c Change) Document() (Document, error) {
	var b body
	if err := json.Unmarshal(c.Body, &b); err != nil {
		return Document{}, fmt.Errorf("document %.80q is damaged at its source; store it again: %w", c.ID, err)
	}
	return Document{c.ID, b.Title, b.Text, b.Time, b.Fields}, nil
}
