package sender_test

import (
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("The guard", func() {
	const (
		notHTTPS  = "egress refused: the URL is not https; the dispatcher allows that with "
		notPublic = "egress refused: 127.0.0.1 is not a public address; the dispatcher allows that with "
	)

	// CheckURL opens no socket, so only these specs name addresses beyond loopback.
	Describe("judging a URL's text", func() {
		DescribeTable("refuses by default", func(host string) {
			err := egress.Guard{}.CheckURL("https://"+host+hiddenPath, "")
			Expect(err).To(MatchError(MatchRegexp(`^egress refused: [0-9a-f.:]+ is not a public address; the dispatcher allows that with --allow-cidr$`)))
		},
			Entry(nil, "127.0.0.1"), Entry(nil, "[::1]"), Entry(nil, "0.0.0.0"), Entry(nil, "[::]"),
			Entry(nil, "localhost:8443"), Entry(nil, "LOCALHOST."), Entry(nil, "crm.localhost"),
			Entry(nil, "10.0.0.7"), Entry(nil, "172.16.0.7"), Entry(nil, "192.168.0.7"), Entry(nil, "[fd00::7]"),
			Entry("mapped IPv4", "[::ffff:10.0.0.7]"), Entry("NAT64", "[64:ff9b::a00:7]"), Entry("NAT64 for local use", "[64:ff9b:1::5db8:d822]"), Entry("6to4", "[2002:a00:7::]"),
			Entry("link-local IPv4", "169.254.0.7"), Entry("link-local IPv6", "[fe80::7%25eth0]"),
			Entry("CGNAT", "100.64.0.7"), Entry("multicast", "224.0.0.7"), Entry("broadcast", "255.255.255.255"),
		)

		DescribeTable("passes public addresses, and names until they are dialled", func(host string) {
			Expect(egress.Guard{}.CheckURL("https://"+host, "acme")).To(Succeed())
		}, Entry(nil, "93.184.216.34:8443"), Entry(nil, "[2606:2800:220:1::1]"), Entry(nil, "[::ffff:93.184.216.34]"), Entry(nil, "crm.example.com"),
			Entry("NAT64 around a public address", "[64:ff9b::5db8:d822]"))

		DescribeTable("refuses what is not a web address", func(url string) {
			Expect(egress.Guard{AllowHTTP: true}.CheckURL(url, "")).To(MatchError("must be an http or https URL with a host"))
		}, Entry(nil, "ftp://crm.example.com"), Entry(nil, "crm.example.com/hooks"), Entry(nil, "https:///hooks"), Entry(nil, "https://a b"))

		It("opens only the listed ranges", func() {
			guard := egress.Guard{AllowCIDRs: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("::1/128")}}
			for _, host := range []string{"10.0.0.7", "[::ffff:10.0.0.7]", "[64:ff9b::a00:7]", "localhost"} {
				Expect(guard.CheckURL("https://"+host, "")).To(Succeed())
			}
			for _, host := range []string{"10.0.1.7", "[64:ff9b::a00:107]", "127.0.0.1"} {
				Expect(guard.CheckURL("https://"+host, "")).To(MatchError(HaveSuffix("--allow-cidr")))
			}
		})
	})

	DescribeTable("names the flags that are missing, up front and in the attempt", func(guard egress.Guard, tenant, refusal string) {
		r := newReceiver(accept)
		ep := endpointAt(r.URL)
		ep.Tenant = tenant
		Expect(guard.CheckURL(ep.URL, tenant)).To(MatchError(refusal))
		Expect(newFixture(guardedBy(guard)).send(ep).Error).To(Equal(refusal))
		Expect(r.requests()).To(BeEmpty())
	},
		Entry("no flag", egress.Guard{}, "", notHTTPS+"--allow-http"),
		Entry("only http", egress.Guard{AllowHTTP: true}, "", notPublic+"--allow-cidr"),
		Entry("only the range", egress.Guard{AllowCIDRs: loopback}, "", notHTTPS+"--allow-http"),
		Entry("a tenant, no flag", egress.Guard{}, "acme", notHTTPS+"--allow-http and --allow-for-tenants"),
		Entry("a tenant, both exceptions", egress.Guard{AllowHTTP: true, AllowCIDRs: loopback}, "acme", notHTTPS+"--allow-for-tenants"),
		Entry("a tenant, no range", egress.Guard{AllowHTTP: true, AllowForTenants: true}, "acme", notPublic+"--allow-cidr"),
	)

	It("extends the exceptions to tenants on request", func() {
		f := newFixture(guardedBy(egress.Guard{AllowHTTP: true, AllowCIDRs: loopback, AllowForTenants: true}))
		r := newReceiver(accept)
		Expect(f.send(endpointAt(r.URL))).To(beDelivered())
		Expect(f.send(changed(endpointAt(r.URL), func(ep *webhook.Endpoint) { ep.Tenant = "acme" }))).To(beDelivered())
		Expect(r.connections()).To(Equal(2), "a tenant must not inherit a connection that was judged for another kind of endpoint")
	})

	It("keeps an allowed range from a tenant", func() {
		ca := newAuthority()
		r := newReceiver(accept, serving(ca.issue("127.0.0.1")))
		f := newFixture()
		Expect(f.send(ca.trustedAt(r.URL))).To(beDelivered())
		Expect(f.send(changed(ca.trustedAt(r.URL), func(ep *webhook.Endpoint) { ep.Tenant = "acme" }))).To(failWith(notPublic + "--allow-for-tenants"))
	})

	It("judges the address that a name has at each dial", func() {
		r := newReceiver(raw("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n"))
		f := newFixture(guardedBy(egress.Guard{AllowHTTP: true, AllowCIDRs: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}))
		ep := endpointAt(r.named("http", "crm.test"))
		f.dns.point("127.0.0.2", "127.0.0.1")
		Expect(f.send(ep)).To(beDelivered())
		f.dns.point("127.0.0.2")
		f.dnsClock.Step(30 * time.Second)
		Expect(f.send(ep)).To(failWith("egress refused: 127.0.0.2 is not a public address"))
	})
})
