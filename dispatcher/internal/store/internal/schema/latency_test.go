package schema

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// format2Hour packs an hour of attempts as format 2 did.
func format2Hour(samples ...int64) []byte {
	ends := []int64{5, 10, 20, 35, 50, 75, 100, 150, 250, 400, 600, 1000, 1500, 2500, 4000, 6000, 10_000, 15_000, 19_000, 30_000, 60_000}
	var values [32]int64
	for _, millis := range samples {
		bucket, _ := slices.BinarySearch(ends, millis)
		values[7], values[8], values[9] = values[7]+1, values[8]+millis, max(values[9], millis)
		values[10+bucket]++
	}
	var present int64
	var head, body packer
	for i, value := range &values {
		if value > 0 {
			present |= 1 << i
			body.number(value)
		}
	}
	head.number(present)
	return append(head, body...)
}

func addAttempts(d *UsageDay, hour Hour, samples ...int64) {
	ginkgo.GinkgoHelper()
	Expect(d.Edit(hour, func(c *webhook.Counts) {
		for _, millis := range samples {
			c.Attempts++
			c.Latency.Observe(millis)
		}
	})).To(Succeed())
}

func latencyOfDay(d *UsageDay) *webhook.Latency {
	ginkgo.GinkgoHelper()
	var sum webhook.Counts
	Expect(d.EachHour(func(_ Hour, c webhook.Counts) { sum.Add(&c) })).To(Succeed())
	return &sum.Latency
}

var _ = ginkgo.Describe("Stored latency", func() {
	var random *rand.Rand
	ginkgo.BeforeEach(func() { random = rand.New(rand.NewPCG(5, 6)) })
	// around draws durations as a receiver's are spread, with one in twenty over 2.3 times the median.
	around := func(median float64, count int) []int64 {
		samples := make([]int64, count)
		for i := range samples {
			samples[i] = int64(median * math.Exp(random.NormFloat64()/2))
		}
		return samples
	}

	ginkgo.It("keeps an hour of format 2 beside finer ones, and says whenever a percentile may be off by over 10%", func() {
		for round := range 300 {
			old, later := around(float64(1+random.IntN(9000)), 1+random.IntN(40)), around(float64(1+random.IntN(9000)), round%3*random.IntN(200))
			d := UsageDay{Hours: 0b10, counts: format2Hour(old...)}
			for i, millis := range later {
				addAttempts(&d, Hour(i%3), millis)
			}
			l, all := latencyOfDay(&d), slices.Sorted(slices.Values(slices.Concat(old, later)))
			Expect(l.Max).To(Equal(all[len(all)-1]))
			for _, percent := range []int64{50, 95} {
				want := float64(all[(int64(len(all))*percent+99)/100-1])
				if !l.IsRough(percent) {
					Expect(float64(l.Percentile(percent))).To(BeNumerically("~", want, want/10))
				}
			}
		}
	})

	ginkgo.It("calls only format 2's ranges rough, and writes them back as they were", func() {
		samples := []int64{1520, 1530, 1550, 2400, 2450}
		old, fresh := UsageDay{Hours: 1, counts: format2Hour(samples...)}, UsageDay{}
		addAttempts(&old, 0)
		Expect(old.counts).To(Equal(format2Hour(samples...)))
		Expect(latencyOfDay(&old).IsRough(50)).To(BeTrue())
		Expect(latencyOfDay(&old).Percentile(50)).To(BeNumerically("~", 2000, 500))
		addAttempts(&fresh, 0, samples...)
		Expect(latencyOfDay(&fresh).IsRough(50)).To(BeFalse())
		Expect(latencyOfDay(&fresh).Percentile(50)).To(BeNumerically("~", 1550, 155))
	})

	ginkgo.It("lets a replica of format 2 read a day's counts, and add an hour to it", func() {
		var d UsageDay
		addAttempts(&d, 3, 10, 700)
		addAttempts(&d, 1, 90)
		u := unpacker{rest: d.counts}
		Expect([]int64{u.counts().Latency.Sum, u.counts().Latency.Sum}).To(Equal([]int64{90, 710}))
		d.Hours, d.counts = d.Hours|1<<5, slices.Concat(d.counts[:len(d.counts)-len(u.rest)], format2Hour(4000), u.rest)
		Expect(latencyOfDay(&d).Mean()).To(BeEquivalentTo(1200))
		Expect(latencyOfDay(&d).Percentile(50)).To(BeNumerically("~", 90, 9))
	})

	ginkgo.DescribeTable("takes little more room than format 2 did", func(attempts, extraBytes int) {
		const hours = 50
		extra := 0
		for range hours {
			var d UsageDay
			samples := around(200, attempts)
			addAttempts(&d, 0, samples...)
			extra += len(d.counts) - len(format2Hour(samples...))
		}
		ginkgo.GinkgoWriter.Printf("%d attempts in an hour: %+.1f bytes\n", attempts, float64(extra)/hours)
		Expect(extra).To(BeNumerically("<=", hours*extraBytes))
	},
		ginkgo.Entry(nil, 1, 0),
		ginkgo.Entry(nil, 10, 3),
		ginkgo.Entry(nil, 3600, 25),
	)
})
