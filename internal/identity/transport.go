package identity

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"syscall"
)

// IssuerTransport uses plain HTTP only inside a private network: whoever can
// alter keys or read secrets on their way can be any caller. The check is on the
// address that is dialled, so it covers service names and redirects.
var IssuerTransport http.RoundTripper = bySecurity{
	secure: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	plain:  &http.Transport{DialContext: (&net.Dialer{Control: dialPrivate}).DialContext, DisableKeepAlives: true},
}

type bySecurity struct{ secure, plain http.RoundTripper }

func (t bySecurity) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "https" {
		return t.secure.RoundTrip(r)
	}
	return t.plain.RoundTrip(r)
}

func dialPrivate(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return checkPrivate(target.Addr())
}

// sharedSpace (RFC 6598) holds the addresses of many clusters and overlay networks.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func checkPrivate(ip netip.Addr) error {
	if ip = ip.Unmap(); ip.IsLoopback() || ip.IsPrivate() || sharedSpace.Contains(ip) {
		return nil
	}
	return fmt.Errorf("an issuer is reached over plain HTTP only at loopback and private addresses, and %s is neither: use https", ip)
}
