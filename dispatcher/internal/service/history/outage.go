package service

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// outageStep is how many deliveries one query of the search for an outage reads.
	outageStep    = 100
	outageTimeout = 10 * time.Second
)

// outageStart returns when the first failed delivery of an endpoint's latest outage was made, or zero if none has failed.
// An outage ends at the newest failed delivery, and goes back to the last one that succeeded at once. It is read
// from the history because the counter forgets it at a reactivation, and copies do not count, so recovering does not move it.
func (r *Request) outageStart(ctx context.Context, e *registry.Entry) (time.Time, error) {
	if err := r.hold(ctx, &r.work, forReplies, outageStep*maxAttemptBytes); err != nil {
		return time.Time{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, outageTimeout)
	defer cancel()
	q := store.DeliveryQuery{Scope: r.caller.Scope, EndpointID: e.ID, Status: webhook.Failed, Limit: outageStep}
	original := func(d *webhook.Delivery) bool { return d.RedeliveryOf == "" }
	first, err := r.s.newestDelivery(ctx, q, original)
	if err != nil || first.IsZero() {
		return time.Time{}, err
	}
	successes := q
	successes.Status, successes.Until = webhook.Succeeded, first
	q.Since, err = r.s.newestDelivery(ctx, successes, func(d *webhook.Delivery) bool { return original(d) && d.Last.Number == 1 })
	// Lists go newest first, so the oldest failure since then is found by bisection. None is before clear.
	clear := time.UnixMicro(max(q.Since.UnixMicro(), 0))
	for q.Limit = 1; err == nil && clear.Before(first); {
		q.Until = clear.Add((first.Sub(clear) / 2).Truncate(time.Microsecond) + time.Microsecond)
		var found time.Time
		if found, err = r.s.newestDelivery(ctx, q, original); found.IsZero() || !found.Before(first) {
			clear = q.Until
		} else {
			first = found
		}
	}
	return first, err
}

// newestDelivery returns when the newest delivery that counts was made, or zero.
func (s *Service) newestDelivery(ctx context.Context, q store.DeliveryQuery, counts func(*webhook.Delivery) bool) (time.Time, error) {
	for {
		page, err := s.store.Deliveries(ctx, q)
		for i := range page.Items {
			if counts(&page.Items[i]) {
				return page.Items[i].CreatedAt, nil
			}
		}
		if err != nil || !page.HasMore {
			return time.Time{}, err
		}
		q.Cursor, q.Limit = page.NextCursor, outageStep
	}
}
