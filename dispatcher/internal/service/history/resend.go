package history

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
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
		d, err = s.copyDelivery(ctx, r, &original, key)
	}
	s.prepareDelivery(r, &d)
	return d, err
}

func (s *Service) copyDelivery(ctx context.Context, r *admission.Request, original *webhook.Delivery, key string) (webhook.Delivery, error) {
	if err := s.Trail.CheckRoom(ctx, &r.Caller); err != nil {
		return webhook.Delivery{}, err
	}
	e, err := s.Endpoints.Active(ctx, original.Namespace, original.EndpointName, original.EndpointID)
	if err != nil {
		return webhook.Delivery{}, err
	}
	d, err := s.Copier.RedeliverOnce(ctx, r.Caller.Scope, original.ID, key, e.EndpointLifecycle)
	if err == nil {
		s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{
			Action: webhook.DeliveryRedelivered, Tenant: d.Tenant, EndpointID: d.EndpointID,
			Changes: webhook.Changes{}.With("deliveryId", nil, d.ID).With("redeliveryOf", nil, original.ID),
		})
	}
	return d, err
}

// Recovery selects the events to send again. Without Since, it takes those with a delivery that ended failed since the
// endpoint's latest outage began, whenever they were published.
type Recovery struct {
	Period
	IncludeMissed, IncludeSucceeded, DryRun bool
}

// Recovered is what one call of Recover has done.
type Recovered struct {
	queue.RecoveryResult

	// Since is the recovery's, or else the start of the latest outage. It is zero if there has been none, or with
	// HasMore if the search for it has to go on.
	Since time.Time
}

// Recover makes one delivery for each event that the endpoint has not received, up to a limit.
// Only a dry run works while the endpoint is inactive.
func (s *Service) Recover(ctx context.Context, r *admission.Request, ref endpoints.Ref, what Recovery) (Recovered, error) {
	e, err := s.admitRecovery(ctx, r, ref, what)
	if err != nil {
		return Recovered{}, err
	}
	byEnd, unfinished := what.Since.IsZero(), false
	if byEnd {
		if what.Since, unfinished, err = s.outageStart(ctx, r, e); err != nil {
			return Recovered{}, err
		}
	}
	if what.Since.IsZero() {
		backlog, err := s.States.EndpointBacklog(ctx, e.ID)
		return Recovered{RecoveryResult: queue.RecoveryResult{Waiting: int(backlog.Count), HasMore: unfinished}}, err
	}
	// A filter has to read the payloads of missed events.
	if what.IncludeMissed && e.Filter != nil {
		if err := r.Memory.HoldForDeliveries(ctx, 2*payloadReserve); err != nil {
			return Recovered{}, err
		}
	}
	done, err := s.Copier.Recover(ctx, queue.Recovery{
		Endpoint: &e.Endpoint, Period: what.Period, ByEnd: byEnd, IncludeMissed: what.IncludeMissed, IncludeSucceeded: what.IncludeSucceeded,
		DryRun: what.DryRun, Limit: maxRecovered,
		InTurn: func(size int, judge func()) error {
			return s.Expressions.RunOnPayload(ctx, r.Caller.Owner(), size, judge)
		},
	})
	if !what.DryRun && (err == nil || done.Created > 0) {
		changes := webhook.Changes{}.With("since", nil, what.Since.UTC()).With("includeMissed", nil, what.IncludeMissed).With("created", nil, done.Created)
		if !what.Until.IsZero() {
			changes.With("until", nil, what.Until.UTC())
		}
		if what.IncludeSucceeded {
			changes.With("includeSucceeded", nil, true)
		}
		s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{Action: webhook.EndpointRecovered, Tenant: e.Tenant, EndpointID: e.ID, Changes: changes})
	}
	return Recovered{done, what.Since}, err
}

// admitRecovery returns the endpoint, if the caller may make that recovery now.
func (s *Service) admitRecovery(ctx context.Context, r *admission.Request, ref endpoints.Ref, what Recovery) (*directory.Entry, error) {
	e, err := s.Endpoints.Find(ctx, r, auth.Manage, ref)
	if err != nil {
		return nil, err
	}
	if what.IncludeSucceeded && what.Since.IsZero() {
		return nil, check.Invalid("since: is required with includeSucceeded, which replays a period")
	}
	if err := checkPeriod(what.Period); err != nil || what.DryRun {
		return e, err
	}
	if err := s.Trail.CheckRoom(ctx, &r.Caller); err != nil {
		return nil, err
	}
	if e, err = s.Endpoints.Active(ctx, e.Namespace, e.Name, e.ID); err == nil && what.IncludeSucceeded && r.IsTenant() {
		err = replayAllowance.take(s.Rates, fair.Owner{Namespace: e.Namespace, Tenant: e.Tenant})
	}
	return e, err
}

// RecoveryProgress counts the deliveries that one of an endpoint's recoveries has made.
func (s *Service) RecoveryProgress(ctx context.Context, r *admission.Request, ref endpoints.Ref, id string) (queue.RecoveryProgress, error) {
	e, err := s.Endpoints.Find(ctx, r, auth.Read, ref)
	if err != nil {
		return queue.RecoveryProgress{}, err
	}
	return s.Copier.RecoveryProgress(ctx, &e.Endpoint, id)
}

// Missed counts the events that an endpoint has not received and is not waiting for, up to what one recovery takes.
func (s *Service) Missed(ctx context.Context, r *admission.Request, ref endpoints.Ref) (queue.Missed, error) {
	e, err := s.Endpoints.Find(ctx, r, auth.Read, ref)
	if err != nil {
		return queue.Missed{}, err
	}
	return s.Copier.Missed(ctx, &e.Endpoint, maxRecovered)
}

// DismissMissed makes Missed, and a recovery without IncludeMissed or IncludeSucceeded, leave out what is missed so far.
func (s *Service) DismissMissed(ctx context.Context, r *admission.Request, ref endpoints.Ref) error {
	e, err := s.Endpoints.Find(ctx, r, auth.Manage, ref)
	if err != nil {
		return err
	}
	if err := s.Trail.CheckRoom(ctx, &r.Caller); err != nil {
		return err
	}
	dismissed, err := s.Copier.Dismiss(ctx, &e.Endpoint)
	if dismissed {
		s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{Action: webhook.EndpointDismissed, Tenant: e.Tenant, EndpointID: e.ID, Changes: webhook.Changes{}})
	}
	return err
}
