package history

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
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestHistory(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "History")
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
	svc = &Service{
		Records: st.History, Audit: st.Trail, Meter: st.Meter, States: st.Endpoints, Copier: st.Copier, Directory: dir,
		Endpoints: endpoints.New(endpoints.Options{Directory: dir, Store: st.Endpoints, Clock: clk, Suspensions: func() map[webhook.Scope]bool { return nil }}),
		Trail:     trail.Trail{Store: st.Trail}, Clock: clk, MaxPayloadBytes: 100,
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

func publish(tenant string, to ...*directory.Entry) webhook.Receipt {
	p := webhook.Publication{Field: "order.paid", Tenant: tenant, IdempotencyKey: "k", Payload: []byte("1")}
	for _, e := range to {
		p.Targets = append(p.Targets, e.PostponedTarget())
	}
	return must(st.Publisher.Publish(ctx, "shop", []webhook.Publication{p}))[0]
}

var _ = It("shows a tenant its own events only, without their idempotency keys", func() {
	own, other := publish("acme"), publish("globex")
	var events []webhook.Event
	must(svc.Events(ctx, as("acme"), EventQuery{Limit: 10}, into(&events)))
	Expect(events).To(ConsistOf(And(HaveField("ID", own.EventID), HaveField("IdempotencyKey", ""))))
	Expect(svc.Event(ctx, as(""), webhook.Scope{}, other.EventID)).To(HaveField("IdempotencyKey", "k"))
})

var _ = It("says why a delivery waits, and names no Secret to a tenant", func() {
	e := addEndpoint("acme", "crm")
	id := publish("acme", e).DeliveryIDs[0]
	e.Credentials.Secret, e.Blocked = "", `Secret "token" does not exist.`
	for tenant, want := range map[string]string{"": e.Blocked, "acme": "A setting that only the provider can change needs repair."} {
		d, _, err := svc.Delivery(ctx, as(tenant), webhook.Scope{}, id)
		Expect(d.Error, err).To(Equal(admission.NotReadyPrefix + want))
	}
})

var _ = It("redelivers once for an idempotency key", func() {
	id := publish("", addEndpoint("", "crm")).DeliveryIDs[0]
	first := must(svc.Redeliver(ctx, as(""), id, "again"))
	Expect(first.RedeliveryOf).To(Equal(id))
	Expect(svc.Redeliver(ctx, as(""), id, "again")).To(HaveField("ID", first.ID))
})

var _ = It("ends the default period of an endpoint's stats with the clock's hour", func() {
	e := addEndpoint("", "crm")
	publish("", e)
	stats := must(svc.EndpointStats(ctx, as(""), endpoints.ByID(e.ID), Period{}, Hourly))
	Expect(stats.Buckets).To(HaveLen(defaultHours))
	Expect(stats.Buckets[defaultHours-1].Start).To(BeTemporally("==", clk.Now().Truncate(time.Hour)))
	Expect(stats.Backlog.Count).To(BeEquivalentTo(1))
})

var _ = It("lets no call wait once waits have been ended", func() {
	svc.EndWaits()
	var events []webhook.Event
	end := must(svc.AwaitEvents(ctx, as(""), EventQuery{Ascending: true, Limit: 1}, Wait{Timeout: time.Hour}, into(&events)))
	Expect(end.NextCursor).NotTo(BeEmpty())
	Expect(events).To(BeEmpty())
})
