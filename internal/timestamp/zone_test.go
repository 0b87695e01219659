package timestamp

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("A day starts at the first instant that has its date", func(name string, year int) {
	zone, known := Zone(name)
	Expect(known).To(BeTrue())
	for day := 1; day <= 366; day++ {
		date, start := time.Date(year, 1, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly), StartOfDay(year, 1, day, zone)
		Expect(start.Format(time.DateOnly)).To(Equal(date))
		Expect(start.Add(-time.Second).Format(time.DateOnly)).NotTo(Equal(date))
	}
},
	Entry("in UTC", "UTC", 2026),
	Entry("where summer time skips midnight, and repeats the hour before it", "America/Santiago", 2024),
	Entry("where midnight comes twice", "America/Havana", 2024),
	Entry("14 hours ahead", "Pacific/Kiritimati", 2026),
	Entry("beyond the zone's listed changes", "Europe/Lisbon", 2040),
)

var _ = DescribeTable("A name that is not IANA's is no zone", func(name string) {
	_, known := Zone(name)
	Expect(known).To(BeFalse())
}, Entry(nil, ""), Entry(nil, "Local"), Entry(nil, "-03:00"), Entry(nil, "America"), Entry(nil, "Mars/Olympus"))
