package e2e_test

import (
	"fmt"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/oidctest"
)

// restartWithProvider lets users sign in until the spec ends. A user's name is their email, and each group has the prefix sso:.
func restartWithProvider(b oidctest.Behaviour) *oidctest.Provider {
	GinkgoHelper()
	provider := must(oidctest.Start(httptest.NewServer))
	DeferCleanup(provider.Close)
	provider.Behave(b)
	restartWith([]string{"ENTREGA_OIDC_CLIENT_SECRET=" + b.ClientSecret}, "--public-url="+urls[0], "--oidc-issuer="+provider.URL,
		"--oidc-client-id="+oidctest.ClientID, "--oidc-username-claim=email", "--oidc-groups-claim=groups", "--oidc-groups-prefix=sso:")
	return provider
}

// providerAnswer is the body with which a browser finishes its sign-in.
type providerAnswer string

func logIn(provider *oidctest.Provider, email string, groups ...string) providerAnswer {
	GinkgoHelper()
	started := open[struct{ URL, Verifier string }](request("POST", urls[0]+"/sign-in/start", ""), 200).Data
	back := must(provider.LogIn(started.URL, email, groups...))
	Expect(back.String()).To(HavePrefix(urls[0] + "/portal/?"))
	return providerAnswer(fmt.Sprintf(`{"code":%q,"state":%q,"verifier":%q}`, back.Query().Get("code"), back.Query().Get("state"), started.Verifier))
}

type finishedSignIn struct {
	Ticket, User       string
	Groups, Namespaces []string
}

func (a providerAnswer) finish(replica string) finishedSignIn {
	GinkgoHelper()
	return open[finishedSignIn](request("POST", replica+"/sign-in/finish", string(a)), 200).Data
}

func openNamespace(replica, ticket, namespace string) reply {
	GinkgoHelper()
	return request("POST", replica+"/sign-in/token", fmt.Sprintf(`{"ticket":%q,"namespace":%q}`, ticket, namespace))
}

type consoleToken struct {
	ID, User, Origin string
	Current          bool
	LastUsedAt       *string
}

var _ = Describe("Signing in", Label("tenancy"), func() {
	It("works across replicas and only once, and the provider's outage holds back nothing else", Label("postgres"), func() {
		provider := restartWithProvider(oidctest.Behaviour{Down: true, ClientSecret: "client-secret"})
		shop.endpoint("crm", newReceiver(200).URL)
		Expect(shop.deliver("e", "1").Status).To(Equal("succeeded"))
		Expect(provider.Requests()).To(BeZero())
		Expect(request("POST", urls[0]+"/sign-in/start", "")).To(beRefusal(503, "OpenID provider"))
		provider.Behave(oidctest.Behaviour{ClientSecret: "client-secret", ReuseCodes: true})
		shop.kubectl("create", "role", "read", "--verb=list", "--resource=webhookevents.history.entrega.dev")
		shop.kubectl("create", "rolebinding", "read", "--role=read", "--group=sso:support")
		Eventually(request).WithArguments("POST", urls[0]+"/sign-in/start", "").Should(HaveField("Status", 200))

		answer := logIn(provider, "ana@shop.example", "support", "system:masters")
		done := answer.finish(urls[1])
		Expect(done).To(And(HaveField("User", "ana@shop.example"), HaveField("Namespaces", []string{shop.Namespace})))
		issued := openNamespace(urls[0], done.Ticket, shop.Namespace)
		Expect(issued.Header.Get("Cache-Control")).To(Equal("no-store"))
		for _, replica := range urls {
			Expect(request("POST", replica+"/sign-in/finish", string(answer))).To(beRefusal(401, "used already"))
			Expect(openNamespace(replica, done.Ticket, shop.Namespace)).To(beRefusal(401, "used"))
		}

		provider.Behave(oidctest.Behaviour{Down: true})
		ana := open[token](issued, 201).Data.bearer()
		Expect(ana.onEachReplica("/events")).To(HaveEach(HaveField("Status", 200)))
		Expect(ana.call("PATCH", "/tenants/acme", `{"suspended":true}`)).To(beRefusal(403, "lacks the scope manage"))
		Expect(get[struct{ User string }](ana, "/me").User).To(Equal("ana@shop.example"))
		Expect(get[[]consoleToken](shop, "/console-tokens")).To(ConsistOf(And(HaveField("User", "ana@shop.example"), HaveField("Origin", "sign-in"))))
		Expect(get[[]struct{ Action, Actor string }](shop, "/audit")).To(ContainElement(
			And(HaveField("Action", "token.created"), HaveField("Actor", "user:ana@shop.example"))))
		Expect(sys.Logs()).NotTo(Or(ContainSubstring("client-secret"), ContainSubstring(done.Ticket)))
	})

	It("is off without a provider, and takes only small bodies", onHarness, func() {
		Expect(request("POST", urls[0]+"/sign-in/start", "")).To(beRefusal(404, "--oidc-issuer"))
		Expect(request("POST", urls[0]+"/sign-in/finish", "{}")).To(beRefusal(404, "--oidc-issuer"))
		Expect(openNamespace(urls[0], "ticket", shop.Namespace)).To(beRefusal(404, "--oidc-issuer"))
		Expect(openNamespace(urls[0], strings.Repeat("t", 8<<10), shop.Namespace)).To(beRefusal(413, "8192"))
	})
})

var _ = Describe("Console tokens", Label("tenancy"), onBothDatabases, func() {
	It("are listed with their user and last use, and revoked on every replica", func() {
		ana, tenant := shop.administrators("ana")[0], shop.token("acme", "")
		listed := get[[]consoleToken](ana, "/console-tokens")
		Expect(listed).To(ConsistOf(And(
			HaveField("User", "ana"), HaveField("Origin", "kubernetes"), HaveField("Current", true), HaveField("LastUsedAt", Not(BeNil())))))
		Expect(get[[]consoleToken](shop, "/console-tokens")).To(ConsistOf(HaveField("Current", false)))
		Expect(shop.call("DELETE", "/console-tokens/"+tenant.ID, "")).To(beRefusal(404))
		Expect(shop.call("DELETE", "/console-tokens/"+ana.Key, "")).To(And(beRefusal(404, "tok_"), Not(HaveField("Body", ContainSubstring(ana.Key)))))

		Expect(shop.call("DELETE", "/console-tokens/"+listed[0].ID, "").Status).To(Equal(204))
		Eventually(ana.onEachReplica).WithArguments("/me").WithPolling(slowly).Should(HaveEach(beRefusal(401, "revoked")))
		Expect(get[[]consoleToken](shop, "/console-tokens")).To(BeEmpty())
		Expect(tenant.bearer().call("GET", "/me", "").Status).To(Equal(200))
	})
})
