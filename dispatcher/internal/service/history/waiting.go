package history

import (
	"context"
	"fmt"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Rescheduler is the part of the store that brings pending deliveries forward, or cancels them.
type Rescheduler interface {
	RetryAll(ctx context.Context, ep *webhook.Endpoint) (retried int, err error)
	Retry(ctx context.Context, scope webhook.Scope, id string) error
	Cancel(ctx context.Context, scope webhook.Scope, id string) error
}

// allowance is how often one owner may ask for something costly.
type allowance struct {
	what  string
	every time.Duration
	burst int
}

var (
	// retryAllowance is an endpoint's. Each call reads its whole backlog.
	retryAllowance = allowance{"retrying an endpoint", 5 * time.Second, 10}
	// replayAllowance is a tenant's own. Unlike other recoveries, a replay can store copies of the same events again and again.
	replayAllowance = allowance{"replaying", time.Minute, 20}
)

func (a allowance) take(rates *auth.Limiter, owner fair.Owner) error {
	if wait := rates.TakeWithBurst(owner, 1/a.every.Seconds(), float64(a.burst), 1, 0); wait > 0 {
		message := fmt.Sprintf("%s is limited to %d calls at once, and then one every %.0f s", a.what, a.burst, a.every.Seconds())
		return &webhook.Error{Kind: webhook.RateLimited, Message: message, RetryAfter: wait}
	}
	return nil
}

// RetryEndpoint makes all of an endpoint's waiting retries due now, ends its gap if it is slowed, and returns how
// many retries it has moved. The error is a Conflict if the endpoint is inactive.
func (s *Service) RetryEndpoint(ctx context.Context, r *admission.Request, ref endpoints.Ref) (retried int, err error) {
	e, err := s.Endpoints.Find(ctx, r, auth.Manage, ref)
	if err != nil {
		return 0, err
	}
	if err := s.Trail.CheckRoom(ctx, &r.Caller); err != nil {
		return 0, err
	}
	if e, err = s.Endpoints.Active(ctx, e.Namespace, e.Name, e.ID); err != nil {
		return 0, err
	}
	if err := retryAllowance.take(s.Rates, fair.Owner{Namespace: e.Namespace, Tenant: e.Tenant, Member: e.ID}); err != nil {
		return 0, err
	}
	retried, err = s.Rescheduler.RetryAll(ctx, &e.Endpoint)
	if err == nil || retried > 0 {
		s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{
			Action: webhook.EndpointRetried, Tenant: e.Tenant, EndpointID: e.ID, Changes: webhook.Changes{}.With("retried", nil, retried),
		})
	}
	return retried, err
}

// RetryDelivery makes one delivery's retry due now, and ends its endpoint's gap. The error is a Conflict unless it is pending.
func (s *Service) RetryDelivery(ctx context.Context, r *admission.Request, id string) (webhook.Delivery, error) {
	return s.changePending(ctx, r, id, webhook.DeliveryRetried, Rescheduler.Retry)
}

// CancelDelivery fails a delivery for good. The error is a Conflict unless it is pending.
func (s *Service) CancelDelivery(ctx context.Context, r *admission.Request, id string) (webhook.Delivery, error) {
	return s.changePending(ctx, r, id, webhook.DeliveryCancelled, Rescheduler.Cancel)
}

// changePending applies and audits a change, and returns the delivery as it is afterwards.
func (s *Service) changePending(
	ctx context.Context, r *admission.Request, id string, action webhook.Action, change func(Rescheduler, context.Context, webhook.Scope, string) error,
) (webhook.Delivery, error) {
	if err := r.Require(auth.Manage); err != nil {
		return webhook.Delivery{}, err
	}
	scope := r.Caller.Scope
	d, _, err := s.Records.Delivery(ctx, scope, id)
	if err != nil {
		return webhook.Delivery{}, err
	}
	if err := s.Trail.CheckRoom(ctx, &r.Caller); err != nil {
		return webhook.Delivery{}, err
	}
	if err := change(s.Rescheduler, ctx, scope, id); err != nil {
		return webhook.Delivery{}, err
	}
	s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{
		Action: action, Tenant: d.Tenant, EndpointID: d.EndpointID, Changes: webhook.Changes{}.With("deliveryId", nil, d.ID),
	})
	d, _, err = s.Records.Delivery(ctx, scope, id)
	s.prepareDelivery(r, &d)
	return d, err
}
