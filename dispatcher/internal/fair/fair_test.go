package fair

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func TestFair(t *testing.T) {
	RegisterFailHandler(Fail)
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		NewWithT(t).Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	}
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Fair shares")
}

var heavy, sibling, neighbour, stranger = Owner{"shop", "acme", "a"}, Owner{"shop", "acme", "b"}, Owner{"shop", "globex", "a"}, Owner{"bank", "", ""}

func fill(s *Shares, o Owner) (taken int) {
	for ; s.Admits(o, 1); taken++ {
		s.Take(o, 1)
	}
	return taken
}

var _ = Describe("Shares", func() {
	It("lends most of an idle capacity to one owner, and leaves room at each level above it", func() {
		s := NewShares(11_000)
		Expect(fill(s, heavy)).To(Equal(8000))
		for i := range 100 {
			fill(s, Owner{"shop", "acme", fmt.Sprint(i)})
		}
		Expect(s.Admits(sibling, 1)).To(BeFalse())
		Expect(fill(s, neighbour)).To(BeNumerically(">", 700))
		Expect(fill(s, stranger)).To(BeNumerically(">", 900))
	})

	It("never exceeds its capacity, and forgets owners that hold nothing", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			s, g := NewShares(100), NewWithT(t)
			var undo []func()
			for range 50 {
				o, amount := rapid.SampledFrom([]Owner{heavy, sibling, neighbour, stranger}).Draw(t, "owner"), rapid.IntRange(1, 40).Draw(t, "amount")
				if s.Admits(o, amount) {
					s.Take(o, amount)
					undo = append(undo, func() { s.Give(o, amount) })
				}
				g.Expect(s.Used()).To(BeNumerically("<=", s.capacity))
			}
			for _, give := range rapid.Permutation(undo).Draw(t, "order") {
				give()
			}
			g.Expect(s.Used()).To(BeZero())
			g.Expect(s.all.parts).To(BeEmpty())
		})
	})
})

var _ = Describe("A Queue", func() {
	It("divides service by namespace, then tenant, then member, whatever each item costs", func() {
		var q Queue[Owner]
		costs, served := map[Owner]int{heavy: 50, sibling: 1, neighbour: 10, stranger: 2}, map[Owner]int{}
		for o, cost := range costs {
			for range 8000 {
				q.Push(o, cost, o)
			}
		}
		for total := 0; total < 8000; {
			o, _ := q.Pop()
			served[o], total = served[o]+costs[o], total+costs[o]
		}
		for o, want := range map[Owner]int{heavy: 1000, sibling: 1000, neighbour: 2000, stranger: 4000} {
			Expect(served[o]).To(BeNumerically("~", want, 60), "%v", o)
		}
	})

	It("serves a newcomer before another's backlog, and does not let it starve that by coming back", func() {
		var q Queue[int]
		for i := range 100 {
			q.Push(heavy, 10, i)
		}
		q.Pop()
		var order []int
		for range 60 {
			if len(order) == 0 || order[len(order)-1] < 0 {
				q.Push(stranger, 10, -1)
			}
			item, _ := q.Pop()
			order = append(order, item)
		}
		Expect(order[0]).To(Equal(-1))
		Expect(order).To(ContainElements(1, 2, 15))
	})
})

var _ = Describe("A Pool", func() {
	It("does not let a heavy owner's small requests starve another's large one", func(ctx context.Context) {
		p, large := NewPool("room", 110, nil), make(chan bool, 1)
		held := 0
		for p.Acquire(ctx, heavy, 1, 0) {
			held++
		}
		go func() { large <- p.Acquire(ctx, stranger, 50, time.Hour) }()
		Eventually(func() <-chan bool {
			if held > 0 {
				if p.Release(heavy, 1); !p.Acquire(ctx, heavy, 1, 0) {
					held--
				}
			}
			return large
		}).WithPolling(time.Millisecond).Should(Receive(BeTrue()))
	})

	It("gives room that comes free to whoever holds least, and reports each wait", func(ctx context.Context) {
		waits, granted := make(chan string, 3), make(chan Owner, 2)
		p := NewPool("room", 4, func(resource string, o Owner, _ time.Duration, ok bool) {
			waits <- fmt.Sprint(resource, " ", o.Tenant, " ", ok)
		})
		Expect(p.Acquire(ctx, heavy, 4, 0)).To(BeTrue())
		Expect(p.Acquire(ctx, heavy, 1, 0)).To(BeFalse())
		Expect(waits).To(Receive(Equal("room acme false")))
		for i, o := range []Owner{heavy, neighbour} {
			go func() {
				if p.Acquire(ctx, o, 1, time.Hour) {
					granted <- o
				}
			}()
			Eventually(func() int {
				p.mu.Lock()
				defer p.mu.Unlock()
				return len(p.waiting)
			}).Should(Equal(i + 1))
		}
		p.Release(heavy, 2)
		Eventually(granted).Should(Receive(Equal(neighbour)))
		Expect(p.Used()).To(Equal(3))
		p.Release(heavy, 2)
		Eventually(granted).Should(Receive(Equal(heavy)))
	})
})
