package service

import (
	"context"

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

// Usage emits a page of buckets, one for each interval and tenant with a count, oldest first.
func (r *Request) Usage(ctx context.Context, q UsageQuery, emit Emit[Bucket]) (PageEnd, error) {
	if err := r.checkList(q.Period); err != nil {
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
