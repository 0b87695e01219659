package openid_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/openid"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/testenv/oidctest"
)

func TestOpenID(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "OpenID")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func beError(kind webhook.Kind, words string) OmegaMatcher {
	return And(WithTransform(webhook.KindOf, Equal(kind)), MatchError(ContainSubstring(words)))
}

type claims = map[string]any

var (
	ctx      = context.Background()
	verifier = strings.Repeat("v", 43)

	clk    *clocktesting.FakeClock
	server *oidctest.Provider
	config openid.Config
)

func useServer(start func(http.Handler) *httptest.Server) {
	server = must(oidctest.Start(start))
	DeferCleanup(server.Close)
	config = openid.Config{Issuer: server.URL, ClientID: oidctest.ClientID, RedirectURL: "https://hooks.example/portal/"}
}

var _ = BeforeEach(func() {
	clk = clocktesting.NewFakeClock(time.Now())
	useServer(httptest.NewServer)
})

func codeFrom(p *openid.Provider) string {
	GinkgoHelper()
	return must(server.LogIn(must(p.SignInURL(ctx, "state", "nonce", verifier)), "ana@shop.example", "support")).Query().Get("code")
}

func signIn() (*webhook.User, error) {
	GinkgoHelper()
	p := must(openid.New(config, clk))
	return p.Redeem(ctx, codeFrom(p), "nonce", verifier)
}

func signInWith(changed claims) (*webhook.User, error) {
	GinkgoHelper()
	server.Behave(oidctest.Behaviour{Claims: changed})
	return signIn()
}

var _ = Describe("A user's name", func() {
	It("is by default the issuer and the subject, without groups", func() {
		Expect(signIn()).To(Equal(&webhook.User{Name: server.URL + "#id-ana@shop.example", DisplayName: "ana@shop.example"}))
	})

	DescribeTable("has kube-apiserver's prefixes", func(claim, prefix, want string) {
		config.UsernameClaim, config.UsernamePrefix = claim, prefix
		Expect(signIn()).To(HaveField("Name", want))
	},
		Entry(nil, "email", "", "ana@shop.example"), Entry(nil, "email", "sso:", "sso:ana@shop.example"),
		Entry(nil, "sub", "-", "id-ana@shop.example"), Entry(nil, "", "sso:", "sso:id-ana@shop.example"))

	It("may be an address of which the provider does not say whether it is verified", func() {
		config.UsernameClaim = "email"
		Expect(signInWith(claims{"email_verified": nil})).To(HaveField("Name", "ana@shop.example"))
	})

	It("is not shown as an address that is unverified", func() {
		Expect(signInWith(claims{"email_verified": false, "name": "Ana"})).To(HaveField("DisplayName", "Ana"))
	})

	DescribeTable("is refused", func(changed claims, cause string) {
		config.UsernameClaim = "email"
		Expect(signInWith(changed)).Error().To(beError(webhook.Unauthorized, cause))
	},
		Entry(nil, claims{"email_verified": false}, "not verified"), Entry(nil, claims{"email_verified": "true"}, "not verified"),
		Entry(nil, claims{"email": nil}, `claim "email"`), Entry(nil, claims{"email": 7}, `claim "email"`),
		Entry(nil, claims{"email": "system:serviceaccount:shop:app"}, "system:"), Entry(nil, claims{"email": "ana\nroot"}, "control character"),
		Entry("for its length", claims{"email": strings.Repeat("a", 513)}, "512 bytes"))
})

var _ = Describe("A user's groups", func() {
	BeforeEach(func() { config.GroupsClaim = "groups" })

	DescribeTable("are read", func(prefix string, claim any, want []string) {
		config.GroupsPrefix = prefix
		Expect(signInWith(claims{"groups": claim})).To(HaveField("Groups", want))
	},
		Entry("from a list", "sso:", []string{"b", "a", "b", ""}, []string{"sso:a", "sso:b"}),
		Entry("from one text", "", "on call", []string{"on call"}),
		Entry("as none if the claim is missing", "sso:", nil, []string(nil)),
		Entry("without Kubernetes' own", "", []string{"system:masters", "a"}, []string{"a"}),
		Entry("without one that the prefix completes", "sys", []string{"tem:masters"}, []string(nil)))

	DescribeTable("are refused", func(changed claims, cause string) {
		Expect(signInWith(changed)).Error().To(beError(webhook.Unauthorized, cause))
	},
		Entry("as numbers", claims{"groups": []int{1}}, "list of texts"),
		Entry("for their size", claims{"groups": strings.Repeat("g", webhook.MaxGroupBytes+1)}, "16384 bytes"),
		Entry("if they are kept elsewhere", claims{
			"groups": nil, "_claim_names": claims{"groups": "a"}, "_claim_sources": claims{"a": claims{"endpoint": "https://127.0.0.1"}},
		}, "left the user's groups out"))
})

