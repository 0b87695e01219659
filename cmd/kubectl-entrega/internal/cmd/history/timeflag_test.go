package history

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A time on the command line", func() {
	now := time.Date(2026, time.July, 27, 12, 0, 0, 0, time.FixedZone("BRT", -3*60*60))

	DescribeTable("is read", func(text, want string) {
		at, err := parseTime(text, now)
		Expect(err).NotTo(HaveOccurred())
		Expect(at.UTC().Format(time.RFC3339)).To(Equal(want))
	},
		Entry("as a duration", "90m", "2026-07-27T13:30:00Z"),
		Entry("as days", "7d", "2026-07-20T15:00:00Z"),
		Entry("as days and hours", "1d12h", "2026-07-26T03:00:00Z"),
		Entry("as a local date", "2026-07-01", "2026-07-01T03:00:00Z"),
		Entry("as a local time", "2026-07-01 14:30", "2026-07-01T17:30:00Z"),
		Entry("as PostgreSQL prints it", "2026-07-01 14:30:00.482+02", "2026-07-01T12:30:00Z"),
		Entry("as date prints it", "Wed Jul  1 14:30:00 UTC 2026", "2026-07-01T14:30:00Z"),
		Entry("as RFC 3339", "2026-07-01T14:30:00.5+02:00", "2026-07-01T12:30:00Z"),
	)

	DescribeTable("is refused", func(text string) {
		Expect(parseTime(text, now)).Error().To(MatchError(ContainSubstring("use a duration")))
	},
		Entry("when empty", ""),
		Entry("without a unit", "24"),
		Entry("when negative", "-1h"),
		Entry("when the day and month are ambiguous", "01/07/2026"),
		Entry("when the date does not exist", "2026-02-30"),
	)
})
