package store_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("Listing", func(empty func() string) {
	var r *replica
	var crm, acme *webhook.Endpoint
	BeforeEach(func() {
		r, crm, acme = open(empty()), newEndpoint("crm"), newEndpoint("acme")
		acme.Tenant, crm.Policy.AfterFailures, acme.Policy.AfterFailures = "acme", 0, 0
	})

	It("gives for every combination of filters what filtering the whole list gives", func() {
		for i := range 24 {
			ep := []*webhook.Endpoint{crm, acme}[i%2]
			id := r.publish(event([]string{"a", "a", "b'; --"}[i%3], ep)).DeliveryIDs[0]
			r.answer(ep, id, [][]int{{200}, {500, 500}, {500}, {500, 500}, {}}[i%5]...)
			if i%4 == 0 {
				Expect(r.Copier.Redeliver(ctx, shop, id, ep.EndpointLifecycle)).Error().NotTo(HaveOccurred())
			}
			r.clock.Step(time.Duration(i%2) * time.Second)
			// Some of the history is indexed, some only expanded, and some neither.
			switch i {
			case 5, 11:
				Expect(r.IndexAll(ctx, "shop")).To(Succeed())
			case 17:
				Expect(r.Expander.CatchUp(ctx)).To(Succeed())
			}
		}
		all := r.list(history.DeliveryQuery{})
		Expect(all).To(HaveLen(30))
		Expect(slices.IsSortedFunc(all, func(a, b webhook.Delivery) int { return b.CreatedAt.Compare(a.CreatedAt) })).To(BeTrue())

		type filter struct {
			set  func(*history.DeliveryQuery)
			keep func(webhook.Delivery) bool
		}
		since, until := start.Add(2*time.Second), start.Add(9*time.Second)
		filters := []filter{
			{func(q *history.DeliveryQuery) { q.EndpointID = acme.ID }, func(d webhook.Delivery) bool { return d.EndpointID == acme.ID }},
			{func(q *history.DeliveryQuery) { q.EndpointName = "crm" }, func(d webhook.Delivery) bool { return d.EndpointName == "crm" }},
			{func(q *history.DeliveryQuery) { q.EventID = all[10].EventID }, func(d webhook.Delivery) bool { return d.EventID == all[10].EventID }},
			{func(q *history.DeliveryQuery) { q.Field = "b'; --" }, func(d webhook.Delivery) bool { return d.Field != "a" }},
			{func(q *history.DeliveryQuery) { q.Tenant = "acme" }, func(d webhook.Delivery) bool { return d.Tenant == "acme" }},
			{func(q *history.DeliveryQuery) { q.Since = since }, func(d webhook.Delivery) bool { return !d.CreatedAt.Before(since) }},
			{func(q *history.DeliveryQuery) { q.Until = until }, func(d webhook.Delivery) bool { return d.CreatedAt.Before(until) }},
			{func(q *history.DeliveryQuery) { q.Unresolved = true }, func(d webhook.Delivery) bool {
				return !slices.ContainsFunc(all, func(o webhook.Delivery) bool { return o.EventID == d.EventID && o.Status != webhook.Failed })
			}},
		}
		for _, status := range []webhook.Status{"", webhook.Pending, webhook.Succeeded, webhook.Failed} {
			for i, first := range filters {
				for _, second := range filters[i:] {
					q := history.DeliveryQuery{Status: status, Limit: 7}
					first.set(&q)
					second.set(&q)
					want := slices.DeleteFunc(slices.Clone(all), func(d webhook.Delivery) bool {
						return !first.keep(d) || !second.keep(d) || status != "" && d.Status != status
					})
					Expect(ids(r.list(q))).To(Equal(ids(want)), "%+v", q)
				}
			}
		}
	})

	It("filters events, in both orders", func() {
		first := r.publish(event("a", acme))
		r.clock.Step(time.Second)
		second, third := r.publish(event("a")), r.publish(event("b", acme))
		events := func(q history.EventQuery) (ids []string) {
			q.Scope, q.Limit = shop, 10
			page, err := r.History.Events(ctx, q)
			Expect(err).NotTo(HaveOccurred())
			for _, e := range page.Items {
				ids = append(ids, e.ID)
			}
			return ids
		}
		Expect(events(history.EventQuery{Field: "a"})).To(Equal([]string{second.EventID, first.EventID}))
		Expect(events(history.EventQuery{Tenant: "acme", Ascending: true})).To(Equal([]string{first.EventID, third.EventID}))
		Expect(events(history.EventQuery{Period: store.Period{Since: start.Add(time.Millisecond)}})).To(Equal([]string{third.EventID, second.EventID}))
		Expect(events(history.EventQuery{Period: store.Period{Until: start.Add(time.Second)}})).To(Equal([]string{first.EventID}))
		Expect(events(history.EventQuery{Field: "\x00\xff"})).To(BeEmpty())
	})

	It("shows nothing of another namespace or tenant", func() {
		receipt := r.publish(event("a", acme))
		Expect(r.Publisher.Publish(ctx, "bank", []webhook.Publication{event("elsewhere")})).To(HaveLen(1))
		for _, scope := range []webhook.Scope{{Namespace: "bank"}, {Namespace: "unknown"}, {Namespace: "shop", Tenant: "globex"}} {
			Expect(r.History.Event(ctx, scope, receipt.EventID)).Error().To(refusal(webhook.NotFound))
			Expect(r.History.Delivery(ctx, scope, receipt.DeliveryIDs[0])).Error().To(refusal(webhook.NotFound))
			Expect(r.list(history.DeliveryQuery{Scope: scope, Tenant: "acme", EventID: receipt.EventID})).To(BeEmpty())
			Expect(r.History.Events(ctx, history.EventQuery{Scope: scope, Field: "a", Limit: 10})).To(HaveField("Items", BeEmpty()))
		}
		Expect(r.History.Events(ctx, history.EventQuery{Limit: 10})).To(HaveField("Items", ConsistOf(HaveField("Namespace", "shop"), HaveField("Namespace", "bank"))))
	})

	It("shows each of five events of one millisecond once, two to a page, while more arrive", func() {
		var want, got []string
		for _, receipt := range r.publishMany(5, event("a")) {
			want = slices.Insert(want, 0, receipt.EventID)
		}
		for q := (history.EventQuery{Scope: shop, Limit: 2}); ; {
			page, err := r.History.Events(ctx, q)
			Expect(err).NotTo(HaveOccurred())
			for _, e := range page.Items {
				got = append(got, e.ID)
			}
			r.publish(event("later"))
			if q.Cursor = page.NextCursor; !page.HasMore {
				break
			}
		}
		Expect(got).To(Equal(want))
	})

	It("ends a page of large payloads early", func() {
		big := event("big")
		big.Payload = make([]byte, 4<<20)
		r.publish(big)
		r.publish(big)
		r.publish(event("small"))
		Expect(r.History.Events(ctx, history.EventQuery{Scope: shop, Ascending: true, Limit: 10})).To(And(HaveField("Items", HaveLen(2)), HaveField("HasMore", true)))
	})

	It("keeps the feed's cursor valid from an empty store onwards, and refuses others", func() {
		_, cursor := r.feed("", 2)
		receipt := r.publish(event("a"))
		seen, cursor := r.feed(cursor, 2)
		Expect(seen).To(ConsistOf(receipt.EventID))
		Expect(r.History.Events(ctx, history.EventQuery{Scope: shop, Limit: 1, Cursor: cursor})).Error().To(refusal(webhook.Malformed))
		Expect(r.History.Events(ctx, history.EventQuery{Scope: shop, Limit: 1, Ascending: true, Cursor: cursor[1:]})).Error().To(refusal(webhook.Malformed))
	})

	It("refuses a cursor that is ahead of a restored store, even once that has grown again", func() {
		r.publishMany(3, event("a"))
		_, cursor := r.feed("", 10)
		restored := open(empty())
		restored.publish(event("a"))
		q := history.EventQuery{Scope: shop, Ascending: true, Limit: 10, Cursor: cursor}
		Expect(restored.History.Events(ctx, q)).Error().To(refusal(webhook.Gone))
		restored.clock.Step(time.Hour)
		restored.publishMany(9, event("a"))
		Expect(restored.History.Events(ctx, q)).Error().To(refusal(webhook.Gone))
	})

	It("follows attempts from now on, and sums up the backlog", func() {
		old := r.deliver(crm)
		r.answer(crm, old, 500)
		page, err := r.History.Attempts(ctx, history.AttemptQuery{Namespace: "shop", Limit: 10})
		Expect(err).NotTo(HaveOccurred())
		Expect(page.Items).To(BeEmpty())
		r.clock.Step(time.Minute)
		r.answer(acme, r.deliver(acme), 200)
		r.answer(crm, r.deliver(crm), 503, 201)
		q := history.AttemptQuery{Namespace: "shop", EndpointName: "crm", Limit: 1, Cursor: page.NextCursor}
		for _, status := range []int{503, 201} {
			page, err = r.History.Attempts(ctx, q)
			Expect(err).NotTo(HaveOccurred())
			Expect(page.Items).To(ConsistOf(HaveField("Last.ResponseStatus", status)))
			q.Cursor = page.NextCursor
		}
		r.deliver(acme)
		Expect(r.Endpoints.EndpointBacklog(ctx, acme.ID)).To(Equal(queue.Backlog{Count: 1, Oldest: start.Add(time.Minute)}))
		Expect(r.Endpoints.Backlogs(ctx)).To(Equal(map[string]queue.Backlog{"shop": {Count: 2, Oldest: start}}))
	})
})