var _ = Describe("A sign-in", func() {
	It("asks for each scope once, and never shows the verifier", func() {
		config.Scopes = []string{"openid email", " groups", "email"}
		address := must(must(openid.New(config, clk)).SignInURL(ctx, "state", "nonce", verifier))
		Expect(must(url.Parse(address)).Query().Get("scope")).To(Equal("openid email groups"))
		Expect(address).NotTo(ContainSubstring(verifier))
	})

	DescribeTable("is refused with an ID token", func(b oidctest.Behaviour, cause string) {
		server.Behave(b)
		Expect(signIn()).Error().To(beError(webhook.Unauthorized, cause))
	},
		Entry("that is forged", oidctest.Behaviour{Forge: true}, "signature"),
		Entry("that has expired", oidctest.Behaviour{Claims: claims{"exp": 1}}, "expired"),
		Entry("of another issuer", oidctest.Behaviour{Claims: claims{"iss": "https://other.example"}}, "different provider"),
		Entry("for another audience", oidctest.Behaviour{Claims: claims{"aud": "other"}}, "audience"),
		Entry("that another client asked for", oidctest.Behaviour{Claims: claims{"azp": "other"}}, "another client"),
		Entry("of another sign-in", oidctest.Behaviour{Claims: claims{"nonce": "other"}}, "another sign-in"),
		Entry("without a nonce", oidctest.Behaviour{Claims: claims{"nonce": nil}}, "another sign-in"))

	It("is refused with a code that is used, or another verifier's", func() {
		p := must(openid.New(config, clk))
		code := codeFrom(p)
		must(p.Redeem(ctx, code, "nonce", verifier))
		Expect(p.Redeem(ctx, code, "nonce", verifier)).Error().To(beError(webhook.Unauthorized, "refuses the code"))
		Expect(p.Redeem(ctx, codeFrom(p), "nonce", verifier+"x")).Error().To(beError(webhook.Unauthorized, "refuses the code"))
	})

	It("needs the required claims", func() {
		config.RequiredClaims = []string{" hd = shop.example "}
		for _, value := range []any{nil, "other.example", []string{"shop.example"}} {
			Expect(signInWith(claims{"hd": value})).Error().To(beError(webhook.Unauthorized, `"hd"`))
		}
		must(signInWith(claims{"hd": "shop.example"}))
	})

	It("sends the client's secret, and keeps a wrong one out of its error", func() {
		server.Behave(oidctest.Behaviour{ClientSecret: "right"})
		config.ClientSecret = "right\n"
		must(signIn())
		config.ClientSecret = "mistyped"
		Expect(signIn()).Error().To(And(beError(webhook.Unavailable, "invalid_client"), Not(MatchError(ContainSubstring("mistyped")))))
	})
})

var _ = Describe("The provider", func() {
	start := func(p *openid.Provider) error {
		_, err := p.SignInURL(ctx, "state", "nonce", verifier)
		return err
	}

	It("is left alone at the start, asked once in 5 s while it is down, and found when it is back", func() {
		server.Behave(oidctest.Behaviour{Down: true})
		p := must(openid.New(config, clk))
		Expect(server.Requests()).To(BeZero())
		for range 20 {
			Expect(start(p)).To(beError(webhook.Unavailable, "503"))
		}
		server.Behave(oidctest.Behaviour{})
		clk.Step(5 * time.Second)
		for range 20 {
			Expect(start(p)).To(Succeed())
		}
		Expect(server.Requests()).To(Equal(2))
	})

	It("is unavailable while its keys cannot be read, which is no fault of the ID token", func() {
		server.Behave(oidctest.Behaviour{KeysDown: true})
		Expect(signIn()).Error().To(beError(webhook.Unavailable, "cannot read the OpenID provider's keys"))
	})

	It("must have a certificate that is trusted", func() {
		useServer(httptest.NewTLSServer)
		Expect(start(must(openid.New(config, clk)))).To(beError(webhook.Unavailable, "certificate"))
		config.CAFile = filepath.Join(GinkgoT().TempDir(), "ca.crt")
		Expect(os.WriteFile(config.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600)).To(Succeed())
		must(signIn())
	})

	DescribeTable("is not used if its configuration", func(key, value, cause string) {
		odd := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			document := map[string]string{"issuer": "http://" + req.Host, "authorization_endpoint": "http://" + req.Host}
			document[key] = value
			_ = json.NewEncoder(w).Encode(document)
		}))
		DeferCleanup(odd.Close)
		config.Issuer = odd.URL
		Expect(start(must(openid.New(config, clk)))).To(beError(webhook.Unavailable, cause))
	},
		Entry("names another issuer", "issuer", "https://other.example", "other.example"),
		Entry("would send the browser to a script", "authorization_endpoint", "javascript:alert(1)", "authorization_endpoint"),
		Entry("is over 1 MiB", "padding", strings.Repeat("x", 1<<20), "too large"))

	DescribeTable("is refused at the start", func(change func(*openid.Config), cause string) {
		change(&config)
		Expect(openid.New(config, clk)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("without a client", func(c *openid.Config) { c.ClientID = " " }, "--oidc-client-id"),
		Entry("over plain HTTP", func(c *openid.Config) { c.Issuer = "http://login.example" }, "https://"),
		Entry("with a query", func(c *openid.Config) { c.Issuer += "?a=b" }, "query"),
		Entry("by its discovery address", func(c *openid.Config) { c.Issuer += "/.well-known/openid-configuration" }, "the issuer itself"),
		Entry("with a reserved prefix", func(c *openid.Config) { c.GroupsPrefix = "system:" }, "--oidc-groups-prefix"),
		Entry("with half a required claim", func(c *openid.Config) { c.RequiredClaims = []string{"hd"} }, "NAME=VALUE"),
		Entry("with a file that has no certificate", func(c *openid.Config) { c.CAFile = os.DevNull }, "no certificate"))
})
