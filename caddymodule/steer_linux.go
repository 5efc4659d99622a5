package caddymodule

import (
	"net"
	"os"
	"reflect"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Go listens with Multipath TCP by default, whose sockets steerAway cannot steer.
// The last setting in GODEBUG counts, so an operator's own still does.
func init() {
	_ = os.Setenv("GODEBUG", strings.TrimSuffix("multipathtcp=0,"+os.Getenv("GODEBUG"), ","))
}

// steerAway sends new connections to the socket that has joined listener's
// port, since closing one resets those in its queue. It reports whether it could.
func steerAway(listener net.Listener) bool {
	socket, ok := innermost(listener).(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	// The program picks the second of the port's sockets. While there is only
	// one, the kernel ignores its choice.
	second := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 1}}
	return raw.Control(func(descriptor uintptr) {
		err = unix.SetsockoptSockFprog(int(descriptor), unix.SOL_SOCKET, unix.SO_ATTACH_REUSEPORT_CBPF, &second)
	}) == nil && err == nil
}

// innermost looks through wrappers, which embed what they wrap and have no method for it.
func innermost(listener net.Listener) net.Listener {
	if wrapper := reflect.Indirect(reflect.ValueOf(listener)); wrapper.Kind() == reflect.Struct {
		if field := wrapper.FieldByName("Listener"); field.IsValid() && field.CanInterface() {
			if inner, ok := field.Interface().(net.Listener); ok {
				return innermost(inner)
			}
		}
	}
	return listener
}
