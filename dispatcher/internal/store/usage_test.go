package store_test

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/usage"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// usage pages through the buckets that a query selects.
func (r *replica) usage(q usage.Query) (all []usage.Bucket) {
	GinkgoHelper()
	for {
		page, err := r.Meter.Usage(ctx, q)
		Expect(err).NotTo(HaveOccurred())
		Expect(len(page.Items)).To(BeNumerically("<=", q.Limit))
		if all, q.Cursor = append(all, page.Items...), page.NextCursor; !page.HasMore {
			return all
		}
	}
}

// rolledUp rolls up, and returns a namespace's days.
func (r *replica) rolledUp(namespace string) []usage.Bucket {
	GinkgoHelper()
	Expect(r.Meter.RollUp(ctx)).To(Succeed())
	return r.usage(usage.Query{Scope: webhook.Scope{Namespace: namespace}, Interval: usage.Daily, Limit: 500})
}

// peerOn starts a store that shares the replica's clock and takes no leases.
func (r *replica) peerOn(db store.Database) *store.Store {
	GinkgoHelper()
	peer := store.New(db, r.clock)
	DeferCleanup(peer.Close)
	Expect(peer.Start(ctx, store.Hooks{})).To(Succeed())
	return peer
}

// stalling is a database that does something else before its first write.
type stalling struct {
	store.Database

	meanwhile func()
}

func (s stalling) Write(ctx context.Context, fn func(database.Tx) error) error {
	s.meanwhile()
	return s.Database.Write(ctx, fn)
}

var _ = backends.Describe("Usage", func(empty func() string) {
	var (
		address string
		r       *replica
	)
	BeforeEach(func() {
		address = empty()
		r = open(address)
	})

	// manyTenants are more than one transaction of the roll-up writes.
	const manyTenants = 700
	publishToMany := func() {
		events := make([]webhook.Publication, manyTenants)
		for i := range events {
			events[i] = webhook.Publication{Field: "a", Tenant: fmt.Sprintf("t%03d", i), Payload: []byte(`{}`)}
		}
		Expect(r.Publisher.Publish(ctx, "shop", events)).To(HaveLen(manyTenants))
	}

	It("counts nothing twice after a roll-up that was killed between its transactions", func() {
		mortal := newDying(address)
		peer := r.peerOn(mortal)
		publishToMany()
		mortal.writesLeft.Store(1)
		Expect(peer.Meter.RollUp(ctx)).To(MatchError(errKilled))
		Expect(r.count("usage_days")).To(And(BeNumerically(">", 0), BeNumerically("<", manyTenants)))
		publishToMany()
		Expect(r.rolledUp("shop")).To(And(HaveLen(manyTenants), HaveEach(HaveField("Counts", webhook.Counts{Events: 2, Bytes: 4}))))
		Expect(r.Meter.Traffic(ctx, usage.Query{Scope: shop, Interval: usage.Daily, Limit: 1})).To(ConsistOf(HaveField("Events", int64(2*manyTenants))))
	})

	It("loses nothing to a replica that writes a roll-up which another has overtaken", func() {
		r.publish(event("a"))
		late := r.peerOn(stalling{storetest.Open(address), sync.OnceFunc(func() {
			defer GinkgoRecover()
			r.publish(event("a"))
			Expect(r.Meter.RollUp(ctx)).To(Succeed())
		})})
		Expect(late.Meter.RollUp(ctx)).To(Succeed())
		Expect(r.rolledUp("shop")).To(ConsistOf(HaveField("Events", int64(2))))
	})

	It("counts an event in the hour of its creation time when a peer's clock is ahead", func() {
		r.clock.SetTime(start.Add(-time.Second))
		ahead := (&replica{clock: clocktesting.NewFakeClock(start)}).peerOn(storetest.Open(address))
		crm := newEndpoint("crm")
		// This is enough for a writer on PostgreSQL to stop reading before it writes.
		for range 30 {
			r.deliver(crm)
		}
		Expect(ahead.Publisher.Publish(ctx, "shop", []webhook.Publication{event("a")})).To(HaveLen(1))
		Expect(r.publish(event("a", crm)).CreatedAt).To(Equal(start))
		Expect(r.Meter.RollUp(ctx)).To(Succeed())
		Expect(r.usage(usage.Query{Scope: shop, Interval: usage.Hourly, Limit: 10})).To(HaveExactElements(
			HaveField("Counts", webhook.Counts{Events: 30, Bytes: 60, Deliveries: 30}), HaveField("Counts", webhook.Counts{Events: 2, Bytes: 4, Deliveries: 1})))
	})

	It("keeps 400 days in one row a day for each subject, whatever the retention, and each namespace apart", func() {
		crm := newEndpoint("crm")
		for range 5 {
			r.answer(crm, r.deliver(crm), 200)
			r.clock.Step(time.Hour)
		}
		Expect(r.Publisher.Publish(ctx, "other", []webhook.Publication{event("a")})).To(HaveLen(1))
		r.clock.Step(400 * 24 * time.Hour)
		r.retain(r.clock.Now())
		Expect(r.count("entries")).To(BeZero())
		Expect(r.rolledUp("other")).To(ConsistOf(HaveField("Counts", webhook.Counts{Events: 1, Bytes: 2})))
		r.retain(r.clock.Now())
		Expect(r.rolledUp("shop")).To(ConsistOf(And(HaveField("Events", int64(5)), HaveField("Succeeded", int64(5)))))
		Expect(r.count("usage_days")).To(Equal(3 + 2))
		r.clock.Step(24 * time.Hour)
		r.retain(r.clock.Now())
		Expect(r.count("usage_days")).To(BeZero())
	})

	It("is carried by a copy, rolled up or not", func() {
		r.publish(event("a"))
		Expect(r.Meter.RollUp(ctx)).To(Succeed())
		r.publish(event("a"))
		target := storetest.Open(backends.Postgres())
		Expect(store.Copy(ctx, r.db, target, func(string, int64, int64) {})).To(Succeed())
		Expect(over(target).rolledUp("shop")).To(ConsistOf(HaveField("Counts", webhook.Counts{Events: 2, Bytes: 4})))
	})

	It("says how far it is behind", func() {
		Expect(r.Meter.UsageLag(ctx)).To(BeZero())
		r.publish(event("a"))
		r.clock.Step(7 * time.Second)
		r.publish(event("a"))
		Expect(r.Meter.UsageLag(ctx)).To(Equal(7 * time.Second))
		Expect(r.Meter.RollUp(ctx)).To(Succeed())
		Expect(r.Meter.UsageLag(ctx)).To(BeZero())
	})

	It("refuses a cursor of another interval, and finds nothing for a tenant that cannot exist", func() {
		publishToMany()
		Expect(r.Meter.RollUp(ctx)).To(Succeed())
		page, err := r.Meter.Usage(ctx, usage.Query{Scope: shop, Interval: usage.Daily, Limit: 1})
		Expect(err).NotTo(HaveOccurred())
		Expect(r.Meter.Usage(ctx, usage.Query{Scope: shop, Interval: usage.Hourly, Limit: 1, Cursor: page.NextCursor})).Error().To(refusal(webhook.Malformed))
		Expect(r.usage(usage.Query{Scope: shop, Tenant: "t\x00", Interval: usage.Daily, Limit: 1})).To(BeEmpty())
	})

	It("gives a tenant only its own backlog and failing endpoints", func() {
		ours, theirs := newEndpoint("ours"), newEndpoint("theirs")
		ours.Tenant, theirs.Tenant = "acme", "globex"
		r.answer(theirs, r.deliver(theirs), 500)
		r.clock.Step(time.Second)
		r.answer(ours, r.deliver(ours), 500)
		r.deliver(ours)
		r.deliver(theirs)
		failingIn := func(scope webhook.Scope) (ids []string) {
			Expect(r.Endpoints.EachFailingEndpoint(ctx, scope, func(e *webhook.EndpointState) { ids = append(ids, e.ID) })).To(Succeed())
			return ids
		}
		acme := webhook.Scope{Namespace: "shop", Tenant: "acme"}
		Expect(r.Endpoints.ScopeBacklog(ctx, acme)).To(Equal(queue.Backlog{Count: 2, Oldest: start.Add(time.Second)}))
		Expect(r.Endpoints.ScopeBacklog(ctx, shop)).To(Equal(queue.Backlog{Count: 4, Oldest: start}))
		Expect(failingIn(acme)).To(ConsistOf(ours.ID))
		Expect(failingIn(shop)).To(ConsistOf(ours.ID, theirs.ID))
		Expect(failingIn(webhook.Scope{Namespace: "other"})).To(BeEmpty())
	})
})

