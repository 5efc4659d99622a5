//go:build !linux

package upstream

import (
	"errors"
	"io"
	"net"
)

// hasSockets is false where a Pool leaves every request to net/http.
const hasSockets = false

type socket struct{ io.Reader }

func newSocket(*net.TCPConn) (*socket, error) { return nil, errors.ErrUnsupported }

func (*socket) send([]byte) error { return errors.ErrUnsupported }
