// Package usage counts events, deliveries and attempts by the hour. The writer logs a fact for each, and a
// roll-up adds the facts to one row for each day.
package usage

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Meter reads the counts of usage, and adds the writer's facts to them.
type Meter struct {
	db     *reader.DB
	writer *writer.Writer
}

// New returns a store's meter.
func New(db *reader.DB, w *writer.Writer) *Meter { return &Meter{db, w} }

// Query selects the counts of a period, whose bounds must be whole hours. An interval that a bound cuts has only its
// hours within the period, and starts no earlier than the period. A scope with a tenant does not count internal events.
type Query struct {
	reader.Period

	Scope webhook.Scope
	// Tenant and EndpointID may be empty.
	Tenant, EndpointID string
	Interval           Interval
	// Zone is where days and months begin. Nil stands for UTC.
	Zone *time.Location
	// Limit is at least 1.
	Limit  int
	Cursor string
}

// Bucket is the counts of one interval.
type Bucket struct {
	webhook.Counts

	Start  time.Time
	Tenant string
}

// Usage returns a bucket for each interval and tenant that has a count, oldest first and then by tenant.
// It is Unavailable while an upgrade has yet to count some of the namespace's history.
func (s *Meter) Usage(ctx context.Context, q Query) (reader.Page[Bucket], error) {
	r, err := s.beginUsage(ctx, &q)
	if err == nil {
		err = reader.CheckConverted(&r.namespace, r.namespace.Span())
	}
	switch {
	case err != nil:
	case r.subject.Level == schema.OfNamespace:
		err = r.readTenants()
	default:
		err = r.readSubject()
	}
	return r.page(), database.Unavailable(err)
}

// Traffic is Usage with all the tenants that a query selects summed up. It does not wait for an upgrade.
func (s *Meter) Traffic(ctx context.Context, q Query) ([]Bucket, error) {
	r, err := s.beginUsage(ctx, &q)
	if err == nil {
		err = r.readSubject()
	}
	return r.page().Items, database.Unavailable(err)
}

// usageRead fills one page.
type usageRead struct {
	search *reader.Search

	query     *Query
	calendar  calendar
	namespace schema.Namespace
	subject   schema.UsageKey
	// from is the first bucket that the page may have.
	from schema.UsageCursor
	// The hours that count are those from since on, up to but not including before.
	since, before schema.Hour
	days          []schema.ActiveDay
	// sums has one more than the page takes, which shows where the next page begins.
	sums firstSums
}

func (s *Meter) beginUsage(ctx context.Context, q *Query) (r *usageRead, err error) {
	r = &usageRead{
		search: s.db.Search(ctx, q.Scope), query: q, calendar: calendar{interval: q.Interval, zone: cmp.Or(q.Zone, time.UTC)},
		from: schema.UsageCursor{Length: schema.Hour(q.Interval / Hourly)}, since: schema.HourOf(q.Since), before: math.MaxInt64,
		sums: firstSums{limit: q.Limit + 1},
	}
	// A zone that does not fit the hours is refused even while there is nothing to count.
	if _, err := r.calendar.startOf(schema.HourOf(s.db.Clock.Now())); err != nil {
		return r, err
	}
	if !q.Until.IsZero() {
		r.before = schema.HourOf(q.Until)
	}
	if q.Cursor != "" {
		if r.from, err = schema.ParseUsageCursor(q.Cursor, r.from.Length); err != nil {
			return r, err
		}
		if start, err := r.calendar.startOf(r.from.Start); err != nil || start != r.from.Start {
			return r, webhook.Errorf(webhook.Malformed, "cursor: it belongs to a list in another time zone; give each page the same timeZone")
		}
		r.since = max(r.since, r.from.Start)
	}
	tenant, possible := reader.TenantOf(q.Scope.Tenant, q.Tenant)
	r.subject.Tenant = tenant
	switch {
	case !possible || !reader.Storable(tenant, r.from.Tenant) || !q.Until.IsZero() && !q.Since.Before(q.Until):
		return r, nil
	case q.EndpointID != "":
		r.subject.Level, r.subject.Endpoint = schema.OfEndpoint, schema.EndpointKey(q.EndpointID)
	case tenant != "":
		r.subject.Level = schema.OfTenant
	}
	if r.namespace, err = r.search.Namespace(q.Scope.Namespace); err != nil {
		return r, err
	}
	return r, r.search.Run(s.db.SQL.ActiveDays(r.namespace.Number, r.since.Day(), r.before, &r.days))
}

