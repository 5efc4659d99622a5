package app

import (
	"fmt"
	"path/filepath"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/documents"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

type indexKeys string

// OpenIndex opens the tenants' documents, which a running gateway may have open too.
func OpenIndex(settings *config.Config) (*ftsindex.Store, error) {
	search := settings.Search
	return ftsindex.Open(filepath.Join(settings.DataDir, "tenants"), ftsindex.Options{
		CacheBytes: search.CacheBytes, StopWords: search.StopWords, Synonyms: search.Synonyms,
	})
}

func indexKey(settings *config.Config) indexKeys {
	return indexKeys(fmt.Sprintf("%q %#v", settings.DataDir, settings.Search))
}

func (a *App) openLibrary() (*documents.Library, error) {
	index, err := share(a, indexKey(a.Config), func() (*ftsindex.Store, error) { return OpenIndex(a.Config) })
	if err != nil {
		return nil, err
	}
	transport := upstream.NewPool()
	a.cleanups = append(a.cleanups, transport.CloseIdleConnections)
	return &documents.Library{Store: index, Zone: a.Policy.Zone, Transport: transport, Log: a.host.Log}, nil
}
