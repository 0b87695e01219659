package endpoint

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"unique"
	"unsafe"

	corev1 "k8s.io/api/core/v1"

	"github.com/entrega-dev/entrega/internal/memo"
)

// pemVerdicts lets the endpoints that share a Secret, and the many versions of one endpoint, share one parse of it.
var pemVerdicts = memo.NewVerdicts(4096)

// InternedPEM is a Secret's authorities, client certificate and key, as text.
type InternedPEM [3]unique.Handle[string]

// InternPEM lets all users of a Secret share one copy of its PEM text, for as long as somebody holds the result.
func InternPEM(secret *corev1.Secret) InternedPEM {
	ca, certificate, key := pemEntries(secret)
	// Make copies a text that is new to it, so the lookup itself needs no copy.
	intern := func(pem []byte) unique.Handle[string] {
		return unique.Make(unsafe.String(unsafe.SliceData(pem), len(pem)))
	}
	return InternedPEM{intern(ca), intern(certificate), intern(key)}
}

// pemEntries returns a Secret's authorities, client certificate and key. They share memory with it.
func pemEntries(secret *corev1.Secret) (ca, certificate, key []byte) {
	return withoutBOM(secret.Data[corev1.ServiceAccountRootCAKey]), withoutBOM(secret.Data[corev1.TLSCertKey]),
		withoutBOM(secret.Data[corev1.TLSPrivateKeyKey])
}

// pemProblem names a key that is too large. For any other error it has the given message, since a parser can quote the entry.
func pemProblem(err error, secret *corev1.Secret, message string) *Problem {
	if errors.Is(err, ErrPrivateKeyTooLarge) || errors.Is(err, ErrCertificateTooLarge) {
		return problemf(ReasonInvalidSecret, "Secret %q %v. Use a smaller key.", secret.Name, err)
	}
	return problemf(ReasonInvalidSecret, "%s", message)
}

func checkAuthorities(ca []byte) error {
	return pemVerdicts.Check(func() error {
		if err := CheckKeySizes(ca); err != nil {
			return err
		}
		if !x509.NewCertPool().AppendCertsFromPEM(ca) {
			return errors.New("no certificate")
		}
		return nil
	}, ca)
}

func checkKeyPair(certificate, key []byte) error {
	return pemVerdicts.Check(func() error {
		if err := cmp.Or(CheckKeySizes(certificate), CheckKeySizes(key)); err != nil {
			return err
		}
		_, err := tls.X509KeyPair(certificate, key)
		return err
	}, certificate, key)
}
