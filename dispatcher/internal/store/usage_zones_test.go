package store_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/usage"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("Usage in a time zone", func(empty func() string) {
	It("follows the zone's days and months across summer time, whatever the size of a page", func() {
		r := open(empty())
		for _, e := range [][2]string{
			{"2027-03-01T04:59:00Z", "b"}, {"2027-03-01T05:00:00Z", "c"}, {"2027-03-14T05:00:00Z", "b"}, {"2027-03-15T03:59:00Z", "b"},
			{"2027-03-15T04:00:00Z", "a"}, {"2027-04-01T03:59:00Z", "c"}, {"2027-04-01T04:00:00Z", "a"},
		} {
			at, err := time.Parse(time.RFC3339, e[0])
			Expect(err).NotTo(HaveOccurred())
			r.clock.SetTime(at)
			r.publish(webhook.Publication{Field: "a", Tenant: e[1], Payload: []byte(`{}`)})
		}
		Expect(r.Meter.RollUp(ctx)).To(Succeed())
		zone, err := time.LoadLocation("America/New_York")
		Expect(err).NotTo(HaveOccurred())
		list := func(interval usage.Interval, tenant string, limit int) (rows []string) {
			for _, b := range r.usage(usage.Query{Scope: shop, Tenant: tenant, Interval: interval, Zone: zone, Limit: limit}) {
				rows = append(rows, fmt.Sprint(b.Start.Format("01-02T15"), " ", b.Tenant, " ", b.Events))
			}
			return rows
		}
		for _, limit := range []int{1, 2, 100} {
			Expect(list(usage.Monthly, "", limit)).To(HaveExactElements("02-01T05 b 1", "03-01T05 a 1", "03-01T05 b 2", "03-01T05 c 2", "04-01T04 a 1"))
			Expect(list(usage.Daily, "b", limit)).To(HaveExactElements("02-28T05 b 1", "03-14T05 b 2"))
		}

		page, err := r.Meter.Usage(ctx, usage.Query{Scope: shop, Interval: usage.Monthly, Zone: zone, Limit: 1})
		Expect(err).NotTo(HaveOccurred())
		Expect(r.Meter.Usage(ctx, usage.Query{Scope: shop, Interval: usage.Monthly, Limit: 1, Cursor: page.NextCursor})).Error().To(refusal(webhook.Malformed))
	})
})
