package plugin

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Adjoining periods of usage", func() {
	periodOf := func(since, until, interval string) (period, error) {
		opts := usageOptions{period: period{since: timeFlag{utc: true}, until: timeFlag{utc: true}}, interval: word(interval)}
		Expect(opts.since.Set(since)).To(Succeed())
		Expect(opts.until.Set(until)).To(Succeed())
		p, _, err := opts.wholePeriod(time.Now())
		return p, err
	}

	It("meet where they were told to, in rows of days too", func() {
		p, err := periodOf("2026-07-01T00:00:00-03:00", "2026-08-01T00:00:00-03:00", "day")
		Expect(err).NotTo(HaveOccurred())
		Expect(p.since.String() + " " + p.until.String()).To(Equal("2026-07-01T03:00:00Z 2026-08-01T03:00:00Z"))
	})

	It("do not overlap when they meet at a duration ago", func() {
		earlier, err := periodOf("14d", "7d", "")
		Expect(err).NotTo(HaveOccurred())
		later, err := periodOf("7d", "1d", "")
		Expect(err).NotTo(HaveOccurred())
		Expect(later.since.Time).To(And(BeTemporally(">=", earlier.until.Time), Equal(later.since.Truncate(time.Hour))))
	})

	It("are refused if they would meet within an hour", func() {
		_, err := periodOf("2026-07-01", "2026-08-01T00:00:00+05:30", "")
		Expect(err).To(MatchError(ContainSubstring("--until must be on a whole hour in UTC, such as 2026-07-31T18:00:00Z")))
	})
})
