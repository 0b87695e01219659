package store_test

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// tripCounter counts the transactions that commit with no earlier round trip, those that read first, and the wrong guesses.
type tripCounter struct {
	store.Database

	right, long, wrong atomic.Int64
	// stalled, if set, gets the next transaction instead of the server, to deliver when it likes.
	stalled chan func() error
}

type watchedTx struct {
	database.Tx

	asked bool
}

func (w *watchedTx) Run(ctx context.Context, statements ...database.Statement) error {
	w.asked = true
	return w.Tx.Run(ctx, statements...)
}

func (c *tripCounter) Write(ctx context.Context, fn func(database.Tx) error) error {
	if stalled := c.stalled; stalled != nil {
		c.stalled = nil
		built, deliver, result := make(chan struct{}), make(chan struct{}), make(chan error)
		go func() {
			result <- c.Database.Write(context.WithoutCancel(ctx), func(tx database.Tx) error {
				err := fn(tx)
				close(built)
				<-deliver
				return err
			})
		}()
		<-built
		stalled <- func() error { close(deliver); return <-result }
		return context.DeadlineExceeded
	}
	var watched watchedTx
	err := c.Database.Write(ctx, func(tx database.Tx) error {
		watched.Tx = tx
		return fn(&watched)
	})
	switch {
	case errors.Is(err, database.ErrOptimisticConflict):
		c.wrong.Add(1)
	case err == nil && !watched.asked:
		c.right.Add(1)
	case err == nil:
		c.long.Add(1)
	}
	return err
}

var _ = Describe("A writer whose traffic on PostgreSQL is healthy", func() {
	var url string
	var db *tripCounter
	var r *replica
	var crm *webhook.Endpoint
	var before int
	BeforeEach(func() {
		url = backends.Postgres()
		db = &tripCounter{Database: storetest.Open(url)}
		r, crm = over(db), newEndpoint("crm")
		for range webhook.EstablishedAfter {
			r.answer(crm, r.deliver(crm), 200)
		}
		db.right.Store(0)
		db.wrong.Store(0)
		for before = webhook.EstablishedAfter; db.right.Load() == 0; before++ {
			Expect(before).To(BeNumerically("<", 1000))
			r.deliver(crm)
		}
	})

	It("commits a keyed event, and its success, in one round trip each", func() {
		id := r.publish(keyed("k", `1`, crm)).DeliveryIDs[0]
		r.answer(crm, id, 200)
		Expect(db.right.Load()).To(BeEquivalentTo(3))
		Expect(r.delivery(id)).To(And(HaveField("Status", webhook.Succeeded), HaveField("Last.Number", 1)))
		Expect(r.publish(keyed("k", `1`, crm))).To(And(HaveField("Repeated", true), HaveField("DeliveryIDs", ConsistOf(id))))
		Expect(db.wrong.Load()).To(BeEquivalentTo(1))
	})

	It("needs no more after another replica has published, under a clock that is a little ahead", func() {
		_, cursor := r.feed("", 1000)
		attempts, err := r.History.Attempts(ctx, history.AttemptQuery{Namespace: "shop", Limit: 10})
		Expect(err).NotTo(HaveOccurred())
		other := open(url)
		other.clock.Step(time.Second)
		var want []string
		for range 10 {
			theirs, ours := other.publish(event("theirs", crm)), r.publish(event("ours", crm))
			want = append(want, theirs.EventID, ours.EventID)
			Expect(ours.CreatedAt).To(Equal(theirs.CreatedAt))
			other.publish(event("between"))
			r.answer(crm, ours.DeliveryIDs[0], 200)
			Expect(r.job(theirs.DeliveryIDs[0]).Position).To(BeNumerically("<", r.job(ours.DeliveryIDs[0]).Position))
			Expect(r.delivery(ours.DeliveryIDs[0])).To(And(HaveField("Field", "ours"), HaveField("Status", webhook.Succeeded)))
			Expect(r.delivery(theirs.DeliveryIDs[0]).Status).To(Equal(webhook.Pending))
		}
		seen, _ := r.feed(cursor, 100)
		Expect(seen).To(And(HaveLen(30), ContainElements(want)))
		Expect(r.History.Attempts(ctx, history.AttemptQuery{Namespace: "shop", Limit: 20, Cursor: attempts.NextCursor})).To(HaveField("Items", HaveLen(10)))
		Expect([]int64{db.right.Load(), db.wrong.Load()}).To(Equal([]int64{21, 0}))
	})

	It("sees that another replica has disabled an endpoint", func() {
		open(url).disable(newEndpoint("crm"))
		Expect(r.delivery(r.deliver(crm)).Error).To(Equal(webhook.MessageInactive))
	})

	It("finds the work of a write that commits after it has been given up", func() {
		stalled := make(chan func() error, 1)
		db.stalled = stalled
		Expect(r.Publisher.Publish(ctx, "shop", []webhook.Publication{event("late", crm)})).Error().To(refusal(webhook.Unavailable))
		Expect(r.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
		Expect((<-stalled)()).To(Succeed())
		Eventually(r.grant).WithArguments(crm).Should(HaveField("Jobs", ConsistOf(HaveField("Field", "late"))))
		Expect(r.list(history.DeliveryQuery{})).To(HaveLen(before + 1))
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
			_, err := r.Publisher.Publish(ctx, "shop", []webhook.Publication{event("messages")})
			return err
		}
		Expect(publish()).To(refusal(webhook.Unavailable))
		Eventually(publish).Should(Succeed())
	})

	It("records a success once that is reported twice", func() {
		id := r.deliver(crm)
		r.answer(crm, id, 200)
		r.answer(crm, id, 200)
		Expect(r.count("attempt_log")).To(Equal(webhook.EstablishedAfter + 1))
		Expect(db.wrong.Load()).To(BeEquivalentTo(1))
	})
})

var _ = backends.Describe("A crowd of publishers", func(empty func() string) {
	It("has its deliveries granted although nobody comes back", func() {
		db := &hooked{Database: storetest.Open(empty())}
		r, crm := over(db), newEndpoint("crm")
		r.publish(event("opens the namespace"))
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
