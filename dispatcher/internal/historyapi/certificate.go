package historyapi

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
)

// TLSConfig reads tls.crt and tls.key for each handshake. Kube-apiserver keeps its connections, so
// handshakes are rare, and a certificate that arrives late or is renewed needs no restart.
func TLSConfig(dir string, log logr.Logger) *tls.Config {
	logThrottle := rate.Sometimes{Interval: time.Minute}
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		// Access verifies the client's certificate.
		ClientAuth: tls.RequestClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
			if err != nil {
				logThrottle.Do(func() { log.Error(err, "The history API is waiting for a usable certificate in --history-cert-dir") })
				return nil, fmt.Errorf("no certificate yet: %w", err)
			}
			return &pair, nil
		},
	}
}
