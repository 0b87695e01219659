package sender_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// besides makes a server listen on another loopback address, at the port of r.
func besides(r *receiver, address string) func(*httptest.Server) {
	return func(s *httptest.Server) {
		GinkgoHelper()
		_, port, _ := net.SplitHostPort(r.address())
		Expect(s.Listener.Close()).To(Succeed())
		var err error
		s.Listener, err = net.Listen("tcp", net.JoinHostPort(address, port))
		Expect(err).NotTo(HaveOccurred())
	}
}

var _ = Describe("A host's address", func() {
	var f *fixture
	BeforeEach(func() {
		f = newFixture()
		f.dns.point("127.0.0.1")
	})
	queriesFor := func(ep *webhook.Endpoint) int64 {
		GinkgoHelper()
		before := f.dns.queries.Load()
		Expect(f.send(ep)).To(beDelivered())
		return f.dns.queries.Load() - before
	}

	It("is asked for once in 30 s, and then with one query", func() {
		ep := endpointAt(newReceiver(acceptAndClose).named("http", knownName))
		Expect(queriesFor(ep)).To(BeNumerically(">=", 2))
		f.dnsClock.Step(29 * time.Second)
		Expect(queriesFor(ep)).To(BeZero())
		f.dnsClock.Step(time.Second)
		Expect(queriesFor(ep)).To(BeEquivalentTo(1))
		Expect(queriesFor(ep)).To(BeZero())
	})

	It("is looked up again within the attempt if nothing listens there", func() {
		old := newReceiver(acceptAndClose)
		moved := newReceiver(acceptAndClose, besides(old, "127.0.0.2"))
		ep := endpointAt(old.named("http", knownName))
		Expect(f.send(ep)).To(beDelivered())
		old.Close()
		f.dns.point("127.0.0.2")
		Expect(f.send(ep)).To(beDelivered())
		Expect(moved.requests()).To(HaveLen(1))
	})

	It("is judged by the guard for a tenant, though another endpoint has been there", func() {
		f = newFixture(guardedBy(egress.Guard{AllowCIDRs: loopback}))
		f.dns.point("127.0.0.1")
		ca := newAuthority()
		base := newReceiver(accept, serving(ca.issue(knownName))).named("https", knownName)
		Expect(f.send(ca.trustedAt(base))).To(beDelivered())
		tenants := changed(ca.trustedAt(base), func(ep *webhook.Endpoint) { ep.Tenant = "acme" })
		Expect(f.send(tenants)).To(failWith("egress refused: 127.0.0.1 is not a public address"))
	})

	It("is judged by the guard when a later answer changes it", func() {
		f = newFixture(guardedBy(egress.Guard{AllowHTTP: true, AllowCIDRs: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}))
		f.dns.point("127.0.0.1")
		allowed := newReceiver(acceptAndClose)
		refused := newReceiver(acceptAndClose, besides(allowed, "127.0.0.2"))
		ep := endpointAt(allowed.named("http", knownName))
		for range 2 {
			Expect(f.send(ep)).To(beDelivered())
			f.dnsClock.Step(30 * time.Second)
		}
		f.dns.point("127.0.0.2")
		Expect(f.send(ep)).To(failWith("egress refused: 127.0.0.2 is not a public address"))
		Expect(refused.requests()).To(BeEmpty())
	})

	DescribeTableSubtree("with a connection that stays in use", func(http2 bool) {
		var (
			old, moved *receiver
			ep         *webhook.Endpoint
		)
		BeforeEach(func() {
			ca := newAuthority()
			version := func(s *httptest.Server) { s.EnableHTTP2 = http2 }
			old = newReceiver(func(w http.ResponseWriter, req *http.Request) {
				if req.Header.Get("Webhook-Id") != job.EventID {
					hang(w, req)
				}
			}, serving(ca.issue(knownName)), version)
			moved = newReceiver(accept, serving(ca.issue(knownName)), version, besides(old, "127.0.0.2"))
			ep = ca.trustedAt(old.named("https", knownName))
			// This request keeps a connection from ever being idle. The receiver's end fails it.
			endless := job
			endless.EventID = "evt_endless"
			go f.Send(GinkgoT().Context(), ep, endless)
			Eventually(old.requests).Should(HaveLen(1))
			Expect(f.send(ep)).To(beDelivered())
		})

		It("is left within a minute of the host's move", func() {
			f.dns.point("127.0.0.2")
			f.dnsClock.Step(50 * time.Second)
			Eventually(func(g Gomega) {
				g.Expect(f.send(ep)).To(beDelivered())
				g.Expect(moved.requests()).NotTo(BeEmpty())
			}).Should(Succeed())
		})

		It("is kept while the host has it", func() {
			connections := old.connections()
			for range 3 {
				before, waiting := f.dns.queries.Load(), f.dnsClock.Waiters()
				f.dnsClock.Step(50 * time.Second)
				Eventually(f.dnsClock.Waiters).Should(Equal(waiting))
				Expect(f.dns.queries.Load()).To(BeNumerically(">", before))
				Expect(f.send(ep)).To(beDelivered())
			}
			Expect(old.connections()).To(Equal(connections))
		})
	}, Entry("over HTTP/1.1", false), Entry("over HTTP/2", true))
})
