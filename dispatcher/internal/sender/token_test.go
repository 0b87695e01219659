package sender_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func replyJSON(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		reply(status, body)(w, req)
	}
}

// grant issues tokens that name their client and are numbered from 1.
func grant(seconds int) http.HandlerFunc {
	var issued atomic.Int64
	return func(w http.ResponseWriter, req *http.Request) {
		client, password, _ := req.BasicAuth()
		replyJSON(http.StatusOK, fmt.Sprintf(`{"access_token":"%s:%s:%d","expires_in":%d}`, client, password, issued.Add(1), seconds))(w, req)
	}
}

func authorizedBy(issuer, client string) func(*webhook.Endpoint) {
	return func(ep *webhook.Endpoint) {
		ep.Credentials.OAuth2 = &endpoint.OAuth2{TokenURL: issuer + hiddenPath, ClientID: client, ClientSecret: "pw", Scopes: []string{"read", "write"}}
	}
}

var _ = Describe("An OAuth2 token", func() {
	const failed = "OAuth2 token request failed: "
	var (
		f *fixture
		r *receiver
	)
	BeforeEach(func() { f, r = newFixture(), newReceiver(accept) })
	endpoint := func(issuer string) *webhook.Endpoint { return changed(endpointAt(r.URL), authorizedBy(issuer, "shop")) }
	bearer := func(ep *webhook.Endpoint) string {
		GinkgoHelper()
		Expect(f.send(ep).Error).To(BeEmpty())
		return r.last().Header.Get("Authorization")
	}

	It("is fetched once for any number of attempts", func() {
		issuer := newReceiver(grant(3600))
		ep := endpoint(issuer.URL)
		var attempts []<-chan webhook.Attempt
		for range 20 {
			attempts = append(attempts, f.begin(ep))
		}
		for _, done := range attempts {
			Expect(<-done).To(beDelivered())
		}
		Expect(r.requests()).To(HaveEach(HaveField("Header", HaveKeyWithValue("Authorization", []string{"Bearer shop:pw:1"}))))
		Expect(issuer.requests()).To(HaveLen(1))
		Expect(url.ParseQuery(string(issuer.last().body))).To(Equal(url.Values{"grant_type": {"client_credentials"}, "scope": {"read write"}}))
	})

	It("is replaced when it is about to expire", func() {
		ep := endpoint(newReceiver(grant(1)).URL)
		Expect(bearer(ep)).To(Equal("Bearer shop:pw:1"))
		Expect(bearer(ep)).To(Equal("Bearer shop:pw:2"))
	})

	DescribeTable("is replaced only after a 401", func(status int, next string) {
		r = newReceiver(reply(status, ""))
		ep := endpoint(newReceiver(grant(3600)).URL)
		Expect(bearer(ep)).To(Equal("Bearer shop:pw:1"))
		Expect(bearer(ep)).To(Equal(next))
	}, Entry(nil, 401, "Bearer shop:pw:2"), Entry(nil, 500, "Bearer shop:pw:1"))

	It("belongs to one endpoint and its present credentials", func() {
		issuer := newReceiver(grant(3600)).URL
		shop, bank := endpoint(issuer), changed(endpointAt(r.URL), authorizedBy(issuer, "bank"))
		for range 2 {
			Expect(bearer(shop)).To(Equal("Bearer shop:pw:1"))
			Expect(bearer(bank)).To(Equal("Bearer bank:pw:2"))
			Expect(bearer(endpointAt(r.URL))).To(BeEmpty())
		}
		Expect(r.connections()).To(Equal(3))
		Expect(bearer(changed(shop, authorizedBy(issuer, "renamed")))).To(Equal("Bearer renamed:pw:3"))
		f.Forget(bank.ID)
		Expect(bearer(bank)).To(Equal("Bearer bank:pw:4"))
	})

	It("is fetched with the endpoint's CA", func() {
		ca := newAuthority()
		issuer := newReceiver(grant(3600), serving(ca.issue("127.0.0.1")))
		Expect(f.send(endpoint(issuer.URL))).To(failWith(failed + "TLS handshake failed"))
		Expect(bearer(changed(ca.trustedAt(r.URL), authorizedBy(issuer.URL, "shop")))).To(Equal("Bearer shop:pw:1"))
	})

	It("is not fetched from an address that the guard refuses", func() {
		f = newFixture(guardedBy(egress.Guard{AllowHTTP: true, AllowCIDRs: []netip.Prefix{netip.MustParsePrefix("127.0.0.2/32")}}))
		issuer := newReceiver(grant(3600))
		Expect(f.send(endpoint(issuer.URL))).To(failWith(failed + "egress refused: 127.0.0.1 is not a public address"))
		Expect(issuer.requests()).To(BeEmpty())
	})

	It("is not fetched over plain HTTP without the flag", func() {
		f = newFixture(guardedBy(egress.Guard{AllowCIDRs: loopback}))
		issuer := newReceiver(grant(3600))
		ep := changed(endpointAt("https://"+r.address()), authorizedBy(issuer.URL, "shop"))
		Expect(f.send(ep)).To(failWith(failed + "egress refused: the URL is not https"))
		Expect(issuer.requests()).To(BeEmpty())
	})

	It("is not fetched from where a redirect points", func() {
		elsewhere := newReceiver(grant(3600))
		issuer := newReceiver(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
		Expect(f.send(endpoint(issuer.URL))).To(failWith(failed + "status 307"))
		Expect(elsewhere.requests()).To(BeEmpty())
	})

	It("is fetched within the attempt's deadline", func() {
		issuer := newReceiver(hang)
		done := f.begin(endpoint(issuer.URL))
		Eventually(issuer.requests).Should(HaveLen(1))
		f.expire(done, "complete response")
	})

	DescribeTable("that cannot be had fails the attempt without a request", func(answer http.HandlerFunc, cause string) {
		Expect(f.send(endpoint(newReceiver(answer).URL)).Error).To(Equal(failed + cause))
		Expect(r.requests()).To(BeEmpty())
	},
		Entry("wrong credentials", replyJSON(401, `{"error":"invalid_client"}`), "status 401, invalid_client"),
		Entry("an error that echoes the URL", replyJSON(400, `{"error":"`+hiddenPath+`"}`), "status 400"),
		Entry("no token", replyJSON(200, `{}`), "the reply holds no usable access_token"),
		Entry("a token with a line break", replyJSON(200, `{"access_token":"a\r\nb"}`), "the reply holds no usable access_token"),
		Entry("no reply", raw(""), "connection closed before the response ended"),
	)
})
