// Package replica lets the processes that share a PostgreSQL database act as one.
//
// Each is a [Node], with a private listener that only holders of the sealing key
// can use. [Holds] records which of them keeps a session or a connection in its
// memory. A [Link] forwards a caller's request there, and a [Relay] a request
// for an upstream.
package replica

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/seal"
)

// The headers between replicas. They mean nothing on a public listener.
const (
	headerReplica  = "Ctxgate-Replica"
	headerService  = "Ctxgate-Service"
	headerDeclined = "Ctxgate-Declined"
)

const (
	idLength = 16
	// patience is how long a replica has to accept a connection, or to answer a ping.
	patience = 5 * time.Second
	// All tenants' requests share a connection. Its window is larger than those of
	// its streams together, so that bodies which nobody reads yet hold up no other.
	maxStreams       = 250
	streamWindow     = 1 << 20
	connectionWindow = (maxStreams + 1) * streamWindow
)

// Options configure a Node.
type Options struct {
	DB     *db.DB
	Sealer *seal.Sealer
	// Postgres is the database's URL, which gives the default address.
	Postgres string
	Address  Address
	// Leaving reports whether the process has begun to shut down.
	Leaving func() bool
	Log     *slog.Logger
}

// Node is this process among the replicas. It is safe for concurrent use.
type Node struct {
	// ID is new with each start, as is all that the process holds.
	ID string

	options   Options
	roster    *roster
	server    *http.Server
	transport *http.Transport

	mu       sync.Mutex
	services map[string][]*http.Handler // two during a reload, the newest last
}

// Join opens the private listener and announces it. The caller closes the node.
func Join(ctx context.Context, options Options) (*Node, error) {
	if err := options.Address.validate(); err != nil {
		return nil, fmt.Errorf("replica_address: %w", err)
	}
	listener, advertised, err := options.Address.listen(ctx, options.Postgres)
	if err != nil {
		return nil, fmt.Errorf("open the listener for other replicas: %w", err)
	}
	n := &Node{ID: rand.Text()[:idLength], options: options, services: map[string][]*http.Handler{}}
	if n.roster, err = enrol(ctx, options.DB, n.ID, advertised); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	http2 := &http.HTTP2Config{
		SendPingTimeout: patience, PingTimeout: patience,
		MaxConcurrentStreams: maxStreams, MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow,
	}
	n.transport = &http.Transport{
		DialTLSContext: n.dial, Protocols: &protocols, HTTP2: http2, DisableCompression: true,
		IdleConnTimeout: time.Minute, ExpectContinueTimeout: time.Minute,
	}
	n.server = &http.Server{
		Handler: http.HandlerFunc(n.serve), Protocols: &protocols, HTTP2: http2, ReadHeaderTimeout: patience,
		ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelDebug),
	}
	secured := tls.NewListener(listener, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return mutualTLS(options.Sealer) }})
	go func() { _ = n.server.Serve(secured) }() // until Close
	options.Log.InfoContext(ctx, "joined the replicas", "replica", n.ID, "address", advertised)
	return n, nil
}

// Count is how many replicas run, this one included, as last known.
func (n *Node) Count() int { return n.roster.count() }

// Close leaves the replicas. The requests must have been answered.
func (n *Node) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	n.transport.CloseIdleConnections()
	if n.server.Shutdown(ctx) != nil {
		_ = n.server.Close() // its listener is closed already
	}
	return n.roster.leave()
}

// Offer has the handler serve a service, ahead of those that do, until it is withdrawn.
func (n *Node) Offer(service string, handler http.Handler) (withdraw func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.services[service] = append(n.services[service], &handler)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.services[service] = slices.DeleteFunc(n.services[service], func(other *http.Handler) bool { return other == &handler })
		if len(n.services[service]) == 0 {
			delete(n.services, service)
		}
	}
}

func (n *Node) serve(w http.ResponseWriter, r *http.Request) {
	var handler http.Handler
	n.mu.Lock()
	if offered := n.services[r.Header.Get(headerService)]; len(offered) > 0 {
		handler = *offered[len(offered)-1]
	}
	n.mu.Unlock()
	if handler == nil || r.Header.Get(headerReplica) != n.ID { // an earlier process had this address
		Decline(w)
	} else {
		handler.ServeHTTP(w, r)
	}
}
