package replica

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"time"

	"github.com/ctxgate/ctxgate/internal/seal"
)

const serverName = "replica.invalid"

// mutualTLS is the configuration of either end, which trusts whoever has the
// sealing key. It is made for each connection, since a restore can change the key.
func mutualTLS(sealer *seal.Sealer) (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(sealer.Derive("replica tls"))
	never := time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC) // RFC 5280, 4.1.2.5
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ctxgate installation"}, NotAfter: never, BasicConstraintsValid: true, IsCA: true, KeyUsage: x509.KeyUsageCertSign,
	}
	replica := &x509.Certificate{Subject: pkix.Name{CommonName: "ctxgate replica"}, NotAfter: never, DNSNames: []string{serverName}}
	root, rootErr := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	leaf, leafErr := x509.CreateCertificate(rand.Reader, replica, authority, key.Public(), key)
	trusted, err := x509.ParseCertificate(root)
	if err := errors.Join(rootErr, leafErr, err); err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(trusted)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2"}, ServerName: serverName, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}},
		RootCAs:      roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}
