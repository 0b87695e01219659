package webhook_test

import (
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func latencyOf(samples ...int64) *webhook.Latency {
	var l webhook.Latency
	for _, millis := range samples {
		l.Observe(millis)
	}
	return &l
}

var _ = Describe("A histogram of latency", func() {
	It("gives the exact mean and maximum, and percentiles within 10%, however it was summed", func() {
		random := rand.New(rand.NewPCG(3, 4))
		for range 300 {
			var halves [2]webhook.Counts
			var sum int64
			samples := make([]int64, 1+random.IntN(200))
			for i := range samples {
				samples[i] = random.Int64N(1 << random.IntN(20))
				halves[i%2].Latency.Observe(samples[i])
				sum += samples[i]
			}
			halves[0].Add(&halves[1])
			l := &halves[0].Latency
			slices.Sort(samples)
			Expect(l.Mean()).To(BeNumerically("~", float64(sum)/float64(len(samples)), 0.5))
			Expect(l.Percentile(100)).To(Equal(slices.Max(samples)))
			for _, percent := range []int{50, 95} {
				want := float64(samples[(len(samples)*percent+99)/100-1])
				Expect(float64(l.Percentile(int64(percent)))).To(BeNumerically("~", want, want/10))
			}
		}
	})

	It("is within 10% of any median up to an hour, with room for rounding to three digits", func() {
		for median := int64(0); median <= 3_600_000; median += 1 + median/2000 {
			got := latencyOf(0, median, 2*median).Percentile(50)
			if 1000*max(got-median, median-got) > 95*median {
				Expect(got).To(Equal(median))
			}
		}
	})

	It("is exact for a receiver that always takes as long", func() {
		Expect(latencyOf(1550, 1550, 1550, 1550).Percentile(50)).To(BeEquivalentTo(1550))
	})
})
