package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Redeliver copies a delivery to its endpoint, of which v is the current view. The error is a
// Conflict if that is inactive or deleted.
func (s *Store) Redeliver(ctx context.Context, scope webhook.Scope, id string, v webhook.View) (webhook.Delivery, error) {
	original, err := s.findDelivery(ctx, scope, id)
	if err != nil {
		return webhook.Delivery{}, err
	}
	copied := webhook.Delivery{
		Namespace: original.Namespace, EndpointID: original.EndpointID, EndpointName: original.EndpointName,
		EventID: original.EventID, Field: original.Field, Tenant: original.Tenant,
		Status: webhook.Pending, RedeliveryOf: original.ID,
	}
	err = s.edit(ctx, &v, func(t *txn, row *endpointRow) error {
		if err := t.admit(row, &v); err != nil {
			return err
		}
		// Retention and erasure hold the same lock, so an event that is here now stays.
		var unjudged int64
		kept, err := one(t.ctx, t.tx, Row{&unjudged},
			`SELECT CASE WHEN attempt = 0 THEN unfiltered ELSE 0 END FROM deliveries WHERE position = $1 AND endpoint = $2`, original.position, row.number)
		if err != nil {
			return err
		}
		if !kept {
			return webhook.Errorf(webhook.NotFound, "delivery %q not found", id)
		}
		copied.CreatedAt = row.namespaceRow.stamp(t.now)
		_, copied.ID = t.addDelivery(row, deliverySource{
			event: original.event, field: original.Field, tenant: original.Tenant, size: original.size,
			origin: originRedelivered, redeliveryOf: original.ID,
		}, webhook.Target{FilterPending: unjudged != 0}, copied.CreatedAt)
		t.offerStored(row)
		return nil
	})
	if err != nil {
		return webhook.Delivery{}, err
	}
	return copied, nil
}

// admit refuses to make copies for an endpoint that is not active.
func (t *txn) admit(row *endpointRow, v *webhook.View) error {
	t.observe(row, v)
	switch {
	case v.Deleted || row.refusalFor(v) == webhook.MessageDeleted:
		return webhook.Errorf(webhook.Conflict, "endpoint %s (%s) was deleted", row.Name, row.ID)
	case row.refusalFor(v) != "":
		return webhook.Errorf(webhook.Conflict, "endpoint %s (%s) is inactive; reactivate it first", row.Name, row.ID)
	default:
		return nil
	}
}

// offerStored finds a holder for deliveries that it must read from the store.
func (t *txn) offerStored(row *endpointRow) {
	if t.offer(row) {
		row.turn.backlog = true
	}
}
