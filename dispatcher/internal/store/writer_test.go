package store_test

import (
	"context"
	"errors"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// guesser counts a PostgreSQL database's guesses.
type guesser struct {
	store.Database

	right, wrong atomic.Int64
}

func (g *guesser) WriteOnGuess(ctx context.Context, fn func(store.Tx) error) error {
	err := g.Database.(store.Remote).WriteOnGuess(ctx, fn)
	if errors.Is(err, store.ErrWrongGuess) {
		g.wrong.Add(1)
	} else if err == nil {
		g.right.Add(1)
	}
	return err
}

var _ = Describe("A writer that has had PostgreSQL to itself", func() {
	var url string
	var db *guesser
	var r *replica
	var crm *webhook.Endpoint
	var before int
	BeforeEach(func() {
		url = backends.Postgres()
		db = &guesser{Database: storetest.Open(url)}
		r, crm = over(db), endpoint("crm")
		for before = 0; db.right.Load() == 0; before++ {
			Expect(before).To(BeNumerically("<", 1000))
			r.deliver(crm)
		}
	})

	It("records outcomes and repeated keys on a guess", func() {
		id := r.publish(keyed("k", `1`, crm)).DeliveryIDs[0]
		r.answer(crm, id, 500, 200)
		Expect(r.publish(keyed("k", `1`, crm))).To(And(HaveField("Repeated", true), HaveField("DeliveryIDs", ConsistOf(id))))
		Expect(r.delivery(id)).To(And(HaveField("Status", webhook.Succeeded), HaveField("Last.Number", 2)))
		Expect(db.right.Load()).To(BeEquivalentTo(5))
	})

	It("repeats its transaction after another replica has published", func() {
		_, cursor := r.feed("", 1000)
		theirs := open(url).publish(event("theirs"))
		ours := r.publish(event("ours", crm))
		seen, _ := r.feed(cursor, 10)
		Expect(seen).To(Equal([]string{theirs.EventID, ours.EventID}))
		Expect(r.grant(crm).Jobs).To(ConsistOf(HaveField("DeliveryID", ours.DeliveryIDs[0])))
		Expect(r.count("deliveries")).To(Equal(before + 1))
		Expect(db.wrong.Load()).To(BeEquivalentTo(1))
	})

	It("sees that another replica has disabled an endpoint", func() {
		open(url).disable(endpoint("crm"))
		Expect(r.delivery(r.deliver(crm)).Error).To(Equal(webhook.MessageInactive))
		Expect(db.wrong.Load()).To(BeEquivalentTo(1))
	})

	It("counts an outcome once that is recorded twice", func() {
		id := r.deliver(crm)
		r.answer(crm, id, 500)
		r.answer(crm, id, 500)
		Expect(r.state(crm).FailureCount).To(BeEquivalentTo(1))
		Expect(r.count("attempts")).To(Equal(1))
		Expect(db.wrong.Load()).To(BeEquivalentTo(1))
	})
})

var _ = backends.Describe("A crowd of publishers", func(empty func() string) {
	It("has its deliveries granted although nobody comes back", func() {
		db := &hooked{Database: storetest.Open(empty())}
		r, crm := over(db), endpoint("crm")
		r.publish(event("opens the account"))
		const publishers = 64
		var begun atomic.Int64
		// The first commit lasts until the others are under way, so they share the next.
		db.around.Store(new(func(commit func() error) error {
			Eventually(begun.Load).Should(BeEquivalentTo(publishers))
			return commit()
		}))
		together(publishers, func(int) {
			begun.Add(1)
			r.deliver(crm)
		})
		Eventually(func() int {
			r.mu.Lock()
			defer r.mu.Unlock()
			return len(r.jobs)
		}).Should(Equal(publishers))
	})
})
