package tenantdata

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
)

// A backup is a zip archive of these files.
const (
	manifestFile  = "backup.json"
	rowsFile      = "rows.jsonl"
	documentsFile = "documents.db" // only if there are any

	backupFormat = 1
	// restoreWidth is how many contexts are written at once, to share a sync.
	restoreWidth = 256
)

type manifest struct {
	Format int `json:"format"`
	Tenant `json:",embed"`
}

// Backup writes a tenant's documents, live contexts and registrations to w.
func (d Directory) Backup(ctx context.Context, holdings Holdings, w io.Writer) error {
	t, archive := holdings.Tenant, zip.NewWriter(w)
	add := func(name string, fill func(io.Writer) error) error {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
		if err != nil {
			return err
		}
		return fill(file)
	}
	err := add(manifestFile, func(file io.Writer) error { return json.MarshalWrite(file, manifest{backupFormat, t}) })
	if err == nil && holdings.Documents > 0 {
		err = add(documentsFile, func(file io.Writer) error { return d.Index.Backup(ctx, t.Partition(), file) })
	}
	if err != nil {
		return err
	}
	err = add(rowsFile, func(file io.Writer) error {
		lines := jsontext.NewEncoder(file)
		return d.exportRows(ctx, t, func(item Item) error { return json.MarshalEncode(lines, item) })
	})
	return errors.Join(err, archive.Close())
}

// Saved is a backup that has been read and checked, apart from its documents.
type Saved struct {
	tenant   Tenant
	archive  *zip.Reader
	skills   []jsontext.Value
	contexts []*Context
}

// ReadBackup refuses what is damaged, or another tenant's.
func ReadBackup(archive *zip.Reader, t Tenant) (*Saved, error) {
	var about manifest
	text, err := fs.ReadFile(archive, manifestFile)
	if err == nil {
		err = json.Unmarshal(text, &about)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("this is not a tenant's backup: %w", err)
	case about.Format != backupFormat:
		return nil, errors.New("the backup is from a newer release; restore it with that one")
	case about.Tenant != t:
		return nil, fmt.Errorf("the backup is of %s; to move documents between tenants, export and ingest them", about.Tenant)
	}
	saved := &Saved{tenant: t, archive: archive}
	if err := saved.readRows(); err != nil {
		return nil, fmt.Errorf("the backup is damaged: %w", err)
	}
	return saved, nil
}

func (s *Saved) readRows() error {
	file, err := s.archive.Open(rowsFile)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := jsontext.NewDecoder(file); ; {
		var item Item
		if err := json.UnmarshalDecode(lines, &item); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if item.Context != nil {
			s.contexts = append(s.contexts, item.Context)
		} else {
			s.skills = append(s.skills, item.Skill)
		}
	}
}

// Restore replaces the tenant's documents and registrations with the backup's,
// and brings back its contexts. A context that is known now stays as it is,
// since what a running task has pinned must not change.
func (d Directory) Restore(ctx context.Context, saved *Saved) error {
	if err := d.restoreDocuments(ctx, saved); err != nil {
		return err
	}
	if err := d.Registrations.Replace(ctx, saved.tenant.key(), saved.skills); err != nil {
		return err
	}
	// Shared ones come last: a member's own context of the same id would be taken for a change to one.
	for _, shared := range []bool{false, true} {
		var writes errgroup.Group
		writes.SetLimit(restoreWidth)
		for _, c := range saved.contexts {
			if c.Shared == shared && (c.Expires.IsZero() || c.Expires.After(time.Now())) {
				writes.Go(func() error { return d.restoreContext(ctx, saved.tenant, c) })
			}
		}
		if err := writes.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (d Directory) restoreDocuments(ctx context.Context, saved *Saved) error {
	file, err := saved.archive.Open(documentsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return d.Index.Load(ctx, saved.tenant.Partition(), func(func(ftsindex.Batch) error) error { return nil })
	} else if err != nil {
		return err
	}
	defer file.Close()
	return d.Index.Restore(ctx, saved.tenant.Partition(), file)
}

func (d Directory) restoreContext(ctx context.Context, t Tenant, c *Context) error {
	key := contexts.Key{Owner: identity.Owner{Realm: t.Realm, Tenant: t.Name, Subject: c.Subject}, ID: c.ID, Session: c.Session}
	// Written as of its creation, which fixes its "today".
	_, err := d.Contexts.Update(ctx, key, c.Created, func(current *contexts.Record) (*contexts.Record, error) {
		if current != nil {
			return current, nil
		}
		return &contexts.Record{Scope: c.Scope, Fields: c.Fields, Notes: c.Notes, Payload: c.Payload, Expires: c.Expires, Shared: c.Shared}, nil
	})
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Code == fault.ContextExpired {
		return nil // its owner has ended it since
	}
	return err
}
