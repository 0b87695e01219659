package sender_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// authority is a private CA.
type authority struct{ root tls.Certificate }

func newAuthority() authority {
	GinkgoHelper()
	return authority{sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)}
}

// sign makes a certificate that is self-signed if parent is nil.
func sign(template *x509.Certificate, parent *tls.Certificate) tls.Certificate {
	GinkgoHelper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	Expect(err).NotTo(HaveOccurred())
	leaf, err := x509.ParseCertificate(der)
	Expect(err).NotTo(HaveOccurred())
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func (a authority) issue(name string) tls.Certificate {
	return a.issueUntil(name, time.Now().Add(time.Hour))
}

func (a authority) issueUntil(name string, end time.Time) tls.Certificate {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: end, DNSNames: []string{name}}
	if ip := net.ParseIP(name); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	return sign(template, &a.root)
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (a authority) trustedAt(base string) *webhook.Endpoint {
	ep := endpointAt(base)
	ep.Credentials.TLS.CA = encode("CERTIFICATE", a.root.Leaf.Raw)
	return ep
}

func (a authority) requiredOfClients(s *httptest.Server) {
	s.TLS.ClientAuth, s.TLS.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	s.TLS.ClientCAs.AddCert(a.root.Leaf)
}

func presenting(certificate tls.Certificate) func(*webhook.Endpoint) {
	GinkgoHelper()
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	Expect(err).NotTo(HaveOccurred())
	return func(ep *webhook.Endpoint) {
		ep.Credentials.TLS.Certificate, ep.Credentials.TLS.Key = encode("CERTIFICATE", certificate.Leaf.Raw), encode("PRIVATE KEY", key)
	}
}

var _ = Describe("TLS", func() {
	var (
		f  *fixture
		ca authority
	)
	BeforeEach(func() { f, ca = newFixture(), newAuthority() })

	It("trusts a private CA only for the endpoint that names it", func() {
		f.dns.point("127.0.0.1")
		r := newReceiver(accept, serving(ca.issue("crm.test")))
		base := r.named("https", "crm.test")
		Expect(f.send(ca.trustedAt(base))).To(beDelivered())
		Expect(r.last().TLS.ServerName).To(Equal("crm.test"))

		Expect(f.send(endpointAt(base))).To(failWith("TLS handshake failed: failed to verify certificate"))
		Expect(f.send(newAuthority().trustedAt(base))).To(failWith("TLS handshake failed: failed to verify certificate"))
		Expect(r.requests()).To(HaveLen(1))
	})

	It("refuses a certificate for another name", func() {
		r := newReceiver(accept, serving(ca.issue("127.0.0.2")))
		Expect(f.send(ca.trustedAt(r.URL)).Error).To(MatchRegexp(`^TLS handshake failed: .*valid for 127.0.0.2, not 127.0.0.1`))
	})

	It("refuses a certificate that has expired", func() {
		r := newReceiver(accept, serving(ca.issueUntil("127.0.0.1", time.Now().Add(-time.Hour))))
		Expect(f.send(ca.trustedAt(r.URL)).Error).To(MatchRegexp(`^TLS handshake failed: .*expired`))
	})

	It("refuses versions before 1.2", func() {
		r := newReceiver(accept, serving(ca.issue("127.0.0.1")), func(s *httptest.Server) {
			s.TLS.MinVersion, s.TLS.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
		})
		Expect(f.send(ca.trustedAt(r.URL))).To(failWith("TLS handshake failed: protocol version not supported"))
	})

	It("says so when the port speaks plain HTTP", func() {
		r := newReceiver(accept)
		Expect(f.send(endpointAt("https://" + r.address()))).To(failWith("TLS handshake failed: the receiver does not speak TLS on this port"))
	})

	DescribeTableSubtree("with client certificates", func(http2 bool) {
		var (
			r         *receiver
			anonymous *webhook.Endpoint
		)
		BeforeEach(func() {
			r = newReceiver(accept, serving(ca.issue("127.0.0.1")), ca.requiredOfClients, func(s *httptest.Server) { s.EnableHTTP2 = http2 })
			anonymous = ca.trustedAt(r.URL)
		})
		identity := func(ep *webhook.Endpoint) string {
			GinkgoHelper()
			Expect(f.send(ep)).To(beDelivered())
			return r.last().TLS.PeerCertificates[0].Subject.CommonName
		}

		It("presents each endpoint's own, and a renewed one at once", func() {
			shop := changed(ca.trustedAt(r.URL), presenting(ca.issue("shop")))
			bank := changed(ca.trustedAt(r.URL), presenting(ca.issue("bank")))
			for range 2 {
				Expect(identity(shop)).To(Equal("shop"))
				Expect(identity(bank)).To(Equal("bank"))
			}
			Expect(r.connections()).To(Equal(2))
			Expect(f.send(anonymous)).NotTo(beDelivered())
			Expect(identity(changed(shop, presenting(ca.issue("renewed"))))).To(Equal("renewed"))
		})

		It("says TLS when the receiver wants one and gets none", func() {
			// The refusal races with the request, so one try would prove little.
			for range 50 {
				Expect(f.send(anonymous)).To(And(failWith("TLS refused by the receiver: "), HaveField("Error", ContainSubstring("certificate"))))
			}
		})
	}, Entry("over HTTP/1.1", false), Entry("over HTTP/2", true))

	It("says so when the client's key does not fit its certificate", func() {
		r := newReceiver(accept, serving(ca.issue("127.0.0.1")))
		certificate := ca.issue("shop")
		certificate.PrivateKey = ca.root.PrivateKey
		Expect(f.send(changed(ca.trustedAt(r.URL), presenting(certificate)))).To(failWith("TLS client certificate cannot be loaded"))
	})
})
