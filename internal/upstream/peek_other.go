//go:build !unix

package upstream

import "net"

// canPeek is false where a closed connection cannot be told from an idle one
// without a goroutine that reads it.
const canPeek = false

func peeker(*net.TCPConn) func() bool { return nil }
