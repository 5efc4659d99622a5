package app

import (
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// IndexFolder holds a replica's disposable files, apart from those that hold documents on SQLite.
const IndexFolder = "index"

// indexKey names an index that outlives a reload, along with its database.
type indexKey struct {
	database *db.DB
	search   string
}

// OpenIndex opens the tenants' documents, which a running gateway may have open
// too. Close it before the database.
func OpenIndex(settings *config.Config, database *db.DB, log *slog.Logger) (*ftsindex.Store, error) {
	search, folder := settings.Search, "tenants"
	options := ftsindex.Options{CacheBytes: search.CacheBytes, StopWords: search.StopWords, Synonyms: search.Synonyms, Log: log}
	if database.Shared() {
		folder = IndexFolder
		options.Source = documents.NewSource(database)
	}
	return ftsindex.Open(filepath.Join(settings.DataDir, folder), options)
}

func (a *App) openLibrary() (*documents.Library, error) {
	key := indexKey{a.State.DB, fmt.Sprintf("%#v", a.Config.Search)}
	index, err := share(a, key, func() (*ftsindex.Store, error) {
		index, err := OpenIndex(a.Config, a.State.DB, a.host.Log)
		if err == nil && a.serves() {
			index.KeepCurrent()
		}
		return index, err
	})
	if err != nil {
		return nil, err
	}
	transport := upstream.NewPool()
	a.cleanups = append(a.cleanups, transport.CloseIdleConnections)
	return &documents.Library{Store: index, Zone: a.Policy.Zone, Transport: transport, Log: a.host.Log}, nil
}
