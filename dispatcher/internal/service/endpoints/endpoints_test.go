package endpoints

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/expressions"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func TestEndpoints(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Endpoints")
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
	Expect(st.Start(ctx, store.Hooks{})).To(Succeed())
	controller = admission.New(admission.Options{
		Serves: func(string) bool { return true }, Suspended: func(_, _ string) bool { return false },
		ConfirmNamespace: func(string) error { return nil }, NoteUse: func(*auth.Principal) {}, Clock: clk,
	})
	svc = New(Options{
		Repository: &scriptedRepository{}, Directory: dir, Store: st.Endpoints, Trail: trail.Trail{Store: st.Trail}, Expressions: expressions.NewLimiter(dir, nil),
		NewTenants: check.NewTenants{Events: st.History, Tenants: st.Tenancy, Directory: dir},
		Waited:     func(string, fair.Owner, time.Duration, bool) {}, Clock: clk, MaxPayloadBytes: 100,
		Suspensions: func() map[webhook.Scope]bool { return nil },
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

func addEndpoint(tenant, name string) *directory.Entry {
	_, earlier := dir.Troubled("shop")
	e := &directory.Entry{MadeByREST: true, Arrival: int64(earlier)}
	e.EndpointLifecycle = webhook.EndpointLifecycle{
		ID: webhook.NewID(webhook.EndpointPrefix, clk.Now()), Namespace: "shop", Name: name, UID: name, Activation: clk.Now(),
	}
	e.Tenant, e.Events, e.Credentials.Secret = tenant, []string{"order.*"}, "secret"
	dir.Put(e, nil)
	return e
}

func into[T any](all *[]T) admission.Emit[T] {
	return func(part []T) error { *all = append(*all, part...); return nil }
}

// scriptedRepository stands in for the API server, which the end-to-end specs use.
type scriptedRepository struct{ Repository }

func (*scriptedRepository) Create(context.Context, Author, NewEndpoint) (Created, error) {
	return Created{}, webhook.Errorf(webhook.Unavailable, "the Kubernetes API is unavailable")
}

func (*scriptedRepository) Secret(context.Context, *directory.Entry) (string, error) {
	return "secret", nil
}

var _ = Describe("A tenant", func() {
	It("finds and lists only its own endpoints, each once", func() {
		own, other := []string{addEndpoint("acme", "a").ID, addEndpoint("acme", "b").ID}, addEndpoint("globex", "c")
		_, err := svc.Get(ctx, as("acme"), ByID(other.ID))
		Expect(webhook.KindOf(err)).To(Equal(webhook.NotFound))
		var listed []Endpoint
		first := must(svc.List(ctx, as("acme"), Query{Limit: 1}, into(&listed)))
		Expect(svc.List(ctx, as("acme"), Query{Limit: 1, Cursor: first.NextCursor}, into(&listed))).To(BeZero())
		Expect(listed).To(ConsistOf(HaveField("ID", own[0]), HaveField("ID", own[1])))
	})

	It("cannot set what is the provider's", func() {
		spec, changed := &entregav1.WebhookEndpointSpec{}, []string{"paused", "timeout"}
		Expect(svc.author(as("acme")).CheckTenantLimits(spec, changed)).To(MatchError("timeout: only the provider can set this"))
		Expect(svc.author(as("")).CheckTenantLimits(spec, changed)).To(Succeed())
	})

	It("gets more previews once the clock has moved on", func() {
		preview := Preview{Field: "e", Payload: []byte(`{"n":1}`), Filter: "payload.n == 2"}
		// The bucket holds two seconds of them.
		for range 2 * previewsPerSecond {
			Expect(svc.Preview(ctx, as("acme"), preview)).To(HaveField("Unsent", webhook.ReasonFiltered))
		}
		_, err := svc.Preview(ctx, as("acme"), preview)
		Expect(webhook.KindOf(err)).To(Equal(webhook.RateLimited))
		clk.Step(time.Second)
		Expect(svc.Preview(ctx, as("acme"), preview)).To(HaveField("Unsent", webhook.ReasonFiltered))
	})
})

var _ = It("shows a disable that the store has, and the directory does not yet", func() {
	e := addEndpoint("", "crm")
	disabled := e.EndpointLifecycle
	disabled.DisabledAt, disabled.DisabledReason = clk.Now(), webhook.Manual
	must(st.Endpoints.Observe(ctx, disabled))
	got := must(svc.Get(ctx, as(""), ByID(e.ID)))
	Expect(got.Health()).To(Equal(endpoint.HealthDisabled))
})

var _ = It("audits the reading of a secret", func() {
	e := addEndpoint("acme", "crm")
	Expect(svc.Secret(ctx, as(""), ByID(e.ID))).To(Equal("secret"))
	lines := must(st.Trail.AuditLines(ctx, audit.Query{Scope: webhook.Scope{Namespace: "shop"}, Limit: 10})).Items
	Expect(lines).To(ConsistOf(And(HaveField("Action", webhook.SecretRead), HaveField("EndpointID", e.ID), HaveField("Actor", "user:app"))))
})

var _ = It("gives back the slot of a create that fails", func() {
	Expect(svc.Create(ctx, as(""), NewEndpoint{})).Error().To(MatchError(ContainSubstring("unavailable")))
	Expect(svc.changeSlots.Used() + svc.changeQueue.Used()).To(BeZero())
})
