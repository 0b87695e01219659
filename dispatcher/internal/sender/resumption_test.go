package sender_test

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func acceptAndClose(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") }

var _ = DescribeTableSubtree("A TLS session", func(version int) {
	var (
		f  *fixture
		ca authority
		r  *receiver
		ep *webhook.Endpoint
	)
	serve := func(changes ...func(*httptest.Server)) {
		r = newReceiver(acceptAndClose, serving(ca.issue("127.0.0.1")), func(s *httptest.Server) {
			s.TLS.MaxVersion, s.TLS.ClientAuth = uint16(version), tls.RequestClientCert
			for _, change := range changes {
				change(s)
			}
		})
		ep = ca.trustedAt(r.URL)
	}
	resumes := func(ep *webhook.Endpoint) bool {
		GinkgoHelper()
		Expect(f.send(ep)).To(beDelivered())
		return r.last().TLS.DidResume
	}
	BeforeEach(func() {
		f, ca = newFixture(), newAuthority()
		serve()
	})

	It("is resumed by the next connection, again and again", func() {
		Expect([]bool{resumes(ep), resumes(ep), resumes(ep)}).To(Equal([]bool{false, true, true}))
		Expect(r.connections()).To(Equal(3))
	})

	It("never shows one endpoint's client certificate for another", func() {
		acme, globex := changed(ep, presenting(ca.issue("acme"))), changed(ca.trustedAt(r.URL), presenting(ca.issue("globex")))
		for _, again := range []bool{false, true} {
			Expect(resumes(acme)).To(Equal(again))
			Expect(r.last().TLS.PeerCertificates).To(ConsistOf(HaveField("Subject.CommonName", "acme")))
			Expect(resumes(globex)).To(Equal(again))
			Expect(r.last().TLS.PeerCertificates).To(ConsistOf(HaveField("Subject.CommonName", "globex")))
			Expect(resumes(ca.trustedAt(r.URL))).To(Equal(again))
			Expect(r.last().TLS.PeerCertificates).To(BeEmpty())
		}
	})

	Context("with an OAuth2 issuer", func() {
		var issuer *receiver
		BeforeEach(func() {
			// The tokens expire at once, so each attempt fetches one.
			issuer = newReceiver(grant(1), serving(ca.issue("127.0.0.1")), func(s *httptest.Server) {
				s.TLS.MaxVersion, s.TLS.ClientAuth = uint16(version), tls.RequestClientCert
			})
		})
		client := func(id string) *webhook.Endpoint { return changed(ca.trustedAt(r.URL), authorizedBy(issuer.URL, id)) }
		handshake := func(ep *webhook.Endpoint) *tls.ConnectionState {
			GinkgoHelper()
			Expect(f.send(ep)).To(beDelivered())
			return issuer.last().TLS
		}

		It("never shows one endpoint's client certificate for another", func() {
			for _, name := range []string{"acme", "globex"} {
				ep := changed(client("shop"), presenting(ca.issue(name)))
				Expect(handshake(ep).PeerCertificates).To(ConsistOf(HaveField("Subject.CommonName", name)))
			}
			Expect(handshake(client("shop")).PeerCertificates).To(BeEmpty())
		})

		It("is resumed only by the same client", func() {
			Expect(handshake(client("shop")).DidResume).To(BeFalse())
			Expect(handshake(client("shop")).DidResume).To(BeTrue())
			Expect(handshake(client("bank")).DidResume).To(BeFalse())
		})

		It("is not resumed for deliveries, which trust fewer authorities", func() {
			Expect(f.send(changed(ca.trustedAt(issuer.URL), authorizedBy(issuer.URL, "shop")))).To(beDelivered())
			Expect(issuer.requests()).To(And(HaveLen(2), HaveEach(HaveField("TLS.DidResume", false))))
		})
	})

	It("is not shared with an endpoint that has other headers, or does not trust the server", func() {
		Expect(resumes(ep)).To(BeFalse())
		Expect(resumes(changed(ca.trustedAt(r.URL), func(ep *webhook.Endpoint) {
			ep.Credentials.Headers = http.Header{"Authorization": {"Bearer other"}}
		}))).To(BeFalse())
		Expect(f.send(newAuthority().trustedAt(r.URL))).To(failWith("TLS handshake failed: failed to verify certificate"))
	})

	It("does not take a tenant past the guard", func() {
		f = newFixture(guardedBy(egress.Guard{AllowCIDRs: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}))
		Expect(resumes(ep)).To(BeFalse())
		tenants := changed(ca.trustedAt(r.URL), func(ep *webhook.Endpoint) { ep.Tenant = "acme" })
		Expect(f.send(tenants)).To(failWith("egress refused: 127.0.0.1 is not a public address"))
	})

	It("fails no attempt at a server that refuses its own tickets", func() {
		serve(func(s *httptest.Server) {
			s.TLS.UnwrapSession = func(ticket []byte, _ tls.ConnectionState) (*tls.SessionState, error) {
				if len(ticket) == 0 {
					return nil, nil
				}
				return nil, errors.New("no session context")
			}
		})
		Expect([]bool{resumes(ep), resumes(ep), resumes(ep)}).To(HaveEach(BeFalse()))
	})
}, Entry("of version 1.2", tls.VersionTLS12), Entry("of version 1.3", tls.VersionTLS13))
