package tenantdata

import (
	"crypto/rand"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestABusyKeyLeavesNothingBehindAnErasure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, where := t.Context(), testdb.SQLite(t)
		d := Directory{State: must(app.OpenState(ctx, where, slog.Default())), Location: where}
		defer d.Close()
		d.Index = must(app.OpenIndex(&config.Config{DataDir: where.DataDir}, d.DB, slog.Default()))
		defer d.Index.Close()

		secret := must(d.APIKeys.Create(ctx, &apikeys.Key{Owner: "job", Fields: map[string]string{"tenant_id": "acme"}}))
		door := d.APIKeys.Authenticator(apikeys.Gateway{Realms: identity.Realms{""}, Bindings: []apikeys.Binding{{Field: "tenant_id", Claim: "org"}}})
		request := &http.Request{Header: http.Header{identity.HeaderAPIKey: {secret}}}
		call := func() error {
			if _, err := door.Authenticate(request); err != nil {
				return err
			}
			key := contexts.Key{Owner: identity.Owner{Tenant: "acme", Subject: "key:job"}, ID: rand.Text()}
			must(d.Contexts.Update(ctx, key, time.Now(), func(*contexts.Record) (*contexts.Record, error) { return new(contexts.Record), nil }))
			return nil
		}
		must(0, call())
		var caller sync.WaitGroup
		caller.Go(func() {
			for ticks := time.Tick(10 * time.Millisecond); call() == nil; {
				<-ticks
			}
		})
		must(0, d.Erase(ctx, Tenant{Name: "acme"}))
		caller.Wait()
		if left := must(d.List(ctx)); len(left) > 0 {
			t.Errorf("left: %+v", left)
		}
	})
}
