package store_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// slowFilter passes one field, and takes half a second of the store's clock for each event.
type slowFilter struct {
	step   func(time.Duration)
	passes string
	judged int
}

func (f *slowFilter) Match(field, _ string, _ []byte) (bool, error) {
	f.judged++
	f.step(500 * time.Millisecond)
	return field == f.passes, nil
}

var _ = backends.Describe("Recovering missed events through a costly filter", func(empty func() string) {
	var (
		r      *replica
		crm    *webhook.Endpoint
		filter *slowFilter
		wanted []string
	)
	BeforeEach(func() {
		r, crm, wanted = open(empty()), newEndpoint("crm"), nil
		filter = &slowFilter{step: r.clock.Step, passes: "wanted"}
		crm.Events, crm.Filter = []string{"*"}, filter
		for range 2 {
			r.publishMany(9, event("other"))
			wanted = append(wanted, r.publish(event("wanted")).EventID)
		}
	})
	call := func(dryRun bool) (created int, hasMore bool) {
		GinkgoHelper()
		before := filter.judged
		recovered, err := r.Copier.Recover(ctx, queue.Recovery{Endpoint: crm, IncludeMissed: true, DryRun: dryRun, Limit: 100})
		Expect(err).NotTo(HaveOccurred())
		Expect(filter.judged - before).To(And(BeNumerically(">", 0), BeNumerically("<=", 5)))
		return recovered.Created, recovered.HasMore
	}
	finish := func(dryRun bool) (counts []int) {
		GinkgoHelper()
		for more := true; more; {
			var created int
			created, more = call(dryRun)
			counts = append(counts, created)
			Expect(len(counts)).To(BeNumerically("<=", 20))
		}
		return counts
	}

	It("stops after two seconds, and goes on from there until every event is judged once", func() {
		Expect(finish(false)).To(Equal([]int{0, 0, 1, 0, 1}))
		Expect(filter.judged).To(Equal(20))
		var got []string
		for _, d := range slices.Backward(r.list(history.DeliveryQuery{Status: webhook.Pending})) {
			got = append(got, d.EventID)
		}
		Expect(got).To(Equal(wanted))
	})

	It("counts on in a dry run, which moves no real one ahead", func() {
		Expect(finish(true)).To(Equal([]int{0, 0, 1, 1, 2}))
		for range 3 {
			call(true)
		}
		Expect(finish(false)).To(Equal([]int{0, 0, 1, 0, 1}))
	})

	DescribeTable("starts again", func(change func()) {
		for range 3 {
			call(true)
		}
		change()
		Expect(finish(true)).To(HaveLen(5))
	},
		Entry("with another filter", func() { filter = &slowFilter{step: r.clock.Step}; crm.Filter = filter }),
		Entry("with other events", func() { crm.Events = []string{"wanted", "other"} }),
		Entry("after a pause", func() { r.clock.Step(6 * time.Minute) }),
	)
})

var _ = It("starts a replay again that one replica has begun and another has finished", func() {
	address := backends.Postgres()
	first, second, crm := open(address), open(address), newEndpoint("crm")
	first.answer(crm, first.deliver(crm), 200)
	first.publishMany(9, event("other"))
	crm.Events, crm.Filter = []string{"*"}, &slowFilter{step: first.clock.Step}
	replay := queue.Recovery{Endpoint: crm, IncludeMissed: true, IncludeSucceeded: true, Limit: 100}
	begun := And(HaveField("Created", 1), HaveField("HasMore", true))

	Expect(first.recovered(replay)).To(begun)
	first.answer(crm, first.loadJobs(crm)[0], 200)
	Expect(second.Copier.Recover(ctx, replay)).To(BeZero())
	Expect(first.recovered(replay)).To(begun)
})
