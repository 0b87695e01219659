package commit

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

var _ = Describe("The queues of several writers", func() {
	It("take new namespaces in turn, and keep each", func() {
		qs := NewQueues[string](4)
		for range 2 {
			for i := range 10 {
				Expect(qs.Of(fmt.Sprint("shop", i))).To(BeIdenticalTo(qs.all[i%4]))
			}
		}
	})

	It("admit together what one queue would, and free it for each other", func() {
		// fill returns the mebibytes that each of four namespaces can queue, one after the other.
		fill := func(qs *Queues[string]) (admitted [4]int) {
			for i := range admitted {
				o := fair.Owner{Namespace: fmt.Sprint("shop", i)}
				for qs.Of(o.Namespace).Add(&Request[string]{Kind: Publish, Owner: o, Bytes: 1 << 20}) == nil {
					admitted[i]++
				}
			}
			return admitted
		}
		qs := NewQueues[string](4)
		admitted := fill(qs)
		Expect(admitted).To(Equal(fill(NewQueues[string](1))))
		Expect(admitted[1]).To(BeNumerically(">", 0))

		batch, _ := qs.Of("shop0").take(maxBudget, 0)
		Expect(batch).To(HaveLen(admitted[0]))
		Expect(qs.Of("shop1").Add(&Request[string]{Kind: Publish, Owner: fair.Owner{Namespace: "shop1"}, Bytes: 1 << 20})).To(Succeed())
	})
})
