package service

import (
	"cmp"
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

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
func (r *Request) EndpointStats(ctx context.Context, ref EndpointRef, p Period, interval Interval) (Stats, error) {
	e, err := r.find(ctx, auth.Read, ref)
	if err != nil {
		return Stats{}, err
	}
	stats, err := r.traffic(ctx, UsageQuery{EndpointID: e.ID, Period: p, Interval: interval})
	if err != nil {
		return Stats{}, err
	}
	stats.Backlog, err = r.s.store.EndpointBacklog(ctx, e.ID)
	return stats, err
}

// traffic leaves the backlog out.
func (r *Request) traffic(ctx context.Context, q UsageQuery) (Stats, error) {
	first, count, err := bucketsOf(q.Period, q.Interval, r.s.clock.Now())
	if err != nil {
		return Stats{}, err
	}
	// Each bucket is held as read, in its place, and encoded.
	if err := r.hold(ctx, &r.work, forReplies, listBytes+3*count*rowBytes); err != nil {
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
	q.Scope, q.Limit = r.caller.Scope, maxBuckets
	q.Since, q.Until = cmp.Or(q.Since, first), cmp.Or(q.Until, first.Add(time.Duration(count)*length))
	counted, err := r.s.store.Traffic(ctx, q)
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
		return first, 0, webhook.Errorf(webhook.Invalid, "since: the period has more than %d intervals; shorten it, or use a longer interval", maxBuckets)
	}
	return first, count, nil
}
