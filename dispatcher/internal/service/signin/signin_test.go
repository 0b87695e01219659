package signin_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/openid"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/signin"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/oidctest"
)

func TestSignIn(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Signing in")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func beError(kind webhook.Kind, words string) OmegaMatcher {
	return And(WithTransform(webhook.KindOf, Equal(kind)), MatchError(ContainSubstring(words)))
}

var (
	ctx     = context.Background()
	cluster *testenv.ControlPlane
	// unreachable cuts the service off from the API server.
	unreachable atomic.Bool

	clk      *clocktesting.FakeClock
	provider *oidctest.Provider
	users    *auth.Users
	st       *store.Store
	opts     signin.Options
	svc      *signin.Service
	shop     string
)

var _ = BeforeSuite(func() {
	cluster = must(testenv.Start())
	DeferCleanup(cluster.Stop)
	for name, rule := range map[string]rbacv1.PolicyRule{
		"read":   {APIGroups: []string{"history.entrega.dev"}, Resources: []string{"webhookevents"}, Verbs: []string{"list"}},
		"manage": {APIGroups: []string{"entrega.dev"}, Resources: []string{"webhookendpoints"}, Verbs: []string{"create", "update", "delete"}},
	} {
		Expect(cluster.Client.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: []rbacv1.PolicyRule{rule}})).To(Succeed())
	}
})

var _ = BeforeEach(func() {
	clk, shop = clocktesting.NewFakeClock(time.Now()), must(cluster.NewNamespace(ctx, "shop"))
	provider = must(oidctest.Start(httptest.NewServer))
	DeferCleanup(provider.Close)
	st = store.New(storetest.Open((&storetest.Backends{}).SQLite()), clk)
	DeferCleanup(st.Close)
	Expect(st.Start(ctx, store.Hooks{Grant: func(queue.Grant) {}})).To(Succeed())

	unreachable.Store(false)
	config := rest.CopyConfig(cluster.Config)
	config.Wrap(cutOff)
	users = must(auth.NewUsers(config, clk))
	serves, confirm, dir := func(name string) bool { return name != "default" }, func(string) error { return nil }, directory.New(nil)
	metrics := must(telemetry.New(ctx)).NewTenants(func() int { return 0 })
	opts = signin.Options{
		Provider: must(openid.New(openid.Config{
			Issuer: provider.URL, ClientID: oidctest.ClientID, RedirectURL: "https://hooks.example/portal/",
			UsernameClaim: "email", UsernamePrefix: "sso:", GroupsClaim: "groups", GroupsPrefix: "sso:",
		}, clk)),
		Users: users, Store: st.SignIns, Fingerprint: st.Copier.Fingerprint, Serves: serves, Metrics: metrics, Clock: clk,
		Admission: admission.New(admission.Options{
			Serves: serves, Suspended: func(_, _ string) bool { return false }, ConfirmNamespace: confirm, NoteUse: func(*auth.Principal) {},
			Namespaces: []string{shop}, Clock: clk,
		}),
		Tenancy: tenancy.New(tenancy.Options{
			Store: st.Tenancy, Trail: trail.Trail{Store: st.Trail}, NewTenants: check.NewTenants{Events: st.History, Tenants: st.Tenancy, Directory: dir},
			Directory: dir, Serves: serves, ConfirmNamespace: confirm, Metrics: metrics, Users: users, Clock: clk,
		}),
	}
	svc = signin.New(opts)
})

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func cutOff(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		if unreachable.Load() {
			return nil, errors.New("cut off")
		}
		return next.RoundTrip(req)
	})
}

// hasScope asks the API server afresh what a group may do in a namespace.
func hasScope(namespace, group, scope string) bool {
	caller := must(users.Review(ctx, &webhook.User{Name: "anyone", Groups: []string{"sso:" + group}}, namespace))
	return caller.Has(auth.Permission(scope))
}

