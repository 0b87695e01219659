package schema

import (
	"strings"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = ginkgo.Describe("The usage log", func() {
	ginkgo.It("gives back every fact in order, from rows that have positions of their own and fit in a page", func() {
		now := time.Date(2026, 7, 27, 14, 0, 0, 0, time.UTC)
		rapid.Check(ginkgo.GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			var log UsageLog
			var want, got []Fact
			for range rapid.IntRange(1, 60).Draw(t, "facts") {
				f := Fact{
					Kind:   FactKind(rapid.Int64Range(0, int64(FailureReplaced)).Draw(t, "kind")),
					Hour:   rapid.SampledFrom([]Hour{0, 1, HourOf(now) - 1}).Draw(t, "hour"),
					Tenant: rapid.SampledFrom([]string{"", "acme", strings.Repeat("𝒜", 200)}).Draw(t, "tenant"),
					Value:  rapid.Int64Min(0).Draw(t, "value"),
				}
				if f.Kind > InternalEventAccepted {
					f.Endpoint = EndpointKey(f.Tenant)
				}
				if log.Add(f); f.Hour == 0 {
					f.Hour = HourOf(now)
				}
				want = append(want, f)
			}
			n, last := Namespace{Head: rapid.Int64Range(5, 6).Draw(t, "head")}, int64(5)
			for _, r := range log.Rows(&n, last, now) {
				g.Expect(r.Position).To(And(BeNumerically(">", last), BeNumerically("<=", n.Head)))
				g.Expect(len(r.facts)).To(BeNumerically("<", 8000), "PostgreSQL stores it inline")
				g.Expect(r.EachFact(func(f Fact) { got = append(got, f) })).To(Succeed())
				last = r.Position
			}
			g.Expect(got).To(Equal(want))
		})
	})
})

func FuzzUsageFacts(f *testing.F) {
	var log UsageLog
	log.Add(Fact{Kind: AttemptFailed, Hour: 7, Tenant: "acme", Endpoint: 9, Value: 120})
	f.Add([]byte(log.parts[0]))
	f.Add([]byte{0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, facts []byte) {
		var again UsageLog
		var first, second []Fact
		if (&UsageLogRow{facts: facts}).EachFact(func(f Fact) { first = append(first, f); again.Add(f) }) != nil {
			return
		}
		g := NewWithT(t)
		for _, part := range again.parts {
			g.Expect((&UsageLogRow{facts: part}).EachFact(func(f Fact) { second = append(second, f) })).To(Succeed())
		}
		g.Expect(second).To(Equal(first))
	})
}

func FuzzUsageDay(f *testing.F) {
	f.Add([]byte{1, 5, 3, 1, 2}, int64(0b101), uint8(1))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 1}, int64(-1), uint8(23))
	f.Fuzz(func(t *testing.T, counts []byte, hours int64, hour uint8) {
		d, edited := UsageDay{Hours: Hours(hours), counts: counts}, Hour(hour%HoursPerDay)
		want, got := map[Hour]webhook.Counts{}, map[Hour]webhook.Counts{}
		if d.EachHour(func(h Hour, c webhook.Counts) { want[h] = c }) != nil {
			return
		}
		g, c := NewWithT(t), want[edited]
		c.Failed = 7
		want[edited] = c
		g.Expect(d.Edit(edited, func(c *webhook.Counts) { c.Failed = 7 })).To(Succeed())
		g.Expect(d.EachHour(func(h Hour, c webhook.Counts) { got[h] = c })).To(Succeed())
		g.Expect(got).To(Equal(want))
	})
}

func FuzzUsageCursor(f *testing.F) {
	f.Add(UsageCursor{Length: 24, Start: 48, Tenant: "acme"}.String())
	f.Add("not a cursor\n")
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		if c, err := ParseUsageCursor(text, HoursPerDay); err == nil {
			g.Expect(c.String()).To(Equal(text))
		} else {
			g.Expect(webhook.KindOf(err)).To(Equal(webhook.Malformed))
		}
		c := UsageCursor{Length: 1, Start: Hour(len(text)), Tenant: text}
		g.Expect(ParseUsageCursor(c.String(), 1)).To(Equal(c))
	})
}
