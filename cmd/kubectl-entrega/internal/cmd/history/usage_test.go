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

var _ = DescribeTable("The period of usage", func(zoneName, month, since, interval, want string) {
	now := time.Date(2026, 7, 31, 22, 30, 0, 0, time.FixedZone("", -3*3600))
	opts := usageOptions{period: newPeriod(now.UTC), month: cli.Word(month), interval: cli.Word(interval)}
	if since != "" {
		Expect(opts.since.Set(since)).To(Succeed())
	}
	zone, err := usageZone(cli.Word(zoneName), now)
	Expect(err).NotTo(HaveOccurred())
	p, asked, err := opts.wholePeriod(now.In(zone))
	Expect(err).NotTo(HaveOccurred())
	Expect(p.since.String() + " " + p.until.String() + " " + asked).To(Equal(want))
},
	Entry("is UTC's month so far", "", "", "", "", "2026-08-01T00:00:00Z  month"),
	Entry("is a whole month", "", "2026-12", "", "", "2026-12-01T00:00:00Z 2027-01-01T00:00:00Z month"),
	Entry("is the zone's month so far", "America/Sao_Paulo", "", "", "", "2026-07-01T00:00:00-03:00  month"),
	Entry("follows summer time", "Europe/Lisbon", "2026-03", "", "day", "2026-03-01T00:00:00Z 2026-04-01T00:00:00+01:00 day"),
	Entry("begins a date in the zone", "Asia/Tokyo", "", "2026-07-02", "", "2026-07-02T00:00:00+09:00  month"),
	Entry("goes back to the start of the zone's day", "America/Sao_Paulo", "", "7d", "day", "2026-07-24T00:00:00-03:00  day"),
)

var _ = DescribeTable("A zone in which usage cannot be counted is refused", func(name, cause string) {
	Expect(usageZone(cli.Word(name), time.Date(2026, 7, 1, 9, 41, 0, 0, time.UTC))).Error().To(MatchError(ContainSubstring(cause)))
},
	Entry("for its offset", "Asia/Kolkata", "+05:30"),
	Entry("for its name", "BRT", "IANA name"),
)