// readSubject reads one namespace's, tenant's or endpoint's days.
func (r *usageRead) readSubject() error {
	const daysPerRead = 64
	for days := range slices.Chunk(r.days, daysPerRead) {
		start, err := r.calendar.startOf(max(days[0].Day, r.since))
		if err != nil || r.wantedFrom(start) == 0 {
			return err
		}
		err = r.search.Run(r.search.SQL.UsageOf(r.namespace.Number, r.subject, days, func(d *schema.UsageDay) error {
			if r.subject.Tenant != "" && d.Tenant != r.subject.Tenant {
				return nil
			}
			return r.add(d, r.hoursOf(d.Day))
		}))
		if err != nil {
			return err
		}
	}
	return nil
}

// wantedFrom is how many more sums the page needs of the interval that begins with an hour, and of later ones.
func (r *usageRead) wantedFrom(start schema.Hour) int {
	return r.sums.limit - r.sums.countBefore(start)
}

// dayPart is those hours of a stored day that have counts and lie in one interval.
type dayPart struct {
	day, start schema.Hour
	hours      schema.Hours
}

// dayParts cuts the period's days, in order.
func (r *usageRead) dayParts() (parts []dayPart, _ error) {
	for _, day := range r.days {
		counted := day.Hours & r.hoursOf(day.Day)
		for offset := range schema.Hour(schema.HoursPerDay) {
			if counted>>offset&1 == 0 {
				continue
			}
			start, err := r.calendar.startOf(day.Day + offset)
			if err != nil {
				return nil, err
			}
			if last := len(parts) - 1; last < 0 || parts[last].day != day.Day || parts[last].start != start {
				parts = append(parts, dayPart{day: day.Day, start: start})
			}
			parts[len(parts)-1].hours |= 1 << offset
		}
	}
	return parts, nil
}

// readTenants reads every tenant's buckets, with a statement for each part of a day. The first tenants of
// an interval are among the first of each of its parts, so no statement reads more rows than the page takes.
func (r *usageRead) readTenants() error {
	const maxPerRoundTrip = 32
	parts, err := r.dayParts()
	// The first round trips show how many parts it takes to fill the page.
	for done, perRoundTrip := 0, 1; err == nil && done < len(parts); {
		var statements []database.Statement
		for _, part := range parts[done:min(done+perRoundTrip, len(parts))] {
			wanted, from := r.wantedFrom(part.start), ""
			if wanted == 0 {
				return r.search.Run(statements...)
			}
			if part.start == r.from.Start {
				from = r.from.Tenant
			}
			statements = append(statements, r.search.SQL.UsageOfTenants(r.namespace.Number, part.day, part.hours, from, wanted,
				func(d *schema.UsageDay) error { return r.add(d, part.hours) }))
		}
		err = r.search.Run(statements...)
		done += len(statements)
		found := len(r.sums.sorted)
		perRoundTrip = min(1+(r.sums.limit-found)*done/max(found, 1), maxPerRoundTrip)
	}
	return err
}

// hoursOf returns those of a day's hours that lie in the period.
func (r *usageRead) hoursOf(day schema.Hour) schema.Hours {
	earlierThan := func(hour schema.Hour) schema.Hours { return 1<<min(max(hour-day, 0), schema.HoursPerDay) - 1 }
	return earlierThan(r.before) &^ earlierThan(r.since)
}

// add counts some of a day's hours, each in its interval.
func (r *usageRead) add(d *schema.UsageDay, hours schema.Hours) error {
	var refusal error
	err := d.EachHour(func(hour schema.Hour, c webhook.Counts) {
		if r.query.Scope.Tenant != "" {
			c.HideInternal()
		}
		if hours>>(hour-d.Day)&1 == 0 || c.IsZero() || refusal != nil {
			return
		}
		var start schema.Hour
		start, refusal = r.calendar.startOf(hour)
		if start != r.from.Start || d.Tenant >= r.from.Tenant {
			r.sums.add(start, d.Tenant, &c)
		}
	})
	return cmp.Or(err, refusal)
}

func (r *usageRead) page() (page reader.Page[Bucket]) {
	for i, s := range r.sums.sorted {
		if i == r.query.Limit {
			page.HasMore, page.NextCursor = true, schema.UsageCursor{Length: r.from.Length, Start: s.start, Tenant: s.tenant}.String()
			break
		}
		page.Items = append(page.Items, Bucket{Counts: s.counts, Start: max(s.start, r.since).Start(), Tenant: s.tenant})
	}
	return page
}
