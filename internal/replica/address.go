package replica

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
)

// Address says where a replica takes the others' requests. Each part is
// HOST:PORT, of which either side may be empty.
type Address struct {
	// Listen defaults to the local address that reaches PostgreSQL, and a free port.
	Listen string `json:"listen,omitempty"`
	// Advertise is what the others dial, if that differs.
	Advertise string `json:"advertise,omitempty"`
}

func (a Address) validate() error {
	for _, part := range []string{a.Listen, a.Advertise} {
		_, port, err := net.SplitHostPort(cmp.Or(part, ":"))
		if _, notPort := strconv.ParseUint(cmp.Or(port, "0"), 10, 16); err != nil || notPort != nil {
			return errors.New("write HOST:PORT, :PORT or HOST:, as in 10.0.0.5:7946")
		}
	}
	return nil
}

// listen needs an address that is valid.
func (a Address) listen(ctx context.Context, postgres string) (listener net.Listener, advertised string, err error) {
	host, port, _ := net.SplitHostPort(a.Listen)
	own := host
	if host == "" || net.ParseIP(host).IsUnspecified() {
		if own, err = facing(ctx, postgres); err != nil {
			return nil, "", err
		}
	}
	if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(host, own), port)); err != nil {
		return nil, "", err
	}
	_, bound, _ := net.SplitHostPort(listener.Addr().String())
	host, port, _ = net.SplitHostPort(a.Advertise)
	return listener, net.JoinHostPort(cmp.Or(host, own), cmp.Or(port, bound)), nil
}

// facing is the local address by which this machine reaches PostgreSQL.
func facing(ctx context.Context, postgres string) (string, error) {
	config, err := pgconn.ParseConfig(postgres)
	if err != nil { // its text may quote the password
		return "", errors.New("the URL of the store cannot be read")
	}
	for _, server := range append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port}}, config.Fallbacks...) {
		network, address := pgconn.NetworkAddress(server.Host, server.Port)
		if network == "unix" {
			return "127.0.0.1", nil
		}
		var conn net.Conn
		if conn, err = (&net.Dialer{Timeout: patience}).DialContext(ctx, network, address); err == nil {
			host, _, _ := net.SplitHostPort(conn.LocalAddr().String())
			return host, conn.Close()
		}
	}
	return "", err
}
