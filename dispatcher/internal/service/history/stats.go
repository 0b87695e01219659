package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/usage"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type (
	// UsageQuery selects usage in the caller's scope, whatever its own Scope is.
	UsageQuery = usage.Query
	// Bucket is the counts of one interval.
	Bucket = usage.Bucket
	// Interval is the length of a bucket.
	Interval = usage.Interval
	// Backlog is the deliveries that wait.
	Backlog = queue.Backlog
)

// The intervals.
const (
	Hourly = usage.Hourly
	Daily  = usage.Daily
	// Monthly is for Usage alone.
	Monthly = usage.Monthly
)

// checkWholeHours refuses a bound within an hour. Counts are kept by the hour, so two periods that met there would
// both count that hour, or one would count what is the other's.
func checkWholeHours(p Period) error {
	for _, bound := range [...]struct {
		name string
		at   time.Time
	}{{"since", p.Since}, {"until", p.Until}} {
		if hour := bound.at.Truncate(time.Hour); !hour.Equal(bound.at) {
			return check.Invalid("%s: must be on a whole hour in UTC, such as %s or %s, because counts are kept by the hour",
				bound.name, hour.UTC().Format(time.RFC3339), hour.Add(time.Hour).UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// Usage emits a page of buckets, one for each interval and tenant with a count, oldest first.
func (s *Service) Usage(ctx context.Context, r *admission.Request, q UsageQuery, emit admission.Emit[Bucket]) (admission.PageEnd, error) {
	if err := checkList(r, q.Period); err != nil {
		return admission.PageEnd{}, err
	}
	if err := checkWholeHours(q.Period); err != nil {
		return admission.PageEnd{}, err
	}
	q.Scope = r.Caller.Scope
	return admission.Pager[Bucket]{
		Limit: q.Limit, Cursor: q.Cursor, Size: func(*Bucket) int { return admission.RowBytes },
		Plan: func(wanted, partBytes int) (int, int) {
			rows := min(wanted, partBytes/admission.RowBytes)
			return rows, rows * admission.RowBytes
		},
		Read: func(cursor string, rows, _ int) (store.Page[Bucket], error) {
			q.Cursor, q.Limit = cursor, rows
			return s.Meter.Usage(ctx, q)
		},
	}.Stream(ctx, r, emit)
}

const (
	maxBuckets = 1000
	// A period without a start has this many buckets.
	defaultHours, defaultDays = 24, 30
)

// Stats are a period's traffic, and what waits now.
type Stats struct {
	// Buckets has one for every interval, oldest first, and Total their sum.
	Buckets []Bucket
	Total   Bucket
	Backlog Backlog
}

// EndpointStats returns one endpoint's traffic in a period, and its backlog.
func (s *Service) EndpointStats(ctx context.Context, r *admission.Request, ref endpoints.Ref, p Period, interval Interval) (Stats, error) {
	e, err := s.Endpoints.Find(ctx, r, auth.Read, ref)
	if err != nil {
		return Stats{}, err
	}
	stats, err := s.traffic(ctx, r, UsageQuery{EndpointID: e.ID, Period: p, Interval: interval})
	if err != nil {
		return Stats{}, err
	}
	stats.Backlog, err = s.States.EndpointBacklog(ctx, e.ID)
	return stats, err
}

// traffic returns the stats of a period, without the backlog.
func (s *Service) traffic(ctx context.Context, r *admission.Request, q UsageQuery) (Stats, error) {
	first, count, err := bucketsOf(q.Period, q.Interval, s.Clock.Now())
	if err != nil {
		return Stats{}, err
	}
	// Each bucket is held as read, in its place, and encoded.
	if err := r.Memory.HoldForReply(ctx, admission.ListBytes+3*count*admission.RowBytes); err != nil {
		return Stats{}, err
	}
	length := time.Duration(q.Interval)
	stats := Stats{Buckets: make([]Bucket, count), Total: Bucket{Start: first}}
	for i := range stats.Buckets {
		stats.Buckets[i].Start = first.Add(time.Duration(i) * length)
	}
	q.Period = inWholeHours(q.Period)
	if count > 0 && q.Since.After(first) {
		stats.Buckets[0].Start, stats.Total.Start = q.Since, q.Since
	}
	q.Scope, q.Limit = r.Caller.Scope, maxBuckets
	q.Since, q.Until = cmp.Or(q.Since, first), cmp.Or(q.Until, first.Add(time.Duration(count)*length))
	counted, err := s.Meter.Traffic(ctx, q)
	for i := range counted {
		stats.Buckets[counted[i].Start.Sub(first)/length].Add(&counted[i].Counts)
		stats.Total.Add(&counted[i].Counts)
	}
	return stats, err
}

// inWholeHours widens a period to the hours that it touches, since counts are kept by the hour.
func inWholeHours(p Period) Period {
	p.Since = p.Since.Truncate(time.Hour)
	if hour := p.Until.Truncate(time.Hour); !hour.Equal(p.Until) {
		p.Until = hour.Add(time.Hour)
	}
	return p
}

// bucketsOf returns the start of the first interval that overlaps a period, and how many do. Without an end, the
// period ends with the interval in progress.
func bucketsOf(p Period, interval Interval, now time.Time) (first time.Time, count int, err error) {
	if err := checkPeriod(p); err != nil {
		return first, 0, err
	}
	length, last := time.Duration(interval), now
	if !p.Until.IsZero() {
		last = p.Until.Add(-1)
	}
	end := last.UTC().Truncate(length).Add(length)
	switch {
	case !p.Since.IsZero():
		first = p.Since.UTC().Truncate(length)
	case interval == Daily:
		first = end.Add(-defaultDays * length)
	default:
		first = end.Add(-defaultHours * length)
	}
	if count = int(max(end.Sub(first), 0) / length); count > maxBuckets {
		return first, 0, check.Invalid("since: the period has more than %d intervals; shorten it, or use a longer interval", maxBuckets)
	}
	return first, count, nil
}

const (
	reportHours = 24
	// reportSample keeps a report as quick for a busy endpoint as for a quiet one.
	reportSample = 200
)

// Report sums up an endpoint's last day, in one query for each hour. The last hour ends now.
func (s *Service) Report(ctx context.Context, r *admission.Request, ref endpoints.Ref) (historyv1.EndpointReportStatus, error) {
	var report historyv1.EndpointReportStatus
	e, err := s.Endpoints.Find(ctx, r, auth.Read, ref)
	if err != nil {
		return report, err
	}
	if err := r.Memory.HoldForReply(ctx, reportSample*maxAttemptBytes); err != nil {
		return report, err
	}
	backlog, err := s.States.EndpointBacklog(ctx, e.ID)
	if err != nil {
		return report, err
	}
	report.Backlog, report.TenantSuspended = backlog.Count, r.TenantSuspended(e.Namespace, e.Tenant)
	if backlog.Count > 0 {
		report.OldestPendingAt = new(metav1.NewTime(backlog.Oldest))
	}
	missed, err := s.Copier.Missed(ctx, &e.Endpoint, maxRecovered)
	if err != nil && webhook.KindOf(err) != webhook.Unavailable {
		return report, err
	}
	// The count needs the whole history, which an upgrade may still be converting. The rest needs only the last day.
	missed.HasMore = missed.HasMore || err != nil
	if missed.Count > 0 || missed.HasMore {
		report.Missed = &historyv1.MissedEvents{
			Count: int64(missed.Count), HasMore: missed.HasMore, Oldest: metav1.NewTime(missed.Oldest), Newest: metav1.NewTime(missed.Newest),
		}
	}
	if err := s.addHours(ctx, &report, e); err != nil {
		return report, err
	}
	if err := s.countBusyMedians(ctx, r, e.ID, report.Hours); err != nil {
		return report, err
	}
	for i := range report.Failures {
		report.Failures[i].Example = s.redactResponse(e.ID, report.Failures[i].Example)
	}
	slices.SortStableFunc(report.Failures, func(a, b historyv1.FailureGroup) int { return cmp.Compare(b.Count, a.Count) })
	return report, nil
}

// addHours reads the last day in one query if a sample holds it all, as it does for most endpoints. Otherwise it samples each hour.
func (s *Service) addHours(ctx context.Context, report *historyv1.EndpointReportStatus, e *directory.Entry) error {
	now := s.Clock.Now()
	query := historystore.DeliveryQuery{Scope: webhook.Scope{Namespace: e.Namespace}, EndpointID: e.ID, Limit: reportSample}
	query.Since = now.Add(-reportHours * time.Hour)
	day, err := s.Records.Deliveries(ctx, query)
	if err != nil {
		return err
	}
	if day.HasMore {
		// The caller holds memory for one sample.
		day.Items = nil
	}
	for ago := reportHours; ago > 0; ago-- {
		query.Period = store.Period{Since: now.Add(-time.Duration(ago) * time.Hour)}
		if ago > 1 {
			query.Until = query.Since.Add(time.Hour)
		}
		page := store.Page[webhook.Delivery]{Items: createdIn(day.Items, query.Period)}
		if day.HasMore {
			if page, err = s.Records.Deliveries(ctx, query); err != nil {
				return err
			}
		}
		addHour(report, query.Since, page)
	}
	return nil
}

func createdIn(deliveries []webhook.Delivery, p store.Period) (within []webhook.Delivery) {
	for i := range deliveries {
		if at := deliveries[i].CreatedAt; !at.Before(p.Since) && (p.Until.IsZero() || at.Before(p.Until)) {
			within = append(within, deliveries[i])
		}
	}
	return within
}

func addHour(report *historyv1.EndpointReportStatus, start time.Time, page store.Page[webhook.Delivery]) {
	hour := historyv1.ReportHour{Start: metav1.NewTime(start), Sampled: page.HasMore}
	var latencies []time.Duration
	for i := range slices.Backward(page.Items) {
		d := &page.Items[i]
		if d.Last.Number > 0 {
			latencies = append(latencies, d.Last.Duration)
		}
		switch {
		case d.Status == webhook.Succeeded:
			hour.Succeeded++
		case d.Status == webhook.Failed || d.Last.Number > 0:
			hour.Failed++
			addFailure(report, d)
		}
	}
	slices.Sort(latencies)
	if len(latencies) > 0 {
		hour.MedianLatencyMs = latencies[(len(latencies)-1)/2].Milliseconds()
	}
	report.Hours = append(report.Hours, hour)
}

// addFailure prefers what the receiver did to the disable that followed, which is only its effect.
func addFailure(report *historyv1.EndpointReportStatus, d *webhook.Delivery) {
	message, at := d.Error, d.CreatedAt
	if d.Last.Number > 0 {
		message, at = d.Last.Error, d.Last.EndedAt()
	}
	cause := webhook.Cause(message, d.Last.ResponseStatus)
	i := slices.IndexFunc(report.Failures, func(g historyv1.FailureGroup) bool { return g.Cause == cause })
	if i < 0 {
		i, report.Failures = len(report.Failures), append(report.Failures, historyv1.FailureGroup{Cause: cause})
	}
	group := &report.Failures[i]
	group.Count++
	if !at.Before(group.LastAt.Time) {
		group.LastAt, group.LastDelivery, group.Example = metav1.NewTime(at), d.ID, cmp.Or(message, d.Last.ResponseBody)
	}
}