// grant gives a group a scope in a namespace, and returns the way to take it back.
func grant(namespace, group, scope string) (revoke func()) {
	GinkgoHelper()
	binding := &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "grant-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: scope}, Subjects: []rbacv1.Subject{{Kind: "Group", Name: "sso:" + group}},
	}
	Expect(cluster.Client.Create(ctx, binding)).To(Succeed())
	Eventually(hasScope).WithArguments(namespace, group, scope).Should(BeTrue())
	return func() {
		Expect(cluster.Client.Delete(ctx, binding)).To(Succeed())
		Eventually(hasScope).WithArguments(namespace, group, scope).Should(BeFalse())
	}
}

// logIn takes a sign-in as far as the browser's return.
func logIn(groups ...string) (code, state, verifier string) {
	GinkgoHelper()
	started := must(svc.Start(ctx))
	back := must(provider.LogIn(started.URL, "ana@shop.example", groups...)).Query()
	return back.Get("code"), back.Get("state"), started.Verifier
}

func finish(groups ...string) signin.Finished {
	GinkgoHelper()
	code, state, verifier := logIn(groups...)
	return must(svc.Finish(ctx, code, state, verifier))
}

func scopesOf(token string) ([]string, error) {
	caller, err := opts.Tenancy.Authenticate(ctx, token)
	if err != nil {
		return nil, err
	}
	return caller.Scopes(), nil
}

var _ = Describe("A sign-in", func() {
	It("gives one token, with the scopes that RBAC gives the user's groups", func() {
		grant(shop, "support", "read")
		grant(shop, "admins", "manage")
		ticket := finish("support").Ticket
		issued := must(svc.OpenNamespace(ctx, ticket, " "+strings.ToUpper(shop)+"\n"))
		Expect(scopesOf(issued.Text)).To(Equal([]string{"read"}))
		Expect(svc.OpenNamespace(ctx, ticket, shop)).Error().To(beError(webhook.Unauthorized, "used"))
		Expect(svc.OpenNamespace(ctx, finish("support", "admins").Ticket, shop)).To(HaveField("Scopes", []string{"read", "manage"}))
	})

	It("offers the namespaces in use that the user may read, and keeps its ticket through a wrong choice", func() {
		closed := must(cluster.NewNamespace(ctx, "bank"))
		for _, namespace := range []string{shop, closed, "deleted", "default"} {
			must(st.Tenancy.CreateToken(ctx, &webhook.Token{ID: "tok_" + namespace, Scope: webhook.Scope{Namespace: namespace}}))
		}
		grant(shop, "support", "read")
		done := finish("support")
		Expect(done.Offer).To(Equal(signin.Offer{Namespaces: []string{shop}}))
		for _, namespace := range []string{closed, "deleted"} {
			Expect(svc.OpenNamespace(ctx, done.Ticket, namespace)).Error().To(beError(webhook.Forbidden, "list on webhookevents"))
		}
		for _, namespace := range []string{"", "a.b", "../" + shop} {
			Expect(svc.OpenNamespace(ctx, done.Ticket, namespace)).Error().To(beError(webhook.Invalid, "namespace:"))
		}
		must(svc.OpenNamespace(ctx, done.Ticket, shop))

		By("leaving out for a reader of the whole cluster what is gone or not served")
		Expect(cluster.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "grant-"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "read"}, Subjects: []rbacv1.Subject{{Kind: "Group", Name: "sso:auditors"}},
		})).To(Succeed())
		Eventually(hasScope).WithArguments(closed, "auditors", "read").Should(BeTrue())
		done = finish("auditors")
		Expect(done.Offer.Namespaces).To(Equal([]string{closed, shop}))
		Expect(svc.OpenNamespace(ctx, done.Ticket, "deleted")).Error().To(beError(webhook.NotFound, "deleted"))
		Expect(svc.OpenNamespace(ctx, done.Ticket, "default")).Error().To(beError(webhook.Forbidden, "does not serve"))

		By("saying that the list is partial when the API server does not answer")
		unreachable.Store(true)
		Expect(finish("auditors").Offer).To(Equal(signin.Offer{Partial: true}))
	})

	It("is refused without a word to the provider if it is another browser's, altered or expired", func() {
		code, state, verifier := logIn()
		_, otherState, otherVerifier := logIn()
		asked := provider.Requests()
		for _, pair := range [][2]string{{state, otherVerifier}, {otherState, verifier}, {"9" + state, verifier}, {"0" + state, verifier}, {"", ""}} {
			Expect(svc.Finish(ctx, code, pair[0], pair[1])).Error().To(beError(webhook.Unauthorized, "not started here"))
		}
		clk.Step(webhook.SignInLife)
		Expect(svc.Finish(ctx, code, state, verifier)).Error().To(beError(webhook.Unauthorized, "more than 10 minutes"))
		Expect(provider.Requests()).To(Equal(asked))
	})

	It("is refused with another sign-in's code", func() {
		stolen, _, _ := logIn()
		_, state, verifier := logIn()
		Expect(svc.Finish(ctx, stolen, state, verifier)).Error().To(beError(webhook.Unauthorized, "refuses the code"))
	})

	It("is refused the second time, even if the provider would redeem its code again", func() {
		provider.Behave(oidctest.Behaviour{ReuseCodes: true})
		code, state, verifier := logIn()
		must(svc.Finish(ctx, code, state, verifier))
		Expect(signin.New(opts).Finish(ctx, code, state, verifier)).Error().To(beError(webhook.Unauthorized, "used already"))
	})

	It("lets anonymous callers redeem 50 codes at once and 10 a second, and try as many tickets", func() {
		_, state, verifier := logIn()
		admitted := func(try func() error) (n int) {
			for webhook.KindOf(try()) == webhook.Unauthorized {
				n++
			}
			Expect(try()).To(beError(webhook.RateLimited, "10 sign-ins a second"))
			return n
		}
		asked := provider.Requests()
		for _, try := range []func() error{
			func() error { _, err := svc.Finish(ctx, "guess", state, verifier); return err },
			func() error { _, err := svc.OpenNamespace(ctx, "guess", shop); return err },
		} {
			Expect(admitted(try)).To(Equal(50))
			clk.Step(time.Second)
			Expect(admitted(try)).To(Equal(10))
		}
		Expect(provider.Requests() - asked).To(Equal(60))
	})
})

