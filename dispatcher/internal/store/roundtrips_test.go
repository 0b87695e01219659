package store_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// commits counts transactions: those of one round trip, those that read first, and the wrong guesses.
type commits struct{ Short, Long, Wrong int64 }

func (c *tripCounter) during(fn func()) commits {
	short, long, wrong := c.right.Load(), c.long.Load(), c.wrong.Load()
	fn()
	return commits{c.right.Load() - short, c.long.Load() - long, c.wrong.Load() - wrong}
}

// isolated is a database whose dispatcher learns of its peers' writes only by committing. With alone, it takes them all for dead.
type isolated struct {
	store.Database

	alone bool
}

func (d isolated) Join(ctx context.Context) (store.Cluster, error) {
	cluster, err := d.Database.Join(ctx)
	return isolatedCluster{cluster, d.alone}, err
}

type isolatedCluster struct {
	store.Cluster

	alone bool
}

func (isolatedCluster) Arrivals() <-chan string { return nil }

func (c isolatedCluster) Peers(ctx context.Context, q database.Querier) ([]store.Peer, error) {
	if c.alone {
		return nil, nil
	}
	return c.Cluster.Peers(ctx, q)
}

var _ = Describe("A writer on PostgreSQL whose commits change endpoints", func() {
	var url string
	var db *tripCounter
	var r *replica
	var crm *webhook.Endpoint

	// settle commits until the writer guesses again.
	settle := func() {
		GinkgoHelper()
		Eventually(db.during).WithArguments(func() { r.publish(event("unwanted")) }).WithPolling(time.Nanosecond).Should(Equal(commits{Short: 1}))
	}
	// peer returns a replica that takes no free lease.
	peer := func() *replica {
		other := open(url)
		other.Queue.Drain()
		return other
	}
	BeforeEach(func() {
		url = backends.Postgres()
		db = &tripCounter{Database: isolated{Database: storetest.Open(url)}}
		r, crm = over(db), newEndpoint("crm")
		crm.Tenant, crm.URL = "acme", "https://crm.example/hooks"
		crm.Policy.Intervals, crm.Policy.WarnAfter, crm.Policy.AfterFailures = []time.Duration{time.Minute, time.Minute, time.Minute}, 0, 0
		r.deliver(crm)
		settle()
	})

	It("needs one round trip for every commit of a new endpoint that refuses a twentieth", func() {
		random, attempts := rand.New(rand.NewPCG(1, 2)), 0
		counted := db.during(func() {
			for range 200 {
				id := r.deliver(crm)
				statuses := []int{200}
				if random.IntN(20) == 0 {
					statuses = []int{500, 200}
				}
				r.answer(crm, id, statuses...)
				attempts += len(statuses)
			}
		})
		Expect(attempts).To(BeNumerically(">", 205))
		Expect(counted).To(Equal(commits{Short: int64(200 + attempts)}))
		Expect(r.state(crm)).To(And(HaveField("FailureCount", 0), HaveField("Successes", webhook.EstablishedAfter)))
		Expect([]int{r.count("results"), r.count("failed_attempts"), r.count("pending"), r.count("urls")}).To(Equal([]int{200, attempts - 200, 0, 1}))
	})

	It("commits a failure with its counter and due time, and the row that the log would give", func() {
		erp := newEndpoint("erp")
		erp.Tenant = crm.Tenant
		id := r.publish(event("messages", erp, crm)).DeliveryIDs[1]
		Expect(db.during(func() { r.answer(crm, id, 500, 503) })).To(Equal(commits{Short: 2}))
		Expect(r.state(crm)).To(And(HaveField("FailureCount", 2), HaveField("LastFailure.ResponseStatus", 503)))
		Expect(r.Queue.Waiting(ctx, crm.ID, queue.Retries, 0, 10)).To(ConsistOf(
			And(HaveField("Position", r.job(id).Position), HaveField("DueAt", BeTemporally("~", start.Add(time.Minute), time.Second)))))
		Expect(r.IndexAll(ctx, "shop")).To(Succeed())
		Expect(r.count(`pending AS a JOIN pending AS b USING (tenant, event, size, created_at) JOIN endpoints AS e ON e.number = a.endpoint
			WHERE a.attempts = 2 AND b.attempts = 0 AND e.name = 'crm'`)).To(Equal(1))
	})

	It("takes a lease, and hands it over, in one round trip each, under tokens that grow", func() {
		other, tokens := peer(), []int64{r.grant(crm).Lease.Token}
		for _, take := range []func(){func() { r.deliver(crm) }, func() { Expect(r.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed()) }} {
			Expect(r.Queue.Release(ctx, r.grant(crm).Lease, crm.EndpointLifecycle, "")).To(Succeed())
			other.publishMany(5, event("unwanted"))
			Expect(db.during(take)).To(Equal(commits{Short: 1}))
			Expect(r.grant(crm)).To(And(HaveField("Backlog", true), HaveField("Lease.Token", BeNumerically(">", tokens[len(tokens)-1]))))
			tokens = append(tokens, r.grant(crm).Lease.Token)
		}
		Expect(db.during(func() {
			Expect(r.Queue.Release(ctx, r.grant(crm).Lease, crm.EndpointLifecycle, other.Queue.Cluster().Session().ID())).To(Succeed())
		})).To(Equal(commits{Short: 1}))
		Expect(other.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
		Expect(other.grant(crm)).To(And(HaveField("Backlog", true), HaveField("Lease.Token", BeNumerically(">", tokens[2]))))
	})

	It("shows its change to a peer that has cached the row and moved the head", func() {
		other, id := peer(), r.deliver(crm)
		other.publishMany(30, event("messages", crm))
		mark, _, err := other.Endpoints.ChangedEndpoints(ctx, queue.EndpointMark{}, func(*webhook.EndpointState) {})
		Expect(err).NotTo(HaveOccurred())
		Expect(db.during(func() { r.answer(crm, id, 500) })).To(Equal(commits{Short: 1}))
		var counters []int
		Expect(other.Endpoints.ChangedEndpoints(ctx, mark, func(s *webhook.EndpointState) { counters = append(counters, s.FailureCount) })).Error().To(Succeed())
		Expect(counters).To(Equal([]int{1}))
		Expect(other.Endpoints.Observe(ctx, crm.EndpointLifecycle)).To(HaveField("FailureCount", 1))
	})

	It("cuts off what a peer has just published, when a failure disables the endpoint", func() {
		crm.Policy.OnGone = true
		id := r.deliver(crm)
		theirs := peer().publishMany(5, event("messages", crm))[4].DeliveryIDs[0]
		Expect(db.during(func() { r.answer(crm, id, 410) }).Long).To(BeEquivalentTo(1))
		Expect(r.Queue.Sweep(ctx)).Error().To(Succeed())
		Expect(r.delivery(theirs)).To(And(HaveField("Status", webhook.Failed), HaveField("Error", webhook.MessageInactive)))
	})

	It("keeps a replaced URL for as long as what a peer has just published", func() {
		r.answer(crm, r.deliver(crm), 200)
		id := r.deliver(crm)
		peer().publishMany(5, event("messages", crm))
		crm.URL += "/moved"
		r.answer(crm, id, 200)
		Expect(r.count(`urls WHERE replaced >= (SELECT max(position) FROM entries)`)).To(Equal(1))
	})

	It("records a failure once that is reported twice, although it moves no counter", func() {
		id := r.deliver(crm)
		r.answer(crm, id, 500)
		late := r.outcome(crm, id, 2, 500)
		late.Activation = start.Add(-time.Hour)
		Expect(db.during(func() {
			Expect(r.Queue.Record(ctx, late)).To(Succeed())
			Expect(r.Queue.Record(ctx, late)).To(Succeed())
		})).To(Equal(commits{Short: 1, Long: 1, Wrong: 1}))
		Expect(r.count("failed_attempts")).To(Equal(2))
	})

	It("records a failure once whose write arrives after it has been given up and repeated", func() {
		id, stalled := r.deliver(crm), make(chan func() error, 1)
		db.stalled = stalled
		Expect(r.Queue.Record(ctx, r.outcome(crm, id, 1, 500))).To(refusal(webhook.Unavailable))
		deliver := sync.OnceValue(<-stalled)
		// The store cannot close while the stalled write has its connection.
		DeferCleanup(func() { _ = deliver() })
		r.answer(crm, id, 500, 200)
		Expect(deliver()).To(MatchError(database.ErrOptimisticConflict))
		Expect(r.delivery(id).Status).To(Equal(webhook.Succeeded))
		Expect([]int{r.state(crm).FailureCount, r.count("failed_attempts"), r.count("pending")}).To(Equal([]int{0, 1, 0}))
	})

	It("takes no lease that a peer has just taken", func() {
		Expect(r.Queue.Release(ctx, r.grant(crm).Lease, crm.EndpointLifecycle, "")).To(Succeed())
		other, released := open(url), r.grant(crm).Lease
		Expect(other.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
		Expect(db.during(func() { r.deliver(crm) })).To(Equal(commits{Long: 1, Wrong: 1}))
		Expect(r.grant(crm).Lease).To(Equal(released))
		other.answer(crm, other.deliver(crm), 200)
	})

	for _, number := range []int{1, 2} {
		Context(fmt.Sprintf("with attempt %d in flight, which fails", number), func() {
			var id string
			var other *replica
			var failure *queue.Outcome
			BeforeEach(func() {
				id, other = r.deliver(crm), peer()
				r.answer(crm, id, []int{500}[:number-1]...)
				failure = r.outcome(crm, id, number, 500)
			})
			record := func() (err error) {
				GinkgoHelper()
				Expect(db.during(func() { err = r.Queue.Record(ctx, failure) })).To(Equal(commits{Long: 1, Wrong: 1}))
				return err
			}

			// Once the writer has seen the endpoint's new row, only the delivery's own state shows what the peer did.
			for _, seen := range []bool{false, true} {
				It(fmt.Sprintf("keeps a peer's cancel (endpoint read since: %t)", seen), func() {
					Expect(other.Queue.Rescheduler().Cancel(ctx, shop, id)).To(Succeed())
					if seen {
						settle()
					}
					Expect(record()).To(Succeed())
					Expect(r.delivery(id)).To(And(HaveField("Status", webhook.Failed), HaveField("Error", webhook.MessageCancelled)))
					Expect([]int{r.count("pending"), r.count("failed_attempts")}).To(Equal([]int{0, number}))
				})

				It(fmt.Sprintf("brings back nothing that a peer has erased (endpoint read since: %t)", seen), func() {
					Expect(other.EraseEvent(ctx, "shop", r.job(id).EventID)).To(Succeed())
					if seen {
						settle()
					}
					Expect(record()).To(Succeed())
					Expect([]int{r.count("pending"), r.count("failed_attempts"), r.count("results")}).To(Equal([]int{0, 0, 0}))
				})
			}

			It("keeps a peer's disable", func() {
				other.disable(new(*crm))
				Expect(record()).To(Succeed())
				Expect(r.state(crm)).To(And(HaveField("DisabledReason", webhook.Manual), HaveField("FailureCount", number-1)))
				Expect(r.delivery(id).Status).To(Equal(webhook.Failed))
			})

			It("keeps a peer's retry of another delivery, and tells the lane", func() {
				waiting := r.deliver(crm)
				r.answer(crm, waiting, 500)
				epoch := r.grant(crm).Epoch
				Expect(other.Queue.Rescheduler().Retry(ctx, shop, waiting)).To(Succeed())
				Expect(record()).To(Succeed())
				Expect(r.grant(crm)).To(And(HaveField("Epoch", epoch+1), HaveField("Backlog", true)))
				Expect(r.Queue.Waiting(ctx, crm.ID, queue.Retries, 0, 1)).To(ConsistOf(HaveField("DueAt", BeTemporally("==", start))))
			})

			It("is refused after a peer has taken the lease", func() {
				taker := over(isolated{Database: storetest.Open(url), alone: true})
				Expect(taker.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
				Expect(record()).To(refusal(webhook.Conflict))
				Expect([]int{r.state(crm).FailureCount, r.count("failed_attempts")}).To(Equal([]int{number - 1, number - 1}))
				taker.answer(crm, taker.deliver(crm), 200)
			})
		})
	}
})
