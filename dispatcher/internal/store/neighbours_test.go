package store_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// watchedReads counts the rows that users' reads return, and holds up those whose context asks for it.
type watchedReads struct {
	store.Database

	rows, stuck atomic.Int64
	// before, if set, runs before each round trip.
	before func()
}

type stuckKey struct{}

func (w *watchedReads) Reader(purpose database.Purpose) database.Querier {
	if purpose == database.ForUsers {
		return w
	}
	return w.Database.Reader(purpose)
}

func (w *watchedReads) Run(ctx context.Context, statements ...database.Statement) error {
	if ctx.Value(stuckKey{}) != nil {
		w.stuck.Add(1)
		<-ctx.Done()
	}
	if w.before != nil {
		w.before()
	}
	for i, statement := range statements {
		statements[i].Each = func(row database.Scanner) error {
			w.rows.Add(1)
			return statement.Each(row)
		}
	}
	return w.Database.Reader(database.ForUsers).Run(ctx, statements...)
}

var _ = backends.Describe("Beside a heavy tenant", func(empty func() string) {
	var r *replica
	var db *watchedReads
	var heavy, light *webhook.Endpoint
	bystander := webhook.Scope{Namespace: "shop", Tenant: "light"}
	BeforeEach(func() {
		db = &watchedReads{Database: storetest.Open(empty())}
		r, heavy, light = over(db), newEndpoint("heavy"), newEndpoint("light")
		heavy.Tenant, light.Tenant = "heavy", "light"
		r.answer(light, r.deliver(light), 500, 500)
		r.deliver(light)
	})

	It("a list reads none of its failures, whatever the filters", func() {
		r.disable(heavy)
		r.publishMany(500, event("messages", heavy))
		Expect(r.IndexAll(ctx, "shop")).To(Succeed())
		for _, status := range []webhook.Status{"", webhook.Pending, webhook.Succeeded, webhook.Failed} {
			for _, q := range []history.DeliveryQuery{{}, {Field: "messages"}, {EndpointID: heavy.ID}, {Unresolved: true}, {Period: store.Period{Since: start}}} {
				db.rows.Store(0)
				q.Scope, q.Status = bystander, status
				Expect(r.list(q)).NotTo(ContainElement(HaveField("Tenant", "heavy")))
				Expect(db.rows.Load()).To(BeNumerically("<", 20), "%+v", q)
			}
		}
	})

	It("its lists leave a connection for other tenants, and sending has its own", func() {
		stuck, cancel := context.WithCancel(context.WithValue(ctx, stuckKey{}, true))
		defer cancel()
		for range 12 {
			go func() {
				_, _ = r.History.Deliveries(stuck, history.DeliveryQuery{Scope: webhook.Scope{Namespace: "shop", Tenant: "heavy"}, Limit: 1})
			}()
		}
		Eventually(db.stuck.Load).Should(BeEquivalentTo(database.UserConnections - 2))
		Expect(r.list(history.DeliveryQuery{Scope: bystander})).To(HaveLen(2))
		Expect(r.Queue.Waiting(ctx, light.ID, queue.Live, 0, 10)).To(HaveLen(1))
	})

	It("its fan-out commits one row for each event, can be read at once, and is queued afterwards", func() {
		var endpoints []*webhook.Endpoint
		for i := range 100 {
			endpoints = append(endpoints, newEndpoint(fmt.Sprint(i)))
			endpoints[i].Tenant = "heavy"
		}
		receipts := r.publishMany(25, event("messages", endpoints...))
		Expect(r.count("entries WHERE tenant = 'heavy'")).To(Equal(25))
		pending := history.DeliveryQuery{Tenant: "heavy", Status: webhook.Pending}
		Expect(r.delivery(receipts[24].DeliveryIDs[99]).EndpointName).To(Equal("99"))
		listed := ids(r.list(pending))
		Expect(listed).To(HaveLen(2500))
		Eventually(r.count).WithArguments("pending").Should(Equal(2501))
		Expect(ids(r.list(pending))).To(Equal(listed))
	})
})

var _ = backends.Describe("A delivery that gets its pending row while the backlog is counted", func(empty func() string) {
	It("counts once, whichever read that precedes", func() {
		db := &watchedReads{Database: storetest.Open(empty())}
		r, crm := over(db), newEndpoint("crm")
		for n := int64(1); n <= 4; n++ {
			r.deliver(crm)
			var reads int64
			db.before = func() {
				if reads++; reads == n {
					Expect(r.Expander.CatchUp(ctx)).To(Succeed())
				}
			}
			Expect(r.Endpoints.Backlogs(ctx)).To(Equal(map[string]queue.Backlog{"shop": {Count: n, Oldest: start}}))
		}
	})
})

var _ = Describe("A SQLite file", func() {
	It("shrinks after an erasure, and counts what is free as room", func() {
		path := backends.SQLite()
		r, p := open(path), event("large")
		p.Tenant, p.Payload = "acme", make([]byte, 1<<20)
		Expect(rand.NewChaCha8([32]byte{}).Read(p.Payload)).Error().NotTo(HaveOccurred())
		for range 24 {
			r.publish(p)
		}
		Expect(r.Space(ctx)).To(And(HaveField("Size", BeNumerically(">", 24<<20)), HaveField("RoomKnown", true)))
		Expect(r.EraseTenant(ctx, "shop", "acme")).To(Equal(24))
		Expect(r.Space(ctx)).To(HaveField("Size", BeNumerically("<", 1<<20)))
		Expect(os.Stat(path)).To(WithTransform(os.FileInfo.Size, BeNumerically("<", 6<<20)))
	})
})
