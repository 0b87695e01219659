package sender_test

import (
	"io"
	"net/http"
	"net/netip"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
)

// tunnelTo connects every tunnel to one receiver, whatever address was asked for.
func tunnelTo(r *receiver) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
			splice(conn, r.address(), func() bool { return false })
		}
	}
}

func through(proxy string) func(*sender.Options) {
	GinkgoHelper()
	parsed, err := url.Parse(proxy)
	Expect(err).NotTo(HaveOccurred())
	return func(opts *sender.Options) { opts.Egress.Proxy = parsed }
}

var _ = Describe("The egress proxy", func() {
	// The proxy is at 127.0.0.1, which this guard refuses: it judges only the target.
	narrow := guardedBy(egress.Guard{AllowHTTP: true, AllowCIDRs: []netip.Prefix{netip.MustParsePrefix("127.0.0.7/32")}})

	It("is asked for the address that the guard passed, while TLS checks the name", func() {
		ca := newAuthority()
		r := newReceiver(accept, serving(ca.issue("crm.test")), overHTTP2)
		proxy := newReceiver(tunnelTo(r))
		f := newFixture(narrow, through("http://entrega:p%40ss@"+proxy.address()))
		f.dns.point("127.0.0.6", "127.0.0.7")

		Expect(f.send(ca.trustedAt("https://crm.test"))).To(beDelivered())
		Expect(proxy.requests()).To(ConsistOf(And(HaveField("Method", http.MethodConnect), HaveField("RequestURI", "127.0.0.7:443"))))
		Expect(proxy.last().Header.Get("Proxy-Authorization")).To(Equal("Basic ZW50cmVnYTpwQHNz"))
		Expect(r.last().Host).To(Equal("crm.test"))
		Expect(r.last().Header).NotTo(HaveKey("Proxy-Authorization"))
	})

	It("tunnels plain HTTP and token requests too", func() {
		r := newReceiver(grant(3600))
		proxy := newReceiver(tunnelTo(r))
		f := newFixture(narrow, through(proxy.URL))
		Expect(f.send(changed(endpointAt("http://127.0.0.7"), authorizedBy("http://127.0.0.7:81", "shop")))).To(beDelivered())
		Expect(proxy.requests()).To(HaveExactElements(HaveField("RequestURI", "127.0.0.7:81"), HaveField("RequestURI", "127.0.0.7:80")))
	})

	It("hears nothing of a target that is refused or does not resolve", func() {
		proxy := newReceiver(accept)
		f := newFixture(narrow, through(proxy.URL))
		f.dns.point("127.0.0.6")
		Expect(f.send(endpointAt("https://crm.test"))).To(failWith("egress refused: 127.0.0.6 is not a public address"))
		Expect(f.send(endpointAt("https://missing.test"))).To(failWith("DNS lookup of missing.test failed"))
		Expect(proxy.requests()).To(BeEmpty())
	})

	It("is named when it refuses", func() {
		f := newFixture(through(newReceiver(reply(http.StatusProxyAuthRequired, "")).URL))
		Expect(f.send(endpointAt("https://127.0.0.7"))).To(failWith("connection refused by the egress proxy with status 407"))
	})

	It("is named when it is down, and is not bypassed", func() {
		r := newReceiver(accept)
		f := newFixture(through("http://" + closedAddress()))
		Expect(f.send(endpointAt(r.URL))).To(failWith("connection to the egress proxy failed: connection failed: connection refused"))
		Expect(r.requests()).To(BeEmpty())
	})

	It("must have a trusted certificate if it is reached by https", func() {
		proxy := newReceiver(accept, serving(newAuthority().issue("127.0.0.1")))
		f := newFixture(through(proxy.URL))
		Expect(f.send(endpointAt("https://127.0.0.7"))).To(failWith("connection to the egress proxy failed: TLS handshake failed: failed to verify certificate"))
	})

	It("has no more time than the attempt", func() {
		proxy := newReceiver(hang)
		f := newFixture(through(proxy.URL))
		done := f.begin(endpointAt("https://127.0.0.7"))
		Eventually(proxy.requests).Should(HaveLen(1))
		f.expire(done, "connection")
	})
})
