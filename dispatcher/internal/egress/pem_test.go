package egress

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

func TestEgress(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "Egress")
}

var _ = ginkgo.It("parses certificates once for all the profiles that have them", func() {
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	pem := endpoint.TLS{CA: string(bytes.Repeat(certificate, 2)), Certificate: string(certificate), Key: string(key)}
	dialer := NewDialer(Options{})
	first, err := dialer.profile(Profile{TLS: pem})
	Expect(err).NotTo(HaveOccurred())
	runtime.GC()
	second, err := dialer.profile(Profile{TLS: pem, Tenant: true, HTTP1: true})
	Expect(err).NotTo(HaveOccurred())
	Expect(second.tls.RootCAs).To(BeIdenticalTo(first.tls.RootCAs))
})
