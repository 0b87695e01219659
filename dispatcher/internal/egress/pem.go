package egress

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"runtime"

	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/memo"
)

// parsedPEM is shared by every profile with the same certificates.
type parsedPEM struct {
	// roots is nil for the system's.
	roots *x509.CertPool
	// identity is empty without mutual TLS.
	identity tls.Certificate
	// digest stands for both of them.
	digest [sha256.Size]byte
}

// Preload parses certificates now, and keeps them parsed until release is called. Call it before you take a lock
// under which you will ask for a Transport or for Sockets, which report any error.
func (d *Dialer) Preload(pem endpoint.TLS) (release func()) {
	if pem == (endpoint.TLS{}) {
		return func() {}
	}
	parsed := d.parse(pem)
	return func() { runtime.KeepAlive(parsed) }
}

func (d *Dialer) parse(pem endpoint.TLS) *memo.Result[parsedPEM] {
	return d.pems.Get(pem, func() (parsed parsedPEM, err error) {
		parsed.digest = sha256.Sum256(fmt.Appendf(nil, "%#v", pem))
		if parsed.roots, err = d.opts.roots(pem); err != nil || pem.Certificate == "" {
			return parsed, err
		}
		if parsed.identity, err = tls.X509KeyPair([]byte(pem.Certificate), []byte(pem.Key)); err != nil {
			return parsed, Error("TLS client certificate cannot be loaded")
		}
		return parsed, nil
	})
}

// roots returns nil for the system's.
func (o *Options) roots(pem endpoint.TLS) (roots *x509.CertPool, err error) {
	switch {
	case pem.CA == "":
		return o.Roots, nil
	case !pem.SystemRoots:
		roots = x509.NewCertPool()
	case o.Roots != nil:
		roots = o.Roots.Clone()
	default:
		if roots, err = x509.SystemCertPool(); err != nil {
			return nil, Error("TLS roots of the system cannot be loaded: " + err.Error())
		}
	}
	roots.AppendCertsFromPEM([]byte(pem.CA))
	return roots, nil
}
