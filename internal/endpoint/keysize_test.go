package endpoint_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"math/big"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("The size of a key", func() {
	number := func(bits uint) *big.Int {
		return new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), bits), big.NewInt(1))
	}
	// check puts the block behind an ordinary certificate and key.
	check := func(kind string, der []byte) error {
		certPEM, keyPEM := keyPair()
		return endpoint.CheckKeySizes(append([]byte(certPEM+keyPEM), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...))
	}

	DescribeTable("is checked in both forms of a private one", func(modulus, prime int, want OmegaMatcher) {
		n, p := number(uint(modulus)), number(uint(prime))
		pkcs1, err := asn1.Marshal([]*big.Int{big.NewInt(0), n, big.NewInt(65537), n, p, p, p, p, p})
		Expect(err).NotTo(HaveOccurred())
		pkcs8, err := asn1.Marshal([]any{0, pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 1}}, pkcs1})
		Expect(err).NotTo(HaveOccurred())
		Expect(check("RSA PRIVATE KEY", pkcs1)).To(want)
		Expect(check("PRIVATE KEY", pkcs8)).To(want)
	},
		Entry("at the limit", 8192, 4096, Succeed()),
		Entry("with a larger modulus", 8193, 4096, MatchError(endpoint.ErrPrivateKeyTooLarge)),
		Entry("with a larger prime", 2048, 4097, MatchError(endpoint.ErrPrivateKeyTooLarge)),
	)

	DescribeTable("is checked in a certificate", func(bits int, want OmegaMatcher) {
		template := &x509.Certificate{SerialNumber: big.NewInt(1)}
		signer := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		der, err := x509.CreateCertificate(rand.Reader, template, template, &rsa.PublicKey{N: number(uint(bits)), E: 65537}, signer)
		Expect(err).NotTo(HaveOccurred())
		Expect(check("CERTIFICATE", der)).To(want)
	},
		Entry("at the limit", 16384, Succeed()),
		Entry("past it", 16385, MatchError(endpoint.ErrCertificateTooLarge)),
	)
})
