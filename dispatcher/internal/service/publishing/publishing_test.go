package publishing

import (
	"bytes"
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/internalfields"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

func TestPublishing(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Publishing")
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
	catalogue := &eventtype.Catalogue{}
	svc = &Service{
		Store: st.Publisher, Events: st.History, Directory: dir, Catalogue: catalogue, Admission: controller,
		InternalFields: internalfields.New(catalogue, st.FieldRecords, GinkgoLogr),
		NewTenants:     check.NewTenants{Events: st.History, Tenants: st.Tenancy, Directory: dir},
		Telemetry:      must(telemetry.New(ctx)), Clock: clk, MaxPayloadBytes: 100,
	}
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

func order(tenant, key string) webhook.Publication {
	return webhook.Publication{Field: "order.paid", Tenant: tenant, IdempotencyKey: key, Payload: []byte(`{"id":1}`)}
}

func stored() []webhook.Event {
	return must(st.History.Events(ctx, historystore.EventQuery{Scope: webhook.Scope{Namespace: "shop"}, Ascending: true, Limit: 10})).Items
}

var _ = Describe("A publish", func() {
	It("makes a delivery for its tenant's subscribers only, and none for a repeat", func() {
		addEndpoint("acme", "crm")
		addEndpoint("globex", "erp")
		first := must(svc.Publish(ctx, as(""), order("acme", "k")))
		Expect(first.DeliveryIDs).To(HaveLen(1))
		Expect(svc.Publish(ctx, as(""), order("acme", "k"))).To(And(HaveField("EventID", first.EventID), HaveField("Repeated", true)))
		Expect(stored()).To(HaveLen(1))
	})

	DescribeTable("stores nothing of a batch that has", func(bad webhook.Publication, want string) {
		Expect(svc.PublishBatch(ctx, as(""), []webhook.Publication{order("", ""), bad})).Error().To(MatchError(HavePrefix("events[1]." + want)))
		Expect(stored()).To(BeEmpty())
	},
		Entry("a reserved field", webhook.Publication{Field: "entrega.x", Payload: []byte("1")}, "field: names that begin"),
		Entry("a large payload", webhook.Publication{Field: "e", Payload: bytes.Repeat([]byte("1"), 101)}, "payload: 101 bytes"),
		Entry("a new tenant that is a dot", order(".", ""), "tenant: a new one"),
	)

	It("is refused in a namespace that the dispatcher does not serve, or cannot list", func() {
		unserved := admission.New(admission.Options{
			Serves: func(string) bool { return false }, Namespaces: []string{"shop"},
			ConfirmNamespace: func(string) error { return nil }, NoteUse: func(*auth.Principal) {}, Clock: clk,
		})
		for namespace, want := range map[string]webhook.Kind{"shop": webhook.Unavailable, "other": webhook.Forbidden} {
			_, err := svc.Publish(ctx, must(unserved.Begin(auth.AuthorizedUser("app", namespace))), order("", ""))
			Expect(webhook.KindOf(err)).To(Equal(want))
		}
	})
})

var _ = It("keeps a source's message that cannot be published, in its place, and only once", func() {
	messages := []SourceMessage{{Key: "1", Start: []byte("{}"), Size: 2}, {Key: "2", Event: order("", "2")}}
	Expect(svc.PublishMessages(ctx, "shop", "outbox", messages)).To(Equal(SourceTotals{Accepted: 1, Rejected: 1}))
	Expect(svc.PublishMessages(ctx, "shop", "outbox", messages)).To(Equal(SourceTotals{Repeated: 2}))
	Expect(stored()).To(HaveExactElements(HaveField("Field", webhook.FieldSourceRejected), HaveField("Field", "order.paid")))
})
