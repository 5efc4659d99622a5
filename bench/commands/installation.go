package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/corpus"
	"github.com/ctxgate/ctxgate/bench/internal/mock"
	"github.com/ctxgate/ctxgate/bench/internal/traffic"
	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

// The tenant and the user who have the documents, the contexts and the first task in the ledger.
const tenant, user = "tenant-0", "user-0"

type size struct{ documents, tenants, contexts, keys, records, skills, tools, cases int }

func sizeOf(n int) size {
	return size{documents: 500 * n, tenants: 2 * n, contexts: 50 * n, keys: 5 * n, records: 2000 * n, skills: 50 * n, tools: 50 * n, cases: 10 * n}
}

func (s size) String() string {
	return fmt.Sprintf("%d documents and %d contexts of one user, %d tenants, %d keys, %d ledger records, %d skills in a file, %d upstream tools, %d test cases",
		s.documents, s.contexts, s.tenants, s.keys, s.records, s.skills, s.tools, s.cases)
}

// installation is a gateway's folder and store, filled to a size.
type installation struct {
	gateclient.Site
	size
	// query finds some of the documents.
	query    string
	postgres string
	closers  []func() error
}

func (in *installation) close() (err error) {
	for _, release := range slices.Backward(in.closers) {
		err = errors.Join(err, release())
	}
	return err
}

// newSchema is an empty PostgreSQL store that ends with the installation.
func (in *installation) newSchema() (string, error) {
	url, drop, err := testdb.NewSchema()
	if err == nil {
		in.closers = append(in.closers, drop)
	}
	return url, err
}

// create leaves the gateway running.
func (in *installation) create(postgres bool, text *corpus.Text) (err error) {
	service := httptest.NewServer(&mock.Server{Tools: mock.Tools(in.tools)})
	in.closers = append(in.closers, func() error { service.Close(); return nil })
	directives := fmt.Sprintf("upstream shop mcp %s\nupstream tools http %[1]s {\nbind tenant_id header X-Tenant\n}\nauth keys\n", service.URL)
	if postgres {
		if in.postgres, err = in.newSchema(); err != nil {
			return err
		}
		directives += "store postgres " + in.postgres
	}
	skills, err := corpus.SkillsFile(text.Skills(in.skills))
	if err != nil {
		return err
	}
	site, err := gateclient.Guarded(directives, skills+"- {name: find, search: {collection: docs}}\n")
	if err != nil {
		return err
	}
	in.Site, in.closers = site, append(in.closers, site.Close)
	if err := errors.Join(in.writeInputs(text), in.fillStore(context.Background())); err != nil {
		return err
	}
	if err := in.Start(); err != nil {
		return err
	}
	return in.fillOverHTTP(text)
}

func (in *installation) writeInputs(text *corpus.Text) error {
	var documents, cases strings.Builder
	for i := range in.documents {
		document := text.Document(i)
		fmt.Fprintf(&documents, "%s\n", rawjson.From(document).Bytes())
		in.query = document.Title
	}
	for i := range in.cases {
		fmt.Fprintf(&cases, "- {name: case %d, skill: tool_%[1]d, claims: {sub: ann, org_id: acme}, expect: allowed}\n", i)
	}
	return errors.Join(in.WriteFile("documents.jsonl", documents.String()), in.WriteFile("calls.yaml", cases.String()))
}

// fillStore adds what would take too long through the binary: keys and ledger records.
func (in *installation) fillStore(ctx context.Context) error {
	where := db.Location{DataDir: filepath.Join(in.Dir, "data"), Postgres: in.postgres}
	database, err := db.Open(ctx, where)
	if err != nil {
		return err
	}
	defer database.Close()
	keys := apikeys.New(database)
	for i := range in.keys {
		if _, err := keys.Create(ctx, &apikeys.Key{Owner: fmt.Sprint("service-", i), Fields: map[string]string{"tenant_id": tenant}}); err != nil {
			return err
		}
	}
	var book *ledger.Ledger
	if in.postgres != "" {
		book = ledger.Join(database, slog.Default())
	} else if book, err = ledger.Open(ctx, where.DataDir, slog.Default()); err != nil {
		return err
	}
	calls := traffic.New(in.records)
	for range in.records {
		book.Append(calls.Next())
	}
	return book.Close()
}

func (in *installation) fillOverHTTP(text *corpus.Text) error {
	var group errgroup.Group
	group.SetLimit(8)
	post := func(caller gateclient.Caller, path, body string) {
		group.Go(func() error {
			_, err := caller.Fetch(path, body, "")
			return err
		})
	}
	for i := 1; i < in.tenants; i++ {
		post(in.As(fmt.Sprint("tenant-", i), user, "write:documents"), "/collections/docs/documents", string(rawjson.From(text.Document(i)).Bytes()))
	}
	owner := in.As(tenant, user)
	for i := range in.contexts {
		post(owner, "/contexts", fmt.Sprintf(`{"id":"stored-%d","metadata":{"currency":"USD","topic":"audit of %s"}}`, i, text.Passage(2, 8)))
	}
	return group.Wait()
}
