package service

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

type (
	// UsageQuery selects usage in the caller's scope, whatever its own Scope is.
	UsageQuery = store.UsageQuery
	// Bucket is the counts of one interval.
	Bucket = store.Bucket
	// Interval is the length of a bucket.
	Interval = store.Interval
	// Backlog is the deliveries that wait.
	Backlog = store.Backlog
)

// The intervals.
const (
	Hourly = store.Hourly
	Daily  = store.Daily
)

// checkWholeHours refuses a bound within an hour. Counts are kept by the hour, so two periods that met there would
// both count that hour, or one would count what is the other's.
func checkWholeHours(p Period) error {
	for _, bound := range [...]struct {
		name string
		at   time.Time
	}{{"since", p.Since}, {"until", p.Until}} {
		if hour := bound.at.Truncate(time.Hour); !hour.Equal(bound.at) {
			return invalid("%s: must be on a whole hour in UTC, such as %s or %s, because counts are kept by the hour",
				bound.name, hour.UTC().Format(time.RFC3339), hour.Add(time.Hour).UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// Usage emits a page of buckets, one for each interval and tenant with a count, oldest first.
func (r *Request) Usage(ctx context.Context, q UsageQuery, emit Emit[Bucket]) (PageEnd, error) {
	if err := r.checkList(q.Period); err != nil {
		return PageEnd{}, err
	}
	if err := checkWholeHours(q.Period); err != nil {
		return PageEnd{}, err
	}
	q.Scope = r.caller.Scope
	return pager[Bucket]{
		limit: q.Limit, cursor: q.Cursor, size: func(*Bucket) int { return rowBytes },
		plan: func(wanted, partBytes int) (int, int) {
			rows := min(wanted, partBytes/rowBytes)
			return rows, rows * rowBytes
		},
		read: func(cursor string, rows, _ int) (store.Page[Bucket], error) {
			q.Cursor, q.Limit = cursor, rows
			return r.s.store.Usage(ctx, q)
		},
	}.stream(ctx, r, emit)
}
