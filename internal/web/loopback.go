package web

import (
	"net/netip"
	"net/url"
	"strings"
)

// IsLoopback reports whether an address is this machine's, whatever DNS says.
func IsLoopback(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname())
	return ip.IsLoopback() || strings.EqualFold(address.Hostname(), "localhost")
}
