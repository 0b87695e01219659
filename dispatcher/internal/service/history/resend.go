package history

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const maxRecovered = 10_000

// Redeliver makes a new delivery from an old one. The error is a Conflict if the endpoint is inactive or gone.
// key is an idempotency key, or empty. A repeat returns the first copy, whatever has become of the endpoint.
func (s *Service) Redeliver(ctx context.Context, r *admission.Request, id, key string) (webhook.Delivery, error) {
	if err := r.Require(auth.Manage); err != nil {
		return webhook.Delivery{}, err
	}
	if err := check.IdempotencyKey(key); err != nil {
		return webhook.Delivery{}, err
	}
	scope := r.Caller.Scope
	original, _, err := s.Records.Delivery(ctx, scope, id)
	if err != nil {
		return webhook.Delivery{}, err
	}
	d, found, err := s.Copier.Redelivered(ctx, scope, &original, key)
	if err == nil && !found {
		var e *directory.Entry
		if e, err = s.Endpoints.Active(ctx, original.Namespace, original.EndpointName, original.EndpointID); err == nil {
			d, err = s.Copier.RedeliverOnce(ctx, scope, id, key, e.EndpointLifecycle)
		}
	}
	s.prepareDelivery(r, &d)
	return d, err
}

// Recovery selects the events to send again. Without Since, it begins with the endpoint's latest outage.
type Recovery struct {
	Period
	IncludeMissed, DryRun bool
}

// Recover makes one delivery for each event that the endpoint has not received, up to a limit.
// Only a dry run works while the endpoint is inactive.
func (s *Service) Recover(ctx context.Context, r *admission.Request, ref endpoints.Ref, what Recovery) (created int, hasMore bool, err error) {
	e, err := s.Endpoints.Find(ctx, r, auth.Manage, ref)
	if err != nil {
		return 0, false, err
	}
	if err := checkPeriod(what.Period); err != nil {
		return 0, false, err
	}
	if !what.DryRun {
		if err := s.Trail.CheckRoom(ctx, &r.Caller); err != nil {
			return 0, false, err
		}
		if e, err = s.Endpoints.Active(ctx, e.Namespace, e.Name, e.ID); err != nil {
			return 0, false, err
		}
	}
	if what.Since.IsZero() {
		if what.Since, err = s.outageStart(ctx, r, e); err != nil || what.Since.IsZero() || !what.Until.IsZero() && what.Until.Before(what.Since) {
			return 0, false, err
		}
	}
	// A filter has to read the payloads of missed events.
	if what.IncludeMissed && e.Filter != nil {
		if err := r.Memory.HoldForDeliveries(ctx, 2*payloadReserve); err != nil {
			return 0, false, err
		}
	}
	created, hasMore, err = s.Copier.Recover(ctx, queue.Recovery{
		Endpoint: &e.Endpoint, Period: what.Period, IncludeMissed: what.IncludeMissed, DryRun: what.DryRun, Limit: maxRecovered,
		InTurn: func(size int, judge func()) error {
			return s.Expressions.RunOnPayload(ctx, r.Caller.Owner(), size, judge)
		},
	})
	if !what.DryRun && (err == nil || created > 0) {
		changes := webhook.Changes{}.With("since", nil, what.Since.UTC()).With("includeMissed", nil, what.IncludeMissed).With("created", nil, created)
		if !what.Until.IsZero() {
			changes.With("until", nil, what.Until.UTC())
		}
		s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{Action: webhook.EndpointRecovered, Tenant: e.Tenant, EndpointID: e.ID, Changes: changes})
	}
	return created, hasMore, err
}

const (
	// outageStep is how many deliveries one query of the search for an outage reads.
	outageStep    = 100
	outageTimeout = 10 * time.Second
)

// outageStart returns when the first failed delivery of an endpoint's latest outage was made, or zero if none has failed.
// An outage ends at the newest failed delivery, and goes back to the last one that succeeded at once. It is read
// from the history because the counter forgets it at a reactivation, and copies do not count, so recovering does not move it.
func (s *Service) outageStart(ctx context.Context, r *admission.Request, e *directory.Entry) (time.Time, error) {
	if err := r.Memory.HoldForReply(ctx, outageStep*maxAttemptBytes); err != nil {
		return time.Time{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, outageTimeout)
	defer cancel()
	q := historystore.DeliveryQuery{Scope: r.Caller.Scope, EndpointID: e.ID, Status: webhook.Failed, Limit: outageStep}
	original := func(d *webhook.Delivery) bool { return d.RedeliveryOf == "" }
	first, err := s.newestDelivery(ctx, q, original)
	if err != nil || first.IsZero() {
		return time.Time{}, err
	}
	successes := q
	successes.Status, successes.Until = webhook.Succeeded, first
	q.Since, err = s.newestDelivery(ctx, successes, func(d *webhook.Delivery) bool { return original(d) && d.Last.Number == 1 })
	// Lists go newest first, so the oldest failure since then is found by bisection. None is older than lower.
	lower := time.UnixMicro(max(q.Since.UnixMicro(), 0))
	for q.Limit = 1; err == nil && lower.Before(first); {
		q.Until = lower.Add((first.Sub(lower) / 2).Truncate(time.Microsecond) + time.Microsecond)
		var found time.Time
		if found, err = s.newestDelivery(ctx, q, original); found.IsZero() || !found.Before(first) {
			lower = q.Until
		} else {
			first = found
		}
	}
	return first, err
}

// newestDelivery returns when the newest delivery that counts was made, or zero.
func (s *Service) newestDelivery(ctx context.Context, q historystore.DeliveryQuery, counts func(*webhook.Delivery) bool) (time.Time, error) {
	for {
		page, err := s.Records.Deliveries(ctx, q)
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
