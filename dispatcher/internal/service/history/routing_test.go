package history

import (
	"cmp"
	"encoding/json"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/expressions"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/memo"
)

// wants is an endpoint's one pattern, and its filter if it has one.
type wants struct{ pattern, filter string }

var (
	everyOrder  = wants{"order.*", ""}
	bigOrders   = wants{"order.*", "payload.total > 100"}
	hugeOrders  = wants{"order.*", "payload.total > 1000"}
	smallOrders = wants{"order.*", "payload.total < 100"}
	invoices    = wants{"invoice.*", ""}
	bigRefunds  = wants{"refund.*", "payload.total > 100"}
)

// changingEndpoint shows each change to the directory, and to the audit trail when a spec says so.
type changingEndpoint struct {
	entry    *directory.Entry
	revision webhook.Revision
	filters  memo.Shared[string, *expr.Filter]
}

func (c *changingEndpoint) set(w wants) *changingEndpoint {
	e := &directory.Entry{}
	e.SetSpec(&entregav1.WebhookEndpointSpec{Tenant: "acme", Events: []string{w.pattern}, Filter: w.filter})
	e.ID, e.Namespace, e.Name, e.UID = cmp.Or(c.revision.EndpointID, webhook.NewID(webhook.EndpointPrefix, clk.Now())), "shop", "crm", "uid"
	settings := webhook.Settings{"events": {Value: must(json.Marshal(e.Events))}}
	if w.filter != "" {
		e.SetFilter(c.filters.Get(w.filter, func() (*expr.Filter, error) { return expr.Compile(w.filter) }), nil)
		settings["filter"] = webhook.Setting{Value: must(json.Marshal(w.filter))}
	}
	dir.Put(e, c.entry)
	c.entry = e
	c.revision = webhook.Revision{UID: e.UID, EndpointID: e.ID, Name: e.Name, Tenant: e.Tenant, Generation: c.revision.Generation + 1, Settings: settings}
	return c
}

func (c *changingEndpoint) record() {
	clk.Step(time.Second)
	must(st.Trail.AuditObservations(ctx, "shop", []webhook.ObservedRevision{{Revision: c.revision, CreatedAt: clk.Now()}}))
	clk.Step(time.Second)
}

var _ = Describe("Why an event was not sent", func() {
	var crm *changingEndpoint
	BeforeEach(func() {
		crm, svc.Expressions = &changingEndpoint{}, expressions.NewLimiter(dir, nil)
	})

	// publishOrder routes an order of 5 by the directory, and expects no delivery.
	publishOrder := func() string {
		GinkgoHelper()
		router, payload := dir.Router("shop"), []byte(`{"total":5}`)
		Expect(router.Targets("acme", "order.paid", payload)).To(BeEmpty())
		return must(st.Publisher.Publish(ctx, "shop", []webhook.Publication{{Field: "order.paid", Tenant: "acme", Payload: payload}}))[0].EventID
	}
	routingOf := func(eventID string) webhook.Routing {
		GinkgoHelper()
		var page []webhook.Routing
		must(svc.Routing(ctx, as("acme"), RoutingQuery{EventID: eventID, Limit: 10}, into(&page)))
		Expect(page).To(HaveLen(1))
		return page[0]
	}

	DescribeTable("is a reason that was true then and still is, or that the settings were different",
		func(reason string, matchesNow bool, then wants, since ...wants) {
			must(st.Trail.BeginAudit(ctx))
			crm.set(smallOrders).record()
			crm.set(then).record()
			id := publishOrder()
			expected := And(HaveField("Reason", BeEquivalentTo(reason)), HaveField("MatchesNow", matchesNow))
			for i, w := range since {
				crm.set(w)
				if i == len(since)-1 {
					Expect(routingOf(id)).To(expected, "before the audit trail has the change")
				}
				crm.record()
			}
			Expect(routingOf(id)).To(expected)
		},
		Entry("not subscribed", "not_subscribed", false, invoices),
		Entry("filtered", "filtered", false, bigOrders),
		Entry("subscribed to something else since", "not_subscribed", false, invoices, bigRefunds),
		Entry("with a stricter filter since", "filtered", false, bigOrders, hugeOrders),
		Entry("changed and changed back", "not_subscribed", false, invoices, bigOrders, invoices),
		Entry("with its filter removed", "settings_changed", true, bigOrders, everyOrder),
		Entry("with its filter loosened", "settings_changed", true, bigOrders, smallOrders),
		Entry("with its events widened", "settings_changed", true, invoices, everyOrder),
		Entry("widened, with a filter that never saw the event", "settings_changed", false, invoices, bigOrders),
		Entry("filtered then, and unsubscribed since", "settings_changed", false, bigOrders, hugeOrders, invoices),
		Entry("with a filter that fails on the event since", "settings_changed", false, bigOrders, wants{"order.*", "payload.absent > 1"}),
		Entry("with a filter that does not compile since", "settings_changed", false, bigOrders, wants{"order.*", "payload.("}),
	)

	It("keeps the reason of a change that came before the event, and was recorded after it", func() {
		crm.set(everyOrder).record()
		crm.set(invoices)
		id := publishOrder()
		Expect(routingOf(id).Reason).To(Equal(webhook.ReasonNotSubscribed))
		crm.record()
		Expect(routingOf(id).Reason).To(Equal(webhook.ReasonNotSubscribed))
	})

	It("is unknown for an event from before the audit trail, unless the endpoint has never changed", func() {
		crm.set(bigOrders)
		id := publishOrder()
		clk.Step(time.Hour)
		must(st.Trail.BeginAudit(ctx))
		must(st.Trail.AuditObservations(ctx, "shop", []webhook.ObservedRevision{{Revision: crm.revision}}))
		Expect(routingOf(id).Reason).To(Equal(webhook.ReasonFiltered))
		crm.set(hugeOrders).record()
		Expect(routingOf(id).Reason).To(BeEquivalentTo("unknown"))
	})

	It("is unknown if nothing has changed, and the settings would have sent it", func() {
		crm.set(everyOrder).record()
		Expect(routingOf(publish("acme").EventID)).To(And(HaveField("Reason", BeEquivalentTo("unknown")), HaveField("MatchesNow", true)))
	})

	It("is unknown once the earlier settings are erased, and known for a later event", func() {
		crm.set(bigOrders).record()
		before := publishOrder()
		crm.set(invoices).record()
		Expect(st.Trail.EraseValues(ctx, webhook.Scope{Namespace: "shop", Tenant: "acme"})).To(Succeed())
		Expect(routingOf(before).Reason).To(BeEquivalentTo("unknown"))
		Expect(routingOf(publishOrder()).Reason).To(Equal(webhook.ReasonNotSubscribed))
	})
})
