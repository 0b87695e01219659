package webhook_test

import (
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A histogram of latency", func() {
	bucketOf := func(millis int64) int {
		var l webhook.Latency
		l.Observe(millis)
		return slices.Index(l.Buckets[:], 1)
	}

	It("gives the exact mean and maximum, and percentiles in the right bucket, however it was summed", func() {
		random := rand.New(rand.NewPCG(3, 4))
		for range 300 {
			var halves [2]webhook.Counts
			var sum int64
			samples := make([]int64, 1+random.IntN(200))
			for i := range samples {
				samples[i] = random.Int64N(1 << random.IntN(18))
				halves[i%2].Latency.Observe(samples[i])
				sum += samples[i]
			}
			halves[0].Add(&halves[1])
			l := &halves[0].Latency
			slices.Sort(samples)
			Expect(l.Mean()).To(BeNumerically("~", float64(sum)/float64(len(samples)), 0.5))
			Expect(l.Percentile(100)).To(Equal(slices.Max(samples)))
			for _, percent := range []int{50, 95} {
				Expect(bucketOf(l.Percentile(int64(percent)))).To(Equal(bucketOf(samples[(len(samples)*percent+99)/100-1])))
			}
		}
	})
})
