package clockjump_test

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/internal/clockjump"
)

func TestClockJump(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Clock jumps")
}

const day = 24 * time.Hour

var _ = Describe("A watch", func() {
	start := time.Date(2026, 7, 27, 14, 0, 0, 0, time.UTC)
	var (
		wall, steady *clocktesting.FakeClock
		watch        *clockjump.Watch
	)
	BeforeEach(func() {
		wall, steady = clocktesting.NewFakeClock(start), clocktesting.NewFakeClock(start)
		watch = clockjump.NewWatch(wall, steady)
	})
	pass := func(d time.Duration) {
		wall.Step(d)
		steady.Step(d)
	}
	jump := func(by time.Duration) {
		wall.Step(by)
		watch.Now()
	}

	It("never calls anything old too early, through any run of brief jumps and restarts", func() {
		random := rand.New(rand.NewPCG(1, 2))
		// realTime has when each date was given.
		realTime := map[time.Time]time.Time{}
		for range 300 {
			off := time.Duration(random.IntN(2001)-1000) * day
			for _, by := range []time.Duration{off, -off} {
				wall.Step(by)
				if random.IntN(3) == 0 {
					record := watch.Record()
					watch = clockjump.NewWatch(wall, steady)
					watch.Resume(record)
				}
				realTime[watch.Now()] = steady.Now()
				age := time.Duration(1+random.IntN(100)) * time.Hour
				cutoff := watch.Cutoff(age)
				for date, given := range realTime {
					if date.Before(cutoff) && steady.Since(given) <= age {
						Fail("data from " + given.String() + " counts as older than " + age.String() + " at " + steady.Now().String())
					}
				}
				pass(time.Duration(1+random.IntN(59)) * time.Minute)
			}
			Expect(watch.Cutoff(day)).To(Equal(steady.Now().Add(-day)))
		}
	})

	It("counts only the time that it has seen, until a jump ahead is a day old or older than the age", func() {
		jump(400 * day)
		pass(2 * time.Hour)
		Expect(watch.Now()).To(Equal(wall.Now()))
		Expect(watch.Cutoff(3 * time.Hour)).To(Equal(start.Add(-time.Hour)))
		Expect(watch.Cutoff(time.Hour)).To(Equal(wall.Now().Add(-time.Hour)))
		pass(22 * time.Hour)
		Expect(watch.Cutoff(30 * day)).To(Equal(wall.Now().Add(-30 * day)))
	})

	It("follows a clock that was set back after an hour", func() {
		jump(-3 * time.Hour)
		pass(time.Hour - time.Second)
		Expect(watch.Now()).To(Equal(steady.Now()))
		pass(time.Second)
		Expect(watch.Now()).To(Equal(wall.Now()))
	})

	It("keeps a short record of many jumps, and forgets none of their time", func() {
		for range 100 {
			jump(time.Hour)
		}
		Expect(watch.Record().Jumps).To(HaveLen(16))
		Expect(watch.Cutoff(day)).To(Equal(start.Add(-day)))
	})
})
