package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

type token struct {
	ID, Token, Name, PortalURL string
	Scopes                     []string
	ExpiresAt                  time.Time
	LastUsedAt                 *time.Time
}

// bearer calls with any key or token.
func bearer(text string) *account { return &account{system.Account{Key: text}} }

func (t token) bearer() *account { return bearer(t.Token) }

func (a *account) token(tenant, body string) token {
	GinkgoHelper()
	return open[token](a.call("POST", "/tenants/"+tenant+"/tokens", body), 201).Data
}

// onEachReplica gets a path from every replica.
func (a *account) onEachReplica(path string) (replies []reply) {
	GinkgoHelper()
	for _, url := range urls {
		replies = append(replies, request("GET", url+path, "", "Authorization", "Bearer "+a.Key))
	}
	return replies
}

// slowly keeps a poll within a token's rate limit.
const slowly = 100 * time.Millisecond

var _ = Describe("Tokens", Label("tenancy"), onBothDatabases, func() {
	It("work as a tenant's key on every replica, until they are revoked", func() {
		own := shop.post(`{"field":"e","payload":1,"tenant":"acme"}`)
		shop.post(`{"field":"e","payload":2,"tenant":"globex"}`)
		unused, t := shop.token("acme", ""), shop.token("acme", `{"name":" Ana ","returnUrl":"https://shop.example/back?a=1&b=2"}`)
		Expect(t.PortalURL).To(HaveSuffix("/portal/#token=" + t.Token))
		Expect(t.ExpiresAt).To(BeTemporally("~", time.Now().Add(time.Hour), 5*time.Minute))
		Expect(t.bearer().onEachReplica("/me")).To(HaveEach(HaveField("Body", MatchJSON(fmt.Sprintf(`{"data":{"account":%q,"tenant":"acme","namespace":null,
			"scopes":["read","manage"],"suspended":false,"expiresAt":%q,"returnUrl":"https://shop.example/back?a=1&b=2"}}`,
			t.bearer().accountID(), t.ExpiresAt.Format("2006-01-02T15:04:05.000Z"))))))
		Expect(ids(get[[]event](t.bearer(), "/events"), eventID)).To(ConsistOf(own.ID))
		Expect(t.bearer().call("POST", "/events", `{"field":"e","payload":1}`)).To(beRefusal(403, "cannot publish"))

		first := open[[]token](shop.call("GET", "/tenants/acme/tokens?limit=1", ""), 200)
		Expect(first.Data).To(HaveExactElements(And(HaveField("ID", t.ID), HaveField("Name", "Ana"), HaveField("Token", ""), HaveField("LastUsedAt", Not(BeNil())))))
		Expect(get[[]token](shop, "/tenants/acme/tokens?cursor="+first.NextCursor)).
			To(HaveExactElements(And(HaveField("ID", unused.ID), HaveField("LastUsedAt", BeNil()))))

		Expect(shop.call("DELETE", "/tenants/globex/tokens/"+t.ID, "")).To(beRefusal(404))
		Expect(shop.call("DELETE", "/tenants/acme/tokens/"+t.Token, "")).To(And(beRefusal(404), HaveField("Body", Not(ContainSubstring(t.Token)))))
		Expect(shop.call("DELETE", "/tenants/acme/tokens/"+t.ID, "")).To(HaveField("Status", 204))
		Expect(t.bearer().call("GET", "/me", "")).To(beRefusal(401, "revoked"))
		Eventually(t.bearer().onEachReplica).WithArguments("/me").WithPolling(slowly).Should(HaveEach(beRefusal(401, "revoked")))
		Expect(unused.bearer().call("GET", "/me", "")).To(HaveField("Status", 200))
		Expect(bearer(unused.Token[:len(unused.Token)-1]).call("GET", "/me", "")).To(beRefusal(401, "copied whole"))
	})

	It("never have more scopes than their maker", func() {
		reader := shop.token("acme", `{"scopes":["Read"]}`).bearer()
		Expect(reader.call("POST", "/webhook-endpoints", `{}`)).To(beRefusal(403, "token lacks the scope manage"))
		manager := shop.withKey(system.KeyOptions{Scopes: []string{"manage"}})
		Expect(manager.token("acme", `{}`).Scopes).To(ConsistOf("manage"))
		Expect(manager.call("POST", "/tenants/acme/tokens", `{"scopes":["read"]}`)).To(beRefusal(403, "scopes"))
		Expect(get[json.RawMessage](manager, "/me")).To(MatchJSON(
			`{"account":"` + shop.accountID() + `","tenant":null,"namespace":"` + shop.Namespace + `",
			"scopes":["manage"],"suspended":false,"expiresAt":null,"returnUrl":null}`))
	})

	It("are not made from bad input", func() {
		for body, field := range map[string]string{
			`{"scopes":["publish"]}`: "scopes[0]", `{"scopes":[]}`: "scopes", `{"expiresIn":"8761h"}`: "expiresIn", `{"expiresIn":60}`: "expiresIn",
			`{"returnUrl":"javascript:alert(1)"}`: "returnUrl", `{"name":"a\u0000"}`: "name", `{"tenant":"globex"}`: "tenant",
		} {
			Expect(shop.call("POST", "/tenants/acme/tokens", body)).To(beRefusal(422, field+":"), body)
		}
		for _, tenant := range []string{"%20", "a%00", "%FF", strings.Repeat("a", 201)} {
			Expect(shop.call("POST", "/tenants/"+tenant+"/tokens", "")).To(beRefusal(422, "tenant:"), tenant)
		}
		Expect(get[[]tenant](shop, "/tenants")).To(BeEmpty())
	})

	It("expire, and then lead back to their returnUrl", func() {
		t := shop.token("acme", `{"expiresIn":"100ms","returnUrl":"https://shop.example/back"}`)
		Eventually(t.bearer().onEachReplica).WithArguments("/me").WithPolling(slowly).Should(HaveEach(And(
			beRefusal(401, "expired"), HaveField("Body", ContainSubstring(`"returnUrl":"https://shop.example/back"`)))))
		Expect(get[[]token](shop, "/tenants/acme/tokens")).To(BeEmpty())
	})

	It("show when each API key of a namespace was last used", func() {
		shop.secret("billing", "api-key", map[string]string{"key": "sk_live_billing_0123456789_" + shop.Namespace})
		billing := bearer("sk_live_billing_0123456789_" + shop.Namespace)
		Eventually(billing.call).WithArguments("GET", "/me", "").Should(HaveField("Status", 200))
		Expect(get[[]token](shop, "/keys")).To(ContainElement(And(
			HaveField("Name", "billing"), HaveField("LastUsedAt", HaveValue(BeTemporally("~", time.Now(), 5*time.Minute))))))
		Expect(get[[]token](newAccount(), "/keys")).NotTo(ContainElement(HaveField("Name", "billing")))
	})
})
