//go:build postgres

package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

// mortalConn, once dead, takes one more write and is then reset, as a socket is whose peer has ended.
type mortalConn struct {
	net.Conn
	dead atomic.Bool
}

func (c *mortalConn) Write(p []byte) (int, error) {
	if c.dead.Load() {
		return len(p), c.Close()
	}
	return c.Conn.Write(p)
}

func TestARequestOutlivesADeadConnectionAndNeverRunsTwice(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	holder, sender := join(t, url, 1), join(t, url, 1)
	var newest atomic.Pointer[mortalConn]
	var gone atomic.Bool
	sender.transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if gone.Load() {
			return nil, ErrNotThere
		}
		socket, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		newest.Store(&mortalConn{Conn: socket})
		config, _ := mutualTLS(sender.options.Sealer)
		conn := tls.Client(newest.Load(), config)
		return conn, conn.HandshakeContext(ctx)
	}
	var runs atomic.Int64
	holder.Offer("run", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if runs.Add(1); string(body) == "break" {
			newest.Load().Close()
		}
	}))
	run := func(body string, wantRuns int64) error {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
		response, err := sender.send(holder.ID, "run", request, []byte(body))
		if err == nil {
			response.Body.Close()
		}
		if got := runs.Swap(0); got != wantRuns {
			t.Errorf("%q ran %d times: %v", body, got, err)
		}
		return err
	}
	if err := run("break", 1); !fault.Is(err, fault.Unavailable) || errors.Is(err, ErrNotThere) {
		t.Errorf("a request that broke off got %v", err)
	}
	for _, body := range []string{"first", "after the connection died", ""} {
		if err := run(body, 1); err != nil {
			t.Errorf("%q got %v", body, err)
		}
		newest.Load().dead.Store(true)
	}
	unsendable, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
	unsendable.Host = "a b"
	if _, err := sender.send(holder.ID, "run", unsendable, nil); err == nil || errors.Is(err, ErrNotThere) { //nolint:bodyclose // there is none
		t.Errorf("a request's own fault gave %v", err)
	}
	gone.Store(true)
	if err := run("after the replica ended", 0); !errors.Is(err, ErrNotThere) {
		t.Errorf("a request for a replica that had ended got %v", err)
	}
}
