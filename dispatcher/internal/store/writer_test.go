package store_test

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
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
	// stalled, if set, gets the next transaction instead of the server, to deliver when it likes.
	stalled chan func() error
}

func (g *guesser) WriteOptimistic(ctx context.Context, fn func(store.Tx) error) error {
	remote := g.Database.(store.Remote)
	if g.stalled != nil {
		built, deliver, result := make(chan struct{}), make(chan struct{}), make(chan error)
		go func() {
			result <- remote.WriteOptimistic(context.WithoutCancel(ctx), func(tx store.Tx) error {
				err := fn(tx)
				close(built)
				<-deliver
				return err
			})
		}()
		<-built
		g.stalled <- func() error { close(deliver); return <-result }
		return context.DeadlineExceeded
	}
	err := remote.WriteOptimistic(ctx, fn)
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

	It("keeps a write that it has given up on from committing after it has looked for its work", func() {
		db.stalled = make(chan func() error, 1)
		Expect(r.Publish(ctx, "shop", []webhook.Publication{event("messages", crm)})).Error().To(refusal(webhook.Unavailable))
		Expect(r.Acquire(ctx, crm.View)).To(Succeed())
		deliverLate := <-db.stalled
		Expect(deliverLate()).To(MatchError(store.ErrWrongGuess))
		Expect(r.count("deliveries")).To(Equal(before))
	})

	It("gets the lock from a replica that fell silent in the middle of its statements", func() {
		silent, err := pgconn.Connect(ctx, url+"&application_name=entrega")
		Expect(err).NotTo(HaveOccurred())
		defer silent.Close(ctx)
		unfinished := silent.StartPipeline(ctx)
		for _, statement := range []string{`BEGIN`, `SET idle_in_transaction_session_timeout = 100`, `SELECT FROM namespaces FOR UPDATE`} {
			unfinished.SendQueryParams(statement, nil, nil, nil, nil)
		}
		Expect(unfinished.Flush()).To(Succeed())
		Eventually(r.count).WithArguments(`pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL`).Should(Equal(1))

		publish := func() error {
			_, err := r.Publish(ctx, "shop", []webhook.Publication{event("messages")})
			return err
		}
		Expect(publish()).To(refusal(webhook.Unavailable))
		Eventually(publish).Should(Succeed())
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
		r.publish(event("opens the namespaceRow"))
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
