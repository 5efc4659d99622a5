//go:build postgres

package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/seal"
	"github.com/ctxgate/ctxgate/internal/testdb"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/web"
)

func join(t *testing.T, url string, key byte) *Node {
	t.Helper()
	n, err := Join(t.Context(), Options{
		DB: testdb.Open(t, db.Location{Postgres: url}), Postgres: url, Sealer: seal.New(seal.Key{key}),
		Leaving: func() bool { return false }, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	})
	return n
}

func TestOnlyHoldersOfTheKeyAreServed(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	server := join(t, url, 1)
	var served atomic.Int64
	server.Offer("count", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Add(1) }))
	ask := func(from *Node, service string) error {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		response, err := from.send(server.ID, service, request, nil)
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	peer := join(t, url, 1)
	if err := ask(peer, "count"); err != nil {
		t.Error(err)
	}
	for _, err := range []error{ask(peer, "other"), ask(join(t, url, 2), "count")} {
		if !errors.Is(err, ErrNotThere) {
			t.Errorf("got %v", err)
		}
	}
	foreign, _ := mutualTLS(seal.New(seal.Key{2}))
	for _, certificates := range [][]tls.Certificate{nil, foreign.Certificates} {
		config, _ := mutualTLS(server.options.Sealer)
		config.Certificates = certificates
		stranger := join(t, url, 1)
		stranger.transport.DialTLSContext = (&tls.Dialer{Config: config}).DialContext
		if ask(stranger, "count") == nil {
			t.Error("a client without the key was answered")
		}
	}
	if served.Load() != 1 {
		t.Errorf("%d requests were served", served.Load())
	}
}

func TestAHolderLearnsThatItWasReplaced(t *testing.T) {
	t.Parallel()
	database := testdb.Open(t, db.Location{Postgres: testdb.Postgres(t)})
	a, b, c := NewHolds(database, "a"), NewHolds(database, "b"), NewHolds(database, "c")
	hold := Hold{Name: "session", First: "a", Expires: time.Now().Add(time.Hour)}
	route := func(h *Holds) (servedBy string, err error) {
		here, err := h.Route(t.Context(), hold, func(holder string) error {
			if servedBy = holder; holder == "a" {
				return ErrNotThere
			}
			return nil
		})
		if here {
			servedBy = h.self
		}
		return servedBy, err
	}
	for i, h := range []*Holds{a, b, c, a} {
		if i == 3 {
			a.known.Set(hold.Name, belief{"a", time.Now().Add(-recheck)})
		}
		if got, err := route(h); got != string("abbb"[i]) || err != nil {
			t.Errorf("request %d was served by %q: %v", i, got, err)
		}
	}
	if err := b.End(t.Context(), hold); err != nil {
		t.Fatal(err)
	}
	for _, h := range []*Holds{b, NewHolds(database, "d")} {
		if _, err := route(h); !errors.Is(err, ErrEnded) {
			t.Errorf("%s got %v", h.self, err)
		}
	}
}

type stateful func(*upstream.Request) (*rawjson.Node, error)

func (stateful) Stateless() bool { return false }

func (s stateful) Do(_ context.Context, r *upstream.Request, _ upstream.Sink) (*rawjson.Node, error) {
	return s(r)
}

func TestARelayKeepsRequestsAndFailures(t *testing.T) {
	t.Parallel()
	if sent, all := reflect.TypeFor[order]().NumField()-1, reflect.TypeFor[upstream.Request]().NumField(); sent != all {
		t.Errorf("an order has %d of a request's %d fields", sent, all)
	}
	failures := map[string]error{
		"protocol": &mcp.Error{Code: -32000, Message: "no", Data: []byte(`{"n":1}`), Status: http.StatusNotFound},
		"refused":  fault.New(fault.UpstreamFailed, "refused").Because(fmt.Errorf("401: %w", upstream.ErrRefused)),
	}
	url := testdb.Postgres(t)
	var relays []*Relay
	for i := range 2 {
		n := join(t, url, 1)
		relay := &Relay{Service: "shop", Node: n, Holds: NewHolds(n.options.DB, n.ID), Stopping: t.Context()}
		relay.Client = stateful(func(r *upstream.Request) (*rawjson.Node, error) {
			if r.Recipient.Tenant != "acme" || r.Recipient.Served == nil {
				t.Errorf("the answer is for %+v", r.Recipient)
			}
			return r.Params.Set("at", rawjson.From(i)).Set("key", rawjson.String(r.Credential.Get("Key"))), failures[r.Method]
		})
		n.Offer(relay.Service, relay)
		relays = append(relays, relay)
	}
	do := func(r *Relay, method string) (*rawjson.Node, error) {
		params := rawjson.Raw([]byte(`{"n":9007199254740993}`))
		return r.Do(t.Context(), &upstream.Request{
			Method: method, Owner: "ann", Params: params, Credential: http.Header{"Key": {"k"}},
			Recipient: &web.Recipient{Caller: web.Caller{Tenant: "acme"}, Served: t.Context().Done()},
		}, upstream.Discard)
	}
	for _, relay := range relays {
		if result, err := do(relay, "call"); string(result.Bytes()) != `{"n":9007199254740993,"at":0,"key":"k"}` {
			t.Errorf("got %s, %v", result.Bytes(), err)
		}
	}
	if _, err := do(relays[1], "protocol"); !reflect.DeepEqual(err, failures["protocol"]) {
		t.Errorf("got %#v", err)
	}
	if _, err := do(relays[1], "refused"); !fault.Is(err, fault.UpstreamFailed) || !errors.Is(err, upstream.ErrRefused) {
		t.Errorf("got %v", err)
	}
}
