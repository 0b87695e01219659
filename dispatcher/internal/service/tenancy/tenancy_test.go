package tenancy

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/suspension"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestTenancy(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Tenancy")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var (
	ctx        = context.Background()
	clk        *clocktesting.FakeClock
	st         *store.Store
	dir        *directory.Directory
	controller *admission.Controller
	svc        *Service
)

var _ = BeforeEach(func() {
	clk, dir = clocktesting.NewFakeClock(time.Date(2026, 7, 27, 14, 30, 0, 0, time.UTC)), directory.New(nil)
	st = store.New(storetest.Open((&storetest.Backends{}).SQLite()), clk)
	DeferCleanup(st.Close)
	Expect(st.Start(ctx, store.Hooks{Grant: func(queue.Grant) {}})).To(Succeed())
	controller = admission.New(admission.Options{
		Serves: func(string) bool { return true }, Suspended: func(_, _ string) bool { return false },
		ConfirmNamespace: func(string) error { return nil }, NoteUse: func(*auth.Principal) {}, Clock: clk,
	})
	svc = New(Options{
		Store: st.Tenancy, Erasures: st.Eraser, Events: st.History, Directory: dir, Trail: trail.Trail{Store: st.Trail},
		Suspensions: &suspension.Tenants{Store: st, OnChange: func(webhook.Scope) {}},
		NewTenants:  check.NewTenants{Events: st.History, Tenants: st.Tenancy, Directory: dir},
		Serves:      func(string) bool { return true }, ConfirmNamespace: func(string) error { return nil },
		Metrics: must(telemetry.New(ctx)).NewTenants(func() int { return 0 }), Clock: clk,
		DeleteEndpoints: func(_ context.Context, _ auth.Principal, entries []*directory.Entry) error {
			for _, e := range entries {
				dir.Remove(e)
			}
			return nil
		},
	})
})

// as begins a request in the namespace shop, as the provider if tenant is empty.
func as(tenant string) *admission.Request {
	caller := auth.AuthorizedUser("app", "shop")
	caller.Scope.Tenant = tenant
	r := must(controller.Begin(caller))
	DeferCleanup(r.End)
	return r
}

func addEndpoint(tenant, name string) {
	_, earlier := dir.Troubled("shop")
	e := &directory.Entry{MadeByREST: true, Arrival: int64(earlier)}
	e.EndpointLifecycle = webhook.EndpointLifecycle{
		ID: webhook.NewID(webhook.EndpointPrefix, clk.Now()), Namespace: "shop", Name: name, UID: name, Activation: clk.Now(),
	}
	e.Tenant, e.Events, e.Credentials.Secret = tenant, []string{"order.*"}, "secret"
	dir.Put(e, nil)
}

func isUnauthorized(err error) bool { return webhook.KindOf(err) == webhook.Unauthorized }

var _ = Describe("A tenant's token", func() {
	var token IssuedToken
	BeforeEach(func() {
		token = must(svc.CreateToken(ctx, as(""), "acme", NewToken{ExpiresIn: "15m"}))
		Expect(svc.Authenticate(ctx, token.Text)).To(HaveField("Scope", webhook.Scope{Namespace: "shop", Tenant: "acme"}))
	})

	It("ends when it expires", func() {
		clk.Step(15*time.Minute + time.Second)
		Expect(svc.Authenticate(ctx, token.Text)).Error().To(MatchError(isUnauthorized, "is unauthorized"))
	})

	It("ends at once when it is revoked, which a tenant cannot do", func() {
		Expect(webhook.KindOf(svc.RevokeToken(ctx, as("acme"), "acme", token.ID))).To(Equal(webhook.Forbidden))
		Expect(svc.RevokeToken(ctx, as(""), "acme", token.ID)).To(Succeed())
		Expect(svc.Authenticate(ctx, token.Text)).Error().To(MatchError(isUnauthorized, "is unauthorized"))
	})

	It("goes with its tenant's endpoints and events when that is offboarded", func() {
		svc.eraser.runs.open(ctx)
		DeferCleanup(svc.eraser.runs.close)
		addEndpoint("acme", "crm")
		addEndpoint("globex", "erp")
		must(st.Publisher.Publish(ctx, "shop", []webhook.Publication{{Field: "e", Tenant: "acme", Payload: []byte("1")}}))
		Eventually(func(g Gomega) {
			removed, done, err := svc.OffboardTenant(ctx, as(""), "acme")
			g.Expect(done, err).To(BeTrue())
			Expect(removed).To(Equal(webhook.Removed{Endpoints: 1, Tokens: 1, Events: 1}))
		}).WithTimeout(time.Minute).Should(Succeed())
		Expect(svc.Tenant(ctx, as(""), "acme")).To(And(HaveField("Suspended", true), HaveField("Endpoints", 0)))
		Expect(svc.Tenant(ctx, as(""), "globex")).To(HaveField("Endpoints", 1))
		Expect(svc.Authenticate(ctx, token.Text)).Error().To(MatchError(isUnauthorized, "is unauthorized"))
	})
})
