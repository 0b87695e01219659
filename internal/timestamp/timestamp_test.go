package timestamp

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestTimestamp(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Timestamp")
}

var _ = DescribeTable("A time is read", func(text string) {
	at, ok := Parse(text)
	Expect(ok).To(BeTrue())
	Expect(at.UTC().Format(time.RFC3339)).To(Equal("2026-07-07T14:02:11Z"))
},
	Entry("from PostgreSQL", "2026-07-07 14:02:11.482113+00"),
	Entry("from PostgreSQL in India", "2026-07-07 19:32:11+05:30"),
	Entry("from SQL Server", "2026-07-07 11:02:11.4820000 -03:00"),
	Entry("from BigQuery", "2026-07-07 14:02:11.482 UTC"),
	Entry("from Go", "2026-07-07 16:02:11.482 +0200 CEST"),
	Entry("from Go in a zone without a name", "2026-07-07 11:02:11 -0300 -03"),
	Entry("from date -Ins", "2026-07-07T16:02:11,482113000+02:00\n"),
	Entry("from date", "Tue Jul  7 14:02:11 UTC 2026"),
	Entry("from date in the United States", "Tue Jul  7 02:02:11 PM UTC 2026"),
	Entry("from date in Brazil", "Tue Jul  7 11:02:11 -03 2026"),
	Entry("from date -R", "Tue, 07 Jul 2026 16:02:11 +0200"),
	Entry("from git", "Tue Jul 7 16:02:11 2026 +0200"),
	Entry("with + turned into a space", "2026-07-07 16:02:11 02"),
	Entry("with a space, and + turned into another", "2026-07-07 16:02:11  0200"),
)

var _ = DescribeTable("A time is refused", func(text string) {
	_, ok := Parse(text)
	Expect(ok).To(BeFalse())
},
	Entry("without a zone", "2026-07-07 14:02:11"),
	Entry("with a zone's abbreviation alone", "Tue Jul  7 14:02:11 CST 2026"),
	Entry("on a day that does not exist", "2026-02-30 14:02:11+00"),
	Entry("with an impossible offset", "2026-07-07 14:02:11+99"),
)

// FuzzParse checks that a time that was read keeps its instant when it is written and read again.
func FuzzParse(f *testing.F) {
	f.Add("2026-07-07 14:02:11.482+00")
	f.Add("Tue Jul  7 11:02:11 -03 2026")
	f.Fuzz(func(t *testing.T, text string) {
		if at, ok := Parse(text); ok && at.UTC().Year() >= 0 && at.UTC().Year() <= 9999 {
			again, _ := Parse(at.UTC().Format(time.RFC3339Nano))
			NewWithT(t).Expect(again).To(BeTemporally("==", at))
		}
	})
}
