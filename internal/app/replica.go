package app

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/limits"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/replica"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// memberKey names a member that outlives a reload.
type memberKey struct {
	database *db.DB
	address  replica.Address
	serves   bool
}

// member is this process's place among those that share its database.
type member struct {
	holds *replica.Holds
	// These are nil with SQLite, and in a command.
	node *replica.Node
	bank *limits.Bank
}

func (a *App) joinReplicas(ctx context.Context) (*member, error) {
	state := a.State
	key := memberKey{state.DB, a.Config.Replica, a.serves()}
	if err := a.expandAll(&key.address.Listen, &key.address.Advertise); err != nil {
		return nil, &config.Error{Part: "replica_address", Err: err}
	}
	return share(a, key, func() (*member, error) {
		if !state.DB.Shared() || !key.serves {
			return &member{holds: replica.NewHolds(state.DB, "")}, nil
		}
		node, err := replica.Join(ctx, replica.Options{
			DB: state.DB, Sealer: state.Sealer, Postgres: a.Config.Postgres, Address: key.address, Leaving: a.host.Exiting, Log: a.host.Log,
		})
		if err != nil {
			return nil, err
		}
		bank := limits.OpenBank(limits.BankOptions{DB: state.DB, Replica: node.ID, Replicas: node.Count, Pseudonym: state.Sealer.Pseudonym})
		return &member{replica.NewHolds(state.DB, node.ID), node, bank}, nil
	})
}

func (m *member) Close() error {
	if m.node == nil {
		return nil
	}
	return errors.Join(m.bank.Close(), m.node.Close())
}

func (a *App) serves() bool { return a.host.Exiting != nil }

// name is the same for this gateway in every replica.
func (a *App) name() string { return fmt.Sprintf("%q %d", a.Config.Path, a.host.Ordinal) }

// serviceName can stand in a header, whatever it is made of.
func (a *App) serviceName(parts ...any) string {
	digest := sha256.Sum256(rawjson.From(append(parts, a.name())).Bytes())
	return hex.EncodeToString(digest[:16])
}

// relayed makes replicas share an MCP upstream's processes and sessions. Only
// those that agree on its settings do, apart from where its files are.
func (a *App) relayed(u config.Upstream, client replica.Client) upstream.Upstream {
	if a.Config.Postgres == "" {
		return client
	}
	if u.Command = slices.Clone(u.Command); len(u.Command) > 0 {
		u.Command[0] = filepath.Base(u.Command[0])
	}
	shared := clientSettings(&u).Shared
	relay := &replica.Relay{Client: client, Service: a.serviceName(u.Name, u.Kind, u.URL, u.Command, shared), Shared: shared, Stopping: a.stopping}
	a.relays = append(a.relays, relay)
	return relay
}

// link is nil if there can be no other replica.
func (a *App) link(m *member) *replica.Link {
	if m.node == nil {
		return nil
	}
	for _, relay := range a.relays {
		relay.Node, relay.Holds = m.node, m.holds
	}
	return &replica.Link{Node: m.node, Service: a.serviceName(), Inspect: func(r *http.Request) {
		if a.clientIP(r); a.logins.Caddy != nil {
			_, _ = a.Gateway.Authenticator.Authenticate(r) // for what it reads
		}
	}}
}

// offer serves the other replicas until withdraw is called.
func (a *App) offer(link *replica.Link) (withdraw func()) {
	var withdrawals []func()
	if link != nil {
		withdrawals = append(withdrawals, link.Offer(a.held(a.Router.ServeForwarded)))
		for _, relay := range a.relays {
			withdrawals = append(withdrawals, link.Node.Offer(relay.Service, a.held(relay.ServeHTTP)))
		}
	}
	return func() {
		for _, withdraw := range withdrawals {
			withdraw()
		}
	}
}

// held keeps the gateway open while it serves a request.
func (a *App) held(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		a.Gateway.Hold()
		defer a.Gateway.Release()
		serve(w, r)
	}
}
