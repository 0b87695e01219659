package commit

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

func TestCommit(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Commit queue")
}

var _ = Describe("The commit queue", func() {
	var q *Queue[string]
	BeforeEach(func() { q = newQueue[string](newQueuedBytes()) })
	add := func(n int, name string, kind Kind, o fair.Owner, cost int) {
		for range n {
			Expect(q.Add(&Request[string]{Work: name, Kind: kind, Owner: o, Cost: cost})).To(Succeed())
		}
	}
	next := func() (names []string) {
		batch, _ := q.take(500, 0)
		for _, r := range batch {
			names = append(names, r.Work)
		}
		return names
	}
	flooder := fair.Owner{Namespace: "shop", Tenant: "acme"}

	DescribeTable("takes a bystander and every outcome ahead of a flood's backlog", func(bystander fair.Owner) {
		add(8, "flood", Publish, flooder, 3600)
		Expect(next()).To(Equal([]string{"flood"}))
		add(1, "bystander", Publish, bystander, 1)
		add(2, "outcome", Bookkeeping, flooder, 1)
		Expect(next()).To(Equal([]string{"bystander", "flood", "outcome", "outcome"}))
	}, Entry("of another namespace", fair.Owner{Namespace: "bank"}), Entry("of another tenant", fair.Owner{Namespace: "shop", Tenant: "globex"}))

	It("alternates between tasks, each alone, and outcomes that keep coming", func() {
		add(2, "task", Task, flooder, 1)
		for _, want := range [][]string{{"outcome"}, {"task"}, {"outcome", "outcome"}, {"task"}} {
			add(1, "outcome", Bookkeeping, flooder, 1)
			Expect(next()).To(Equal(want))
		}
	})

	It("lets no task hold up its namespace's publishes while another namespace keeps publishing", func() {
		add(1, "wide", Publish, flooder, 2000)
		add(1, "task", Task, fair.Owner{Namespace: flooder.Namespace}, 500)
		Expect(next()).To(Equal([]string{"wide"}))
		add(1, "neighbour", Publish, fair.Owner{Namespace: flooder.Namespace, Tenant: "globex"}, 1)
		var committed []string
		for range 3 {
			add(1, "other", Publish, fair.Owner{Namespace: "other"}, 1)
			committed = append(committed, next()...)
		}
		Expect(committed).To(ContainElements("task", "neighbour"))
	})

	It("refuses the sender that has filled its share, and not another", func() {
		large := func(o fair.Owner) error { return q.Add(&Request[string]{Kind: Publish, Owner: o, Bytes: 1 << 20}) }
		Eventually(large).WithArguments(flooder).WithPolling(0).WithTimeout(time.Minute).Should(MatchError(ContainSubstring("share of the commit queue")))
		Expect(large(fair.Owner{Namespace: "shop", Tenant: "globex"})).To(Succeed())
	})
})

var _ = DescribeTable("A batch's size", func(fixed, perRow time.Duration, want int) {
	s := newSizer()
	for range 30 {
		s.learn(1, fixed)
		s.learn(s.budget, fixed+time.Duration(s.budget)*perRow)
	}
	Expect(s.budget).To(BeNumerically("~", want, want/20))
},
	Entry("is what fits into the target", time.Millisecond, 40*time.Microsecond, 500),
	Entry("does not shrink for a far server", 30*time.Millisecond, 40*time.Microsecond, 500),
	Entry("has a floor", time.Millisecond, time.Millisecond, minBudget),
)
