package egress

import (
	"crypto/tls"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
)

var _ = ginkgo.It("repeats no control character from the names on a receiver's certificate", func() {
	chain, _, err := cert.GenerateSelfSignedCertKey("a\x7f\x1bb.example", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	certificates, err := cert.ParseCertsPEM(chain)
	Expect(err).NotTo(HaveOccurred())
	refusal := &tls.CertificateVerificationError{Err: certificates[0].VerifyHostname("crm.example")}
	Expect(Describe(refusal)).To(HaveSuffix("is valid for a\uFFFD\uFFFDb.example, not crm.example"))
})