var _ = backends.Describe("Usage in a store of an earlier release", func(empty func() string) {
	DescribeTable("counts the old history once, with what is published and sent meanwhile", func(format string, answer types.GomegaMatcher) {
		address := empty()
		old := loadFormat("testdata/formats/"+format, address)
		r, m := beginUpgrade(address)
		Expect(r.publish(keyed("first", firstPayload)).Repeated).To(BeTrue())
		added := newEndpoint("added")
		r.answer(added, r.deliver(added), 500, 200)
		Expect(r.Meter.RollUp(ctx)).To(Succeed())
		_, err := r.Meter.Usage(ctx, usage.Query{Scope: shop, Interval: usage.Daily, Limit: 1})
		Expect(err).To(answer)
		Expect(m.Finish(ctx)).To(Succeed())

		want := map[string]*webhook.Counts{
			"": {Events: 1, Bytes: 2, Deliveries: 1, Succeeded: 1, Attempts: 2}, added.ID: {Deliveries: 1, Succeeded: 1, Attempts: 2},
		}
		for _, e := range old.Events {
			if e.Namespace == "shop" {
				want[""].Add(&webhook.Counts{Events: 1, Bytes: int64(len(e.Payload))})
			}
		}
		for _, d := range old.Deliveries {
			c := webhook.Counts{Deliveries: 1, Attempts: int64(len(old.Attempts[d.ID]))}
			if d.Status == webhook.Succeeded {
				c.Succeeded = 1
			}
			if d.Status == webhook.Failed {
				c.Failed = 1
			}
			want[d.EndpointID] = cmp.Or(want[d.EndpointID], &webhook.Counts{})
			want[d.EndpointID].Add(&c)
			want[""].Add(&c)
		}
		Expect(r.Meter.RollUp(ctx)).To(Succeed())
		for endpointID, counts := range want {
			var got webhook.Counts
			for _, b := range r.usage(usage.Query{Scope: shop, EndpointID: endpointID, Interval: usage.Hourly, Limit: 100}) {
				got.Add(&b.Counts)
			}
			if got.Latency = (webhook.Latency{}); endpointID != "" {
				got.Events, got.Bytes = 0, 0
			}
			Expect(got).To(Equal(*counts), endpointID)
		}
	},
		Entry("format 1, which is refused until it is converted", "001", refusal(webhook.Unavailable)),
		Entry("format 2", "002", Succeed()))
})
