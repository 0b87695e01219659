package usage

import (
	"cmp"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/timestamp"
)

// Interval is the unit of the calendar that a bucket of usage covers.
type Interval time.Duration

// The intervals. A month's value is its greatest length, and summer time makes some days an hour shorter or longer.
const (
	Hourly  = Interval(time.Hour)
	Daily   = Interval(schema.HoursPerDay * time.Hour)
	Monthly = 31 * Daily
)

// calendar cuts time into the intervals of a zone.
type calendar struct {
	interval Interval
	zone     *time.Location
	// start and end bound the interval that was last asked for.
	start, end schema.Hour
}

// startOf returns the first hour of the interval in which an hour lies. It refuses an interval that begins or ends within an hour.
func (c *calendar) startOf(hour schema.Hour) (schema.Hour, error) {
	if c.start <= hour && hour < c.end {
		return c.start, nil
	}
	at := hour.Start().In(c.zone)
	year, month, day := at.Date()
	var start, end time.Time
	switch c.interval {
	case Monthly:
		start, end = timestamp.StartOfDay(year, month, 1, c.zone), timestamp.StartOfDay(year, month+1, 1, c.zone)
	case Daily:
		start, end = timestamp.StartOfDay(year, month, day, c.zone), timestamp.StartOfDay(year, month, day+1, c.zone)
	default:
		start = at.Add(-time.Duration(at.Minute()) * time.Minute)
		end = start.Add(time.Hour)
	}
	for _, bound := range [...]time.Time{start, end} {
		if !bound.Equal(bound.Truncate(time.Hour)) {
			return 0, webhook.Errorf(webhook.Invalid,
				"timeZone: %s is at %s from UTC, and counts are kept by whole hours of UTC; use a zone that is a whole number of hours from UTC",
				c.zone, bound.Format("-07:00"))
		}
	}
	c.start, c.end = schema.HourOf(start), schema.HourOf(end)
	return c.start, nil
}

// sum is one tenant's counts in the interval that begins with an hour.
type sum struct {
	start  schema.Hour
	tenant string
	counts webhook.Counts
}

func compareSums(a, b *sum) int {
	return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.tenant, b.tenant))
}

// firstSums keeps the sums that sort first, by interval and then by tenant. Counts may come in any order.
type firstSums struct {
	limit  int
	sorted []*sum
}

func (f *firstSums) add(start schema.Hour, tenant string, c *webhook.Counts) {
	key := sum{start: start, tenant: tenant}
	i, found := slices.BinarySearchFunc(f.sorted, &key, compareSums)
	if i == f.limit {
		return
	}
	if !found {
		f.sorted = slices.Insert(f.sorted[:min(len(f.sorted), f.limit-1)], i, &sum{start: start, tenant: tenant})
	}
	f.sorted[i].counts.Add(c)
}

// countBefore is how many of the sums belong to the intervals before one.
func (f *firstSums) countBefore(start schema.Hour) int {
	count, _ := slices.BinarySearchFunc(f.sorted, &sum{start: start}, compareSums)
	return count
}
