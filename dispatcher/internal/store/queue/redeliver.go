package store

import (
	"cmp"
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Redeliver copies a delivery to its endpoint, of which v is the current view. The error is a
// Conflict if that is inactive or deleted.
func (s *Store) Redeliver(ctx context.Context, scope webhook.Scope, id string, v webhook.EndpointLifecycle) (webhook.Delivery, error) {
	return s.RedeliverOnce(ctx, scope, id, "", v)
}

// RedeliverOnce is Redeliver under an idempotency key, which may be empty. A repeat returns the first copy.
func (s *Store) RedeliverOnce(ctx context.Context, scope webhook.Scope, id, key string, v webhook.EndpointLifecycle) (webhook.Delivery, error) {
	original, err := s.newSearch(ctx, scope).findDelivery(scope, id)
	if err != nil {
		return webhook.Delivery{}, unavailable(err)
	}
	if e := original.entry; hidden(webhook.Scope{Tenant: e.Tenant}, e) {
		return webhook.Delivery{}, webhook.Errorf(webhook.Conflict, "event %s is internal, and is never sent to a tenant", s.codec.EventID(e))
	}
	var copied webhook.Delivery
	var earlier string
	err = s.task(ctx, scope, &v, 1, func(t *txn, n *namespaceRow) (err error) {
		earlier, err = t.copyUnderKey(n.Name, original.entry.Tenant, s.codec.DeliveryID(original.entry, original.target), key)
		if err != nil || earlier != "" {
			return err
		}
		row := t.endpoint(&v)
		if err := t.admit(row, &v); err != nil {
			return err
		}
		// Retention and erasure hold the same lock, so an event that is here now stays.
		kept, err := t.readRefs(t.ctx, t.tx, []int64{original.position()})
		if err != nil || len(kept) == 0 || kept[0].target.Endpoint != row.Number {
			return cmp.Or(err, errNoDelivery(id))
		}
		ref := t.addCopy(n, row, kept[0].entry, schema.Redelivered, &kept[0], !kept[0].passedFilter())
		s.keyCopy(ref.entry, n.Name, key)
		copied = t.deliveryOf(&ref, &row.Endpoint)
		return nil
	})
	if err == nil && earlier != "" {
		copied, _, err = s.Delivery(ctx, scope, earlier)
	}
	if err != nil {
		return webhook.Delivery{}, err
	}
	return copied, nil
}

// admit refuses to make copies for an endpoint that is not active.
func (t *txn) admit(row *endpointRow, v *webhook.EndpointLifecycle) error {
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

// addCopy makes a new delivery of source's event. original is nil for an event that never had one.
func (t *txn) addCopy(n *namespaceRow, row *endpointRow, source *schema.Entry, origin schema.Origin, original *deliveryRef, filterPending bool) deliveryRef {
	e := &schema.Entry{
		CreatedAt: n.Stamp(t.now), Event: source.EventPosition(), EventID: t.codec.EventID(source), Origin: origin,
		Tenant: source.Tenant, Field: source.Field, Size: source.Size, Trace: source.Trace, Internal: source.Internal,
	}
	if original != nil {
		e.RedeliveryOf = t.codec.DeliveryID(original.entry, original.target)
	}
	target := schema.Target{Endpoint: row.Number, FilterPending: filterPending}
	e.AddTarget(target)
	t.findHolder(row)
	e.Position, row.Tenant, row.turn.backlog = n.Take(1), source.Tenant, true
	t.changes.Entries, t.changes.Pending = append(t.changes.Entries, e), append(t.changes.Pending, schema.NewPending(e, target))
	t.count(row, schema.CopyMade, whenCreated, 0)
	return deliveryRef{entry: e, target: target}
}
