// Package usage counts events, deliveries and attempts by the hour. The writer logs a fact for each, and a
// roll-up adds the facts to one row for each day.
package usage

import (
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

// Interval is the length of a bucket of usage. Buckets begin on the hour or the day, in UTC.
type Interval time.Duration

// The intervals.
const (
	Hourly = Interval(time.Hour)
	Daily  = Interval(schema.HoursPerDay * time.Hour)
)

// Query selects the counts of a period, whose bounds must be whole hours. A day that a bound cuts has only its
// hours within the period, and starts no earlier than the period. A scope with a tenant does not count internal events.
type Query struct {
	reader.Period

	Scope webhook.Scope
	// Tenant and EndpointID may be empty.
	Tenant, EndpointID string
	Interval           Interval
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
	return r.page, database.Unavailable(err)
}

// Traffic is Usage with all the tenants that a query selects summed up. It does not wait for an upgrade.
func (s *Meter) Traffic(ctx context.Context, q Query) ([]Bucket, error) {
	r, err := s.beginUsage(ctx, &q)
	if err == nil {
		err = r.readSubject()
	}
	return r.page.Items, database.Unavailable(err)
}

// usageRead fills one page.
type usageRead struct {
	search *reader.Search

	query     *Query
	namespace schema.Namespace
	subject   schema.UsageKey
	// from is the first interval that the page may have.
	from schema.UsageCursor
	// The hours that count are those from since on, up to but not including before.
	since, before schema.Hour
	days          []schema.ActiveDay
	page          reader.Page[Bucket]
}

func (s *Meter) beginUsage(ctx context.Context, q *Query) (r *usageRead, err error) {
	length := schema.Hour(q.Interval / Hourly)
	r = &usageRead{
		search: s.db.Search(ctx, q.Scope), query: q, since: schema.HourOf(q.Since), before: math.MaxInt64,
		from: schema.UsageCursor{Length: length, Start: schema.HourOf(q.Since) / length * length},
	}
	if !q.Until.IsZero() {
		r.before = schema.HourOf(q.Until)
	}
	if q.Cursor != "" {
		cursor, err := schema.ParseUsageCursor(q.Cursor, length)
		if err != nil {
			return r, err
		}
		if cursor.Start >= r.from.Start {
			r.from = cursor
		}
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
	return r, r.search.Run(s.db.SQL.ActiveDays(r.namespace.Number, r.from.Start.Day(), r.before, &r.days))
}

// readSubject reads one namespace's, tenant's or endpoint's days.
func (r *usageRead) readSubject() error {
	const daysPerRead = 64
	for days := range slices.Chunk(r.days, daysPerRead) {
		err := r.search.Run(r.search.SQL.UsageOf(r.namespace.Number, r.subject, days, func(d *schema.UsageDay) error {
			if r.subject.Tenant != "" && d.Tenant != r.subject.Tenant {
				return nil
			}
			return r.add(d, r.hoursOf(d.Day))
		}))
		if err != nil || r.page.HasMore {
			return err
		}
	}
	return nil
}

// readTenants reads every tenant's buckets, with a statement for each interval in which the namespace has a count.
func (r *usageRead) readTenants() error {
	const maxPerRoundTrip = 32
	var statements []database.Statement
	// The first round trips show how many intervals it takes to fill the page.
	done, perRoundTrip := 0, 1
	for _, day := range r.days {
		for offset := schema.Hour(0); offset < schema.HoursPerDay; offset += r.from.Length {
			start, hours, from := day.Day+offset, (schema.Hours(1)<<r.from.Length-1)<<offset&r.hoursOf(day.Day), ""
			if day.Hours&hours == 0 || start < r.from.Start {
				continue
			}
			if start == r.from.Start {
				from = r.from.Tenant
			}
			wanted := r.query.Limit + 1 - len(r.page.Items)
			statements = append(statements, r.search.SQL.UsageOfTenants(r.namespace.Number, day.Day, hours, from, wanted,
				func(d *schema.UsageDay) error { return r.add(d, hours) }))
			if len(statements) < perRoundTrip {
				continue
			}
			if err := r.search.Run(statements...); err != nil || r.page.HasMore {
				return err
			}
			done, statements = done+len(statements), nil
			perRoundTrip = min(1+(r.query.Limit-len(r.page.Items))*done/max(len(r.page.Items), 1), maxPerRoundTrip)
		}
	}
	return r.search.Run(statements...)
}

// hoursOf returns those of a day's hours that lie in the period.
func (r *usageRead) hoursOf(day schema.Hour) schema.Hours {
	earlierThan := func(hour schema.Hour) schema.Hours { return 1<<min(max(hour-day, 0), schema.HoursPerDay) - 1 }
	return earlierThan(r.before) &^ earlierThan(r.since)
}

// add appends the buckets that some of a day's hours make.
func (r *usageRead) add(d *schema.UsageDay, hours schema.Hours) error {
	if r.page.HasMore {
		return nil
	}
	var sum webhook.Counts
	err := d.EachHour(func(hour schema.Hour, c webhook.Counts) {
		switch {
		case hours>>(hour-d.Day)&1 == 0:
		case r.query.Interval == Hourly:
			r.addBucket(hour, d.Tenant, &c)
		default:
			sum.Add(&c)
		}
	})
	r.addBucket(d.Day, d.Tenant, &sum)
	return err
}

func (r *usageRead) addBucket(start schema.Hour, tenant string, c *webhook.Counts) {
	if r.query.Scope.Tenant != "" {
		c.HideInternal()
	}
	switch {
	case r.page.HasMore || start < r.from.Start || c.IsZero():
	case len(r.page.Items) == r.query.Limit:
		r.page.HasMore, r.page.NextCursor = true, schema.UsageCursor{Length: r.from.Length, Start: start, Tenant: tenant}.String()
	default:
		r.page.Items = append(r.page.Items, Bucket{Counts: *c, Start: max(start, r.since).Start(), Tenant: tenant})
	}
}
