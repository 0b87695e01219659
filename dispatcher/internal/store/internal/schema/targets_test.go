package schema

import (
	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

var _ = ginkgo.It("finds each of an entry's targets by position and by endpoint, and no other", func() {
	rapid.Check(ginkgo.GinkgoT(), func(t *rapid.T) {
		const base = 3 << positionBits
		g, e := NewWithT(t), &Entry{Position: base + 1000}
		var added []Target
		for _, endpoint := range rapid.SliceOfDistinct(rapid.Int64Range(1, 1<<30), rapid.ID).Draw(t, "endpoints") {
			target := Target{
				Offset: e.Width + rapid.SampledFrom([]int64{1, 1, 2, 16}).Draw(t, "gap"), Endpoint: base + 2*endpoint,
				FilterPending: rapid.Bool().Draw(t, "pending"),
				Error:         rapid.SampledFrom([]string{"", "", "a", "b"}).Draw(t, "error"),
				OldID:         rapid.SampledFrom([]string{"", "", "old"}).Draw(t, "id"),
			}
			e.AddTarget(target)
			added = append(added, target)
		}
		var found []Target
		for position := e.Position; position <= e.Last()+1; position++ {
			if target, exists := e.TargetAt(position); exists {
				byEndpoint, _ := e.TargetTo(target.Endpoint)
				_, other := e.TargetTo(target.Endpoint + 1)
				g.Expect([]any{e.Position + target.Offset, byEndpoint, other}).To(Equal([]any{position, target, false}))
				found = append(found, target)
			}
		}
		g.Expect(found).To(Equal(added))
	})
})
