package upstream

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

const hasSockets = true

// socket reads and writes a connection without telling Go's scheduler. No call on
// it can block, but one to a nearby server takes long enough for the scheduler to
// hand the processor to another thread, which costs more than the call.
type socket struct {
	conn *net.TCPConn
	raw  syscall.RawConn
	// The steps are made once, so their arguments and results are here.
	sendStep, readStep func(descriptor uintptr) (done bool)
	data               []byte
	count              int
	err                error
}

func newSocket(conn *net.TCPConn) (s *socket, err error) {
	s = &socket{conn: conn}
	s.sendStep, s.readStep = s.trySend, s.tryRead
	s.raw, err = conn.SyscallConn()
	return s, err
}

// send writes a request and, as a rule, waits until the answer has begun. It fails
// with errStale, having written nothing, if the server has closed or spoken first.
func (s *socket) send(request []byte) error {
	if err := s.run(s.sendStep, request); err != nil || s.count == len(request) {
		return err
	}
	_, err := s.conn.Write(request[s.count:])
	return err
}

// trySend runs as a read, since only there can it wait for the answer without
// first asking for it in vain, and not miss a quick one.
func (s *socket) trySend(descriptor uintptr) (done bool) {
	if s.count > 0 {
		return true
	}
	var next [1]byte
	if _, errno := transfer(syscall.SYS_READ, descriptor, next[:]); errno != syscall.EAGAIN {
		s.err = errStale
		return true
	}
	s.count, _ = transfer(syscall.SYS_WRITE, descriptor, s.data) // send meets the error again
	return s.count < len(s.data)
}

func (s *socket) Read(into []byte) (int, error) {
	if err := s.run(s.readStep, into); err != nil {
		return 0, err
	} else if s.count == 0 && len(into) > 0 {
		return 0, io.EOF
	}
	return s.count, nil
}

func (s *socket) tryRead(descriptor uintptr) (done bool) {
	var errno syscall.Errno
	if s.count, errno = transfer(syscall.SYS_READ, descriptor, s.data); errno != 0 && errno != syscall.EAGAIN {
		s.err = os.NewSyscallError("read", errno)
	}
	return errno != syscall.EAGAIN
}

// run repeats a step each time that there is something to read, until it is done.
func (s *socket) run(step func(uintptr) bool, data []byte) error {
	s.data, s.count, s.err = data, 0, nil
	err := s.raw.Read(step)
	if s.data = nil; err != nil {
		return err
	}
	return s.err
}

func transfer(call, descriptor uintptr, data []byte) (int, syscall.Errno) {
	for {
		count, _, errno := syscall.RawSyscall(call, descriptor, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		if errno == 0 {
			return int(count), 0
		} else if errno != syscall.EINTR {
			return 0, errno
		}
	}
}
