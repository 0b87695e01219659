package store_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func slowable(name string) *webhook.Endpoint {
	ep := newEndpoint(name)
	ep.Policy.SlowDown, ep.Policy.AfterFailures, ep.Policy.Intervals = true, 50, []time.Duration{time.Minute, 8 * time.Hour}
	return ep
}

func (r *replica) answerMany(ep *webhook.Endpoint, n, status int) {
	GinkgoHelper()
	for range n {
		r.answer(ep, r.deliver(ep), status)
	}
}

var _ = backends.Describe("Slowing down", func(empty func() string) {
	var address string
	var r *replica
	var crm *webhook.Endpoint
	BeforeEach(func() { address, crm = empty(), slowable("crm") })

	It("counts successes across a restart, and then leaves the endpoint's row alone", func() {
		r = open(address)
		r.answerMany(crm, 12, 200)
		Expect(r.close()).To(Succeed())
		r = open(address)
		Expect(r.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
		r.answerMany(crm, 8, 200)
		Expect(r.state(crm).Slowdown).To(Equal(webhook.Slowdown{Successes: 20}))

		mark, _, err := r.Endpoints.ChangedEndpoints(ctx, queue.EndpointMark{}, func(*webhook.EndpointState) {})
		Expect(err).NotTo(HaveOccurred())
		r.answerMany(crm, 3, 200)
		Expect(r.Endpoints.EndGap(ctx, crm.EndpointLifecycle)).To(Succeed())
		var changed []string
		Expect(r.Endpoints.ChangedEndpoints(ctx, mark, func(s *webhook.EndpointState) { changed = append(changed, s.ID) })).Error().NotTo(HaveOccurred())
		Expect(changed).To(BeEmpty())
	})

	It("records, and does not count, an attempt that was in flight", func() {
		r = open(address)
		r.answerMany(crm, 20, 200)
		late := r.deliver(crm)
		r.answerMany(crm, 10, 503)
		r.answer(crm, late, 503)
		Expect(r.delivery(late).Last).To(And(HaveField("Number", 1), HaveField("ResponseStatus", 503)))
		slowedAt := start.Add(12 * time.Millisecond)
		Expect(r.state(crm)).To(And(HaveField("FailureCount", 10), HaveField("SlowedSince", slowedAt), HaveField("NextAttemptAt", slowedAt.Add(250*time.Millisecond))))
	})

	It("finds the deliveries to probe with, in the log and in their rows", func() {
		r = open(address)
		var positions []int64
		for i := range 6 {
			id := r.deliver(crm)
			positions = append(positions, r.job(id).Position)
			switch i {
			case 0, 5:
				r.answer(crm, id, 503)
			case 2:
				Expect(r.Expander.Expand(ctx, shop)).Error().NotTo(HaveOccurred())
			}
		}
		probes := func(q queue.ProbeQuery) (found []int64) {
			q.EndpointID = crm.ID
			tickets, err := r.Queue.Probes(ctx, q)
			Expect(err).NotTo(HaveOccurred())
			for _, t := range tickets {
				found = append(found, t.Position)
			}
			return found
		}
		later := start.Add(time.Hour)
		Expect(probes(queue.ProbeQuery{Now: start, Limit: 3})).To(Equal(positions[1:4]))
		Expect(probes(queue.ProbeQuery{Now: start, Limit: 3, Newest: true})).To(Equal([]int64{positions[4], positions[3], positions[2]}))
		Expect(probes(queue.ProbeQuery{Now: later, Limit: 1})).To(Equal(positions[:1]))
		Expect(probes(queue.ProbeQuery{Now: later, Limit: 1, Newest: true})).To(Equal(positions[5:]))
		Expect(r.Queue.Probes(ctx, queue.ProbeQuery{EndpointID: crm.ID, Now: start, Limit: 1, After: positions[4]})).To(
			ConsistOf(HaveField("DueAt", BeTemporally("~", start.Add(time.Minute), time.Second))))
	})

	Describe("after an upgrade", func() {
		stored := func() int {
			return len(r.list(history.DeliveryQuery{EndpointID: crm.ID, Status: webhook.Succeeded}))
		}
		counted := func() webhook.Slowdown {
			Expect(r.state(crm).SuccessesUncounted).To(BeTrue())
			Expect(r.Queue.CountStoredSuccesses(ctx, crm)).To(Succeed())
			return r.state(crm).Slowdown
		}

		DescribeTable("counts the stored successes", func(dir string, added, want int) {
			loadFormat("testdata/formats/"+dir, address)
			if added > 0 {
				lengthen(address, added)
			}
			r = upgrade(address)
			Expect(stored()).To(Equal(1 + added))
			Expect(counted()).To(Equal(webhook.Slowdown{Successes: want}))
		}, Entry("of format 1", "001", 18, 19), Entry("of format 1, up to 20", "001", 30, 20), Entry("of format 2", "002", 0, 1))

		It("takes an endpoint as established while its history cannot be read yet", func() {
			loadFormat("testdata/formats/001", address)
			lengthen(address, 30)
			r, _ = beginUpgrade(address)
			Expect(counted()).To(Equal(webhook.Slowdown{Successes: 20}))
		})
	})
})
