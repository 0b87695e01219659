package endpoint

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"math/big"
	"strings"
)

// The work of reading an RSA key, and of each handshake with it, grows with the cube of its size.
const (
	maxPrivateKeyBits = 8192
	// maxPrivateKeyBytes is a little more than such a key takes, and so bounds the numbers that are not checked one by one.
	maxPrivateKeyBytes = 5 << 10
	maxCertificateBits = 16384
)

// The errors of a key that is too large. Each reads on from the name of what holds the key.
var (
	ErrPrivateKeyTooLarge  = errors.New("holds a private key that is over the limit of 8192 bits")
	ErrCertificateTooLarge = errors.New("holds a certificate whose RSA key is over the limit of 16384 bits")
)

// CheckKeySizes refuses PEM text that has a key too large to work with quickly. It passes over what it cannot read.
func CheckKeySizes(text []byte) error {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		switch {
		case strings.HasSuffix(block.Type, "PRIVATE KEY") && privateKeyTooLarge(block.Bytes):
			return ErrPrivateKeyTooLarge
		case block.Type == "CERTIFICATE" && certificateTooLarge(block.Bytes):
			return ErrCertificateTooLarge
		}
	}
	return nil
}

func certificateTooLarge(der []byte) bool {
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return false
	}
	key, isRSA := certificate.PublicKey.(*rsa.PublicKey)
	return isRSA && key.N.BitLen() > maxCertificateBits
}

// privateKeyTooLarge reads the numbers itself, since x509's parsers compute with them.
func privateKeyTooLarge(der []byte) bool {
	if len(der) > maxPrivateKeyBytes {
		return true
	}
	var pkcs8 struct {
		Version   int
		Algorithm asn1.RawValue
		Key       []byte
	}
	if _, err := asn1.Unmarshal(der, &pkcs8); err == nil {
		der = pkcs8.Key
	}
	var pkcs1 struct {
		Version       int
		N, E, D, P, Q *big.Int
	}
	if _, err := asn1.Unmarshal(der, &pkcs1); err != nil {
		return false
	}
	return pkcs1.N.BitLen() > maxPrivateKeyBits || max(pkcs1.P.BitLen(), pkcs1.Q.BitLen()) > maxPrivateKeyBits/2
}