var _ = Describe("A signed-in user's token", func() {
	var (
		token                    string
		revokeRead, revokeManage func()
	)
	BeforeEach(func() {
		revokeRead, revokeManage = grant(shop, "admins", "read"), grant(shop, "admins", "manage")
		token = must(svc.OpenNamespace(ctx, finish("admins").Ticket, shop)).Text
		Expect(scopesOf(token)).To(Equal([]string{"read", "manage"}))
	})

	It("loses within 10 s what RBAC takes away, and so does a tenant's token that it has made", func() {
		r := must(opts.Admission.Begin(must(opts.Tenancy.Authenticate(ctx, token))))
		DeferCleanup(r.End)
		made := must(opts.Tenancy.CreateToken(ctx, r, "acme", tenancy.NewToken{})).Text
		revokeManage()
		clk.Step(10 * time.Second)
		for _, text := range []string{token, made} {
			Expect(scopesOf(text)).To(Equal([]string{"read"}))
		}
		revokeRead()
		clk.Step(10 * time.Second)
		for _, text := range []string{token, made} {
			Expect(scopesOf(text)).Error().To(beError(webhook.Unauthorized, "lost the right"))
		}
	})

	It("is neither accepted nor called bad once the API server has been out of reach for 10 s", func() {
		unreachable.Store(true)
		clk.Step(9 * time.Second)
		must(scopesOf(token))
		clk.Step(time.Second)
		Expect(scopesOf(token)).Error().To(beError(webhook.Unavailable, "did not say"))
		unreachable.Store(false)
		must(scopesOf(token))
	})
})
