package store_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// find pages through the events that a query selects, and returns their ids, oldest first.
func (r *replica) find(q history.EventQuery) []string {
	GinkgoHelper()
	if q.Limit == 0 {
		q.Limit = 1000
	}
	if q.Scope == (webhook.Scope{}) {
		q.Scope = shop
	}
	found := []string{}
	for more := true; more; {
		page, err := r.History.Events(ctx, q)
		Expect(err).NotTo(HaveOccurred())
		for _, e := range page.Items {
			found = append(found, e.ID)
		}
		q.Cursor, more = page.NextCursor, page.HasMore
	}
	if !q.Ascending {
		slices.Reverse(found)
	}
	return found
}

// finds checks a query in both orders.
func (r *replica) finds(q history.EventQuery, want ...string) {
	GinkgoHelper()
	for _, q.Ascending = range []bool{false, true} {
		Expect(r.find(q)).To(Equal(append([]string{}, want...)), "%+v", q)
	}
}

func (r *replica) urls(deliveryID string) (urls []string) {
	GinkgoHelper()
	_, attempts, err := r.History.Delivery(ctx, shop, deliveryID)
	Expect(err).NotTo(HaveOccurred())
	for _, a := range attempts {
		urls = append(urls, a.URL)
	}
	return urls
}

var _ = backends.Describe("Finding events", func(empty func() string) {
	var address string
	var r *replica
	var crm, acme *webhook.Endpoint
	tenant := webhook.Scope{Namespace: "shop", Tenant: "acme"}
	BeforeEach(func() {
		address = empty()
		r, crm, acme = open(address), newEndpoint("crm"), newEndpoint("acme")
		acme.Tenant, acme.URL, crm.URL = "acme", "https://acme.example.com/hook", "https://crm.example.com/hook"
	})
	index := func() { Expect(r.IndexAll(ctx, "shop")).To(Succeed()) }
	const tagRows = "postings WHERE term < 0"

	It("compares the publisher's tags of a repeated key as a set, and not its type's", func() {
		p := tagged(keyed("k", `1`), "b", "a")
		p.TypeTags = []string{"a", "c"}
		first := r.publish(p)
		Expect(first.Tags).To(Equal([]string{"b", "a", "c"}))
		Expect(r.publish(tagged(keyed("k", `1`), "a", "b", "a"))).To(And(HaveField("EventID", first.EventID), HaveField("Tags", first.Tags)))
		for _, other := range [][]string{nil, {"a"}, {"ab"}, {"a", "b", "c"}} {
			Expect(r.Publisher.Publish(ctx, "shop", []webhook.Publication{tagged(keyed("k", `1`), other...)})).Error().To(refusal(webhook.Conflict))
		}
		r.finds(history.EventQuery{Tag: "c"}, first.EventID)
	})

	It("finds a tag wherever it lies in a long log, and only in its namespace", func() {
		var want []string
		for _, gap := range []int{1<<17 - 4, 3 << 17, 700 << 17, 0} {
			for _, receipt := range r.publishMany(3, tagged(event("a"), "order:1")) {
				want = append(want, receipt.EventID)
			}
			r.publish(tagged(event("a"), "order:12"))
			index()
			execute(address, fmt.Sprintf(`UPDATE namespaces SET head = head + %d, expanded = head + %[1]d, indexed_to = head + %[1]d`, gap))
		}
		want = append(want, r.publish(tagged(event("a"), "order:1")).EventID)
		Expect(r.Publisher.Publish(ctx, "bank", []webhook.Publication{tagged(event("a"), "order:1")})).To(HaveLen(1))
		Expect(r.IndexAll(ctx, "bank")).To(Succeed())
		r.finds(history.EventQuery{Tag: "order:1", Limit: 2}, want...)
		r.finds(history.EventQuery{Tag: "order:1", Field: "a"}, want...)
		r.finds(history.EventQuery{Tag: "order:\x00\xff"})
	})

	It("indexes more tags than one transaction takes", func() {
		events := make([]webhook.Publication, 500)
		for i := range events {
			for j := range 8 {
				events[i].Field, events[i].Payload, events[i].Tags = "a", []byte("1"), append(events[i].Tags, fmt.Sprint(i, ":", j))
			}
		}
		receipts, err := r.Publisher.Publish(ctx, "shop", events)
		Expect(err).NotTo(HaveOccurred())
		index()
		Expect(r.count(tagRows)).To(Equal(4000))
		Expect(r.count("postings WHERE term > 0")).To(Equal(2))
		for _, i := range []int{0, 255, 256, 499} {
			r.finds(history.EventQuery{Tag: fmt.Sprint(i, ":7")}, receipts[i].EventID)
		}
		r.retain(start.Add(time.Second))
		Expect(r.count("postings")).To(BeZero())
	})

	It("leaves nothing of an erased event in its tags' postings", func() {
		var events []string
		for i := range 3 {
			events = append(events, r.publish(tagged(event("a", acme), "shared", fmt.Sprint("own:", i))).EventID)
		}
		other := r.publish(tagged(event("a", crm), "shared")).EventID
		index()
		Expect(r.count(tagRows)).To(Equal(4))
		Expect(r.EraseEvent(ctx, "shop", events[0])).To(Succeed())
		Expect(r.count(tagRows)).To(Equal(3))
		r.finds(history.EventQuery{Tag: "shared"}, events[1], events[2], other)
		Expect(r.EraseTenant(ctx, "shop", "acme")).To(Equal(2))
		Expect(r.count(tagRows)).To(Equal(1))
		Expect(r.count(tagRows + " AND first_entry = last_entry")).To(Equal(1))
		r.finds(history.EventQuery{Tag: "shared"}, other)
	})

	It("finds an idempotency key for one tenant or for all", func() {
		var want []string
		for i := range 5 {
			p := keyed("invoice-7", `1`)
			p.Tenant = strings.Repeat("t", i)
			want = append(want, r.publish(p).EventID)
		}
		r.publish(keyed("invoice-70", `1`))
		r.finds(history.EventQuery{IdempotencyKey: "invoice-7", Limit: 2}, want...)
		r.finds(history.EventQuery{IdempotencyKey: "invoice-7", Tenant: "tt"}, want[2])
	})

	It("finds by endpoint what it had missed and then recovered, and not what its filter dropped", func() {
		var want []string
		for i := range 12 {
			want = append(want, r.publish(event("a", []*webhook.Endpoint{crm}[:i%4/3]...)).EventID)
			if i == 6 {
				index()
			}
		}
		r.finds(history.EventQuery{EndpointID: crm.ID}, want[3], want[7], want[11])
		recovered, err := r.Copier.Recover(ctx, queue.Recovery{Endpoint: crm, IncludeMissed: true, Limit: 100})
		Expect(recovered.Created, err).To(Equal(9))
		postponed := event("a", crm)
		postponed.Targets[0].FilterPending = true
		dropped := r.publish(postponed)
		r.finds(history.EventQuery{EndpointID: crm.ID, Limit: 1}, append(want, dropped.EventID)...)
		Expect(r.Queue.Reject(ctx, r.grant(crm).Lease, crm, r.job(dropped.DeliveryIDs[0]).Position, "")).To(Succeed())
		r.finds(history.EventQuery{EndpointID: crm.ID, Field: "a", Limit: 2}, want...)
		r.finds(history.EventQuery{EndpointID: crm.ID, Scope: tenant})
		Expect(r.History.DeliveryIDs(ctx, shop, dropped.EventID, []string{crm.ID})).To(BeEmpty())
		Expect(r.History.DeliveryIDs(ctx, shop, want[0], []string{crm.ID, acme.ID})).To(HaveKeyWithValue(crm.ID, HaveLen(1)))
	})

	It("goes on with a search of payloads where its deadline has stopped it", func() {
		var want []string
		for i := range 9 {
			p := event("a")
			p.Payload = fmt.Appendf(nil, `["%s", "%s"]`, strings.Repeat("x", 600<<10), []string{`Jo\u00e3o`, "Ana", "Ana", "Ana"}[i%4])
			if id := r.publish(p).EventID; i%4 == 0 {
				want = append(want, id)
			}
		}
		late := history.EventQuery{Scope: shop, Text: "joão", Limit: 10, Deadline: time.Unix(1, 0), WithoutPayloads: true}
		Expect(r.History.Events(ctx, late)).To(And(HaveField("Items", ConsistOf(HaveField("Payload", BeNil()))), HaveField("HasMore", true)))
		r.finds(late, want...)
		r.finds(history.EventQuery{Text: "joão", Limit: 1}, want...)
	})

	It("keeps an internal event from its tenant and its tenant's endpoints", func() {
		p := tagged(event("a", acme), "t")
		p.Internal = true
		secret := r.publish(p)
		r.answer(acme, secret.DeliveryIDs[0], 500, 500)
		p.Targets = nil
		r.publish(p)
		for _, q := range []history.EventQuery{{}, {Tag: "t"}, {Text: "{}"}, {EndpointID: acme.ID}} {
			Expect(r.find(q)).To(ContainElement(secret.EventID))
			q.Scope = tenant
			r.finds(q)
		}
		Expect(r.History.Event(ctx, shop, secret.EventID)).To(HaveField("Internal", true))
		Expect(r.History.Event(ctx, tenant, secret.EventID)).Error().To(refusal(webhook.NotFound))
		Expect(r.History.DeliveryIDs(ctx, tenant, secret.EventID, nil)).Error().To(refusal(webhook.NotFound))
		Expect(r.History.Delivery(ctx, tenant, secret.DeliveryIDs[0])).Error().To(refusal(webhook.NotFound))
		Expect(r.list(history.DeliveryQuery{Scope: tenant})).To(BeEmpty())
		Expect(r.Copier.Redeliver(ctx, shop, secret.DeliveryIDs[0], acme.EndpointLifecycle)).Error().To(refusal(webhook.Conflict))
		for _, missed := range []bool{false, true} {
			recovered, err := r.Copier.Recover(ctx, queue.Recovery{Endpoint: acme, IncludeMissed: missed, Limit: 10})
			Expect(recovered.Created, err).To(BeZero())
		}
		own := event("a", crm)
		own.Internal = true
		Expect(r.Copier.Redeliver(ctx, shop, r.publish(own).DeliveryIDs[0], crm.EndpointLifecycle)).Error().NotTo(HaveOccurred())
	})

	It("stores each URL once, until retention or erasure has taken its attempts", func() {
		first := r.deliver(acme)
		r.answer(acme, first, 500)
		acme.URL = "https://user:hunter2@acme.example.com/new"
		Expect(r.Queue.Record(ctx, r.outcome(acme, first, 2, 200))).To(Succeed())
		r.clock.Step(time.Hour)
		// So many let PostgreSQL's writer become optimistic.
		var last string
		for range 15 {
			last = r.deliver(acme)
			r.answer(acme, last, 200)
		}
		acme.URL = "https://acme.example.com/third"
		third, kept := r.deliver(acme), r.deliver(crm)
		r.answer(acme, third, 200)
		r.answer(crm, kept, 500, 500)
		r.retain(start)
		Expect(r.urls(first)).To(Equal([]string{"https://acme.example.com/hook", "https://acme.example.com/new"}))
		Expect(r.urls(third)).To(Equal([]string{acme.URL}))
		Expect(r.count("urls")).To(Equal(4))

		r.retain(start.Add(time.Minute))
		Expect(r.count("urls")).To(Equal(3))
		Expect(r.urls(last)).To(Equal([]string{"https://acme.example.com/new"}))

		Expect(r.EraseTenant(ctx, "shop", "acme")).To(Equal(16))
		Expect(r.count("urls")).To(Equal(1))
		Expect(r.urls(kept)).To(Equal([]string{crm.URL, crm.URL}))
		again := r.deliver(acme)
		r.answer(acme, again, 200)
		Expect(r.urls(again)).To(Equal([]string{acme.URL}))
		Expect(r.Eraser.EraseNamespace(ctx, "shop")).To(Equal(2))
		Expect(r.count("urls")).To(BeZero())
	})

	It("wakes whoever awaits a tenant's event, on any replica, and nobody else", func() {
		publisher := r
		if isURL(address) {
			publisher = open(address)
		}
		waiting, stop := context.WithCancel(ctx)
		defer stop()
		await := func(scope webhook.Scope, cursor string) chan bool {
			woken := make(chan bool, 1)
			go func() {
				defer GinkgoRecover()
				ok, err := r.History.AwaitEvent(waiting, scope, cursor)
				Expect(err).NotTo(HaveOccurred())
				woken <- ok
			}()
			return woken
		}
		_, cursor := r.feed(history.CursorNow, 1)
		all, own, other := await(shop, cursor), await(tenant, cursor), await(webhook.Scope{Namespace: "shop", Tenant: "globex"}, cursor)
		publisher.deliver(crm)
		Eventually(all).Should(Receive(BeTrue()))
		Consistently(own).ShouldNot(Receive())
		publisher.deliver(acme)
		Eventually(own).Should(Receive(BeTrue()))
		Eventually(await(tenant, cursor)).Should(Receive(BeTrue()))

		seen, cursor := r.feed(history.CursorNow, 1)
		Expect(seen).To(BeEmpty())
		Consistently(await(shop, cursor)).ShouldNot(Receive())
		stop()
		Eventually(other).Should(Receive(BeFalse()))
	})
})
