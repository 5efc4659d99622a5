//go:build unix

package upstream

import (
	"errors"
	"net"
	"syscall"
)

const canPeek = true

// peeker makes the test of whether an idle connection is still open, with nothing to read.
func peeker(socket *net.TCPConn) func() bool {
	raw, err := socket.SyscallConn()
	var quiet bool
	peek := func(descriptor uintptr) {
		var next [1]byte
		_, err := syscall.Read(int(descriptor), next[:]) // Go's sockets do not block
		quiet = errors.Is(err, syscall.EAGAIN)
	}
	return func() bool { return err == nil && raw.Control(peek) == nil && quiet }
}
