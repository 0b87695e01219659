package store_test

import (
	"context"
	"errors"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func keyed(key, payload string, to ...*webhook.Endpoint) webhook.Publication {
	p := event("messages", to...)
	p.IdempotencyKey, p.Payload = key, []byte(payload)
	return p
}

// hooked lets a spec stand between the store and its database's transactions.
type hooked struct {
	store.Database

	around atomic.Pointer[func(commit func() error) error]
}

func (h *hooked) Write(ctx context.Context, fn func(database.Tx) error) error {
	commit := func() error { return h.Database.Write(ctx, fn) }
	if around := h.around.Load(); around != nil {
		return (*around)(commit)
	}
	return commit()
}

var _ = backends.Describe("Publishing", func(empty func() string) {
	var r *replica
	var db *hooked
	var crm *webhook.Endpoint
	BeforeEach(func() {
		db = &hooked{Database: storetest.Open(empty())}
		r, crm = over(db), newEndpoint("crm")
	})

	It("keeps each payload byte for byte, for readers and for the sender", func() {
		for _, payload := range []string{`{"z":1, "a":2}`, `{"n":9007199254740993}`, `{"s":"a&b<c"}`, `{"s":"\u0000"}`, "[1,\r\n\"é\"]"} {
			receipt := r.publish(keyed("", payload, crm))
			stored, err := r.History.Event(ctx, shop, receipt.EventID)
			Expect(err).NotTo(HaveOccurred())
			Expect(string(stored.Payload)).To(Equal(payload))
			granted := r.grant(crm).Jobs
			Expect(r.Queue.Jobs(ctx, []int64{granted[0].Position})).To(Equal(granted))
			Expect(string(granted[0].Payload)).To(Equal(payload))
		}
	})

	It("makes a delivery for each target, and keeps an event that has none", func() {
		p := event("messages", crm, newEndpoint("erp"))
		p.Targets[1].Error = "bad \x00 filter"
		receipt := r.publish(p)
		Expect(r.delivery(receipt.DeliveryIDs[0])).To(Equal(webhook.Delivery{
			ID: receipt.DeliveryIDs[0], Namespace: "shop", EndpointID: crm.ID, EndpointName: "crm", EventID: receipt.EventID,
			Field: "messages", Status: webhook.Pending, CreatedAt: start,
		}))
		Expect(r.delivery(receipt.DeliveryIDs[1])).To(And(HaveField("Status", webhook.Failed), HaveField("Error", "bad \uFFFD filter")))
		Expect(r.History.Event(ctx, shop, r.publish(event("lonely")).EventID)).To(HaveField("Field", "lonely"))
	})

	It("answers a repeated key with the first event, also when the repeats race", func() {
		receipts := make([]webhook.Receipt, 20)
		together(len(receipts), func(i int) { receipts[i] = r.publish(keyed("k", `1`, crm)) })
		Expect(r.Copier.Redeliver(ctx, shop, receipts[0].DeliveryIDs[0], crm.EndpointLifecycle)).Error().NotTo(HaveOccurred())
		again := r.publish(keyed("k", `1`, crm))
		Expect(again.Repeated).To(BeTrue())
		Expect(receipts).To(HaveEach(And(HaveField("EventID", again.EventID), HaveField("DeliveryIDs", again.DeliveryIDs), HaveField("CreatedAt", start))))
		Expect(r.count("entries WHERE event = 0")).To(Equal(1))
	})

	It("scopes a key to namespace and tenant", func() {
		r.publish(keyed("k", `1`))
		other := keyed("k", `2`)
		Expect(r.Publisher.Publish(ctx, "bank", []webhook.Publication{other})).To(ConsistOf(HaveField("Repeated", false)))
		other.Tenant = "acme"
		Expect(r.publish(other).Repeated).To(BeFalse())
	})

	It("refuses a key with other content, and all of that request but nothing else", func() {
		r.publish(keyed("k", `1`))
		together(20, func(i int) {
			if i%2 == 0 {
				r.publish(event("fine"))
				return
			}
			_, err := r.Publisher.Publish(ctx, "shop", []webhook.Publication{event("innocent"), keyed("k", `2`)})
			Expect(err).To(refusal(webhook.Conflict))
		})
		_, err := r.Publisher.Publish(ctx, "shop", []webhook.Publication{keyed("new", `1`), keyed("new", `2`)})
		Expect(err).To(refusal(webhook.Conflict))
		Expect(r.count("entries WHERE event = 0")).To(Equal(11))
	})

	It("acknowledges nothing that has not committed, and goes on afterwards", func() {
		r.deliver(crm)
		db.around.Store(new(func(func() error) error { return errors.New("disk full") }))
		_, err := r.Publisher.Publish(ctx, "shop", []webhook.Publication{event("messages", crm)})
		Expect(err).To(refusal(webhook.Unavailable))
		db.around.Store(nil)
		r.deliver(crm)
		Expect(r.count("entries WHERE event = 0")).To(Equal(2))
	})

	It("finds the work of a commit whose answer was lost", func() {
		r.publish(event("opens the namespace"))
		db.around.Store(new(func(commit func() error) error { return errors.Join(commit(), errors.New("connection reset")) }))
		Expect(r.Publisher.Publish(ctx, "shop", []webhook.Publication{event("messages", crm)})).Error().To(refusal(webhook.Unavailable))
		db.around.Store(nil)

		Expect(r.Queue.Due(ctx, start)).To(ConsistOf(HaveField("ID", crm.ID)))
		Expect(r.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
		Expect(r.grant(crm).Backlog).To(BeTrue())
		Expect(r.Queue.Waiting(ctx, crm.ID, queue.Live, 0, 10)).To(HaveLen(1))
		Expect(r.Queue.Due(ctx, start)).To(BeEmpty())
	})

	It("sends the holder to the store before it offers anything that follows such a commit", func() {
		r.deliver(crm)
		db.around.Store(new(func(commit func() error) error { return errors.Join(commit(), errors.New("connection reset")) }))
		Expect(r.Publisher.Publish(ctx, "shop", []webhook.Publication{event("messages", crm)})).Error().To(refusal(webhook.Unavailable))
		db.around.Store(nil)

		r.deliver(crm)
		Expect(r.grant(crm).Backlog).To(BeTrue())
		Expect(r.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
		r.deliver(crm)
		Expect(r.grant(crm).Backlog).To(BeFalse())
	})

	It("refuses at once what would queue beyond its memory", func() {
		r.publish(event("opens the namespace"))
		entered, stuck := make(chan struct{}), make(chan struct{})
		db.around.Store(new(func(commit func() error) error { close(entered); <-stuck; return commit() }))
		go func() { _, _ = r.Publisher.Publish(ctx, "shop", []webhook.Publication{event("holds the writer")}) }()
		<-entered
		db.around.Store(new(func(func() error) error { return errors.New("not worth writing") }))
		defer close(stuck)
		big := event("big")
		big.Payload = make([]byte, 12<<20)
		results := make(chan error, 4)
		go together(cap(results), func(int) {
			_, err := r.Publisher.Publish(ctx, "shop", []webhook.Publication{big})
			results <- err
		})
		Eventually(results).Should(Receive(And(refusal(webhook.Unavailable), MatchError(ContainSubstring("faster than the store commits")))))
	})
})
