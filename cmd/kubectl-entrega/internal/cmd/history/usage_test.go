package history

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
)

var _ = Describe("Adjoining periods of usage", func() {
	now := func() time.Time { return time.Date(2026, 8, 20, 9, 41, 0, 0, time.UTC) }
	periodOf := func(since, until, interval string) (period, error) {
		opts := usageOptions{period: newPeriod(now), interval: cli.Word(interval)}
		Expect(opts.since.Set(since)).To(Succeed())
		Expect(opts.until.Set(until)).To(Succeed())
		p, _, err := opts.wholePeriod(now())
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

var _ = DescribeTable("The period of usage", func(month, since, until, interval, want string) {
	now := time.Date(2026, 7, 31, 22, 30, 0, 0, time.FixedZone("", -3*3600))
	opts := usageOptions{period: newPeriod(now.UTC), month: cli.Word(month), interval: cli.Word(interval)}
	for flag, text := range map[*timeFlag]string{&opts.since: since, &opts.until: until} {
		if text != "" {
			Expect(flag.Set(text)).To(Succeed())
		}
	}
	p, asked, err := opts.wholePeriod(now)
	Expect(err).NotTo(HaveOccurred())
	Expect(p.since.String() + " " + p.until.String() + " " + asked).To(Equal(want))
},
	Entry("is UTC's month so far", "", "", "", "", "2026-08-01T00:00:00Z  day"),
	Entry("is a whole month", "2026-12", "", "", "", "2026-12-01T00:00:00Z 2027-01-01T00:00:00Z day"),
)
