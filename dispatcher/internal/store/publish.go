package store

import (
	"bytes"
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type publishing struct {
	events   []webhook.Publication
	receipts []webhook.Receipt
}

// Publish commits events and their deliveries, all or none, and returns a receipt for each. An
// idempotency key that was used with other content is a Conflict.
func (s *Store) Publish(ctx context.Context, namespace string, events []webhook.Publication) ([]webhook.Receipt, error) {
	r := &request{namespace: namespace, publish: &publishing{events: events}}
	for i := range events {
		r.rows += 1 + len(events[i].Targets)
		r.bytes += len(events[i].Payload) + rowOverhead*(1+len(events[i].Targets))
		for _, target := range events[i].Targets {
			r.endpoints = append(r.endpoints, target.Endpoint.ID)
		}
	}
	if err := s.submit(ctx, r); err != nil {
		return nil, err
	}
	return r.publish.receipts, nil
}

// rowOverhead is roughly the memory that a queued row takes besides its payload.
const rowOverhead = 256

// idempotencyKey is a key in its scope.
type idempotencyKey struct {
	namespaceRow int64
	tenant, key  string
}

// firstUse is the event that a key stands for.
type firstUse struct {
	field   string
	payload []byte
	receipt webhook.Receipt
}

func (t *txn) publish(requests []*request) error {
	used, err := t.usedKeys(requests)
	if err != nil {
		return err
	}
	for _, r := range requests {
		a := t.accounts[r.namespace]
		if r.err = checkKeys(a, r.publish.events, used); r.err != nil {
			continue
		}
		r.publish.receipts = make([]webhook.Receipt, len(r.publish.events))
		for i := range r.publish.events {
			p, receipt := &r.publish.events[i], &r.publish.receipts[i]
			key := idempotencyKey{a.number, p.Tenant, p.IdempotencyKey}
			if first, ok := used[key]; ok {
				*receipt = first.receipt
				receipt.Repeated = true
				continue
			}
			if *receipt, err = t.addEvent(a, p); err != nil {
				return err
			}
			if p.IdempotencyKey != "" {
				used[key] = &firstUse{p.Field, p.Payload, *receipt}
			}
		}
	}
	return nil
}

// checkKeys refuses events whose key stands for other content, in the store or among themselves.
func checkKeys(a *namespaceRow, events []webhook.Publication, used map[idempotencyKey]*firstUse) error {
	own := map[idempotencyKey]*firstUse{}
	for i := range events {
		p := &events[i]
		if p.IdempotencyKey == "" {
			continue
		}
		key := idempotencyKey{a.number, p.Tenant, p.IdempotencyKey}
		first := used[key]
		if first == nil {
			first = own[key]
		}
		if first == nil {
			own[key] = &firstUse{field: p.Field, payload: p.Payload}
		} else if first.field != p.Field || !bytes.Equal(first.payload, p.Payload) {
			return webhook.Errorf(webhook.Conflict,
				"idempotency key %q was already used with another field or payload", p.IdempotencyKey)
		}
	}
	return nil
}

// usedKeys finds the stored events that have one of the requests' idempotency keys.
func (t *txn) usedKeys(requests []*request) (map[idempotencyKey]*firstUse, error) {
	type scope struct {
		namespaceRow *namespaceRow
		tenant       string
	}
	keys := map[scope][]string{}
	for _, r := range requests {
		for i := range r.publish.events {
			if p := &r.publish.events[i]; p.IdempotencyKey != "" {
				in := scope{t.accounts[r.namespace], p.Tenant}
				keys[in] = append(keys[in], p.IdempotencyKey)
			}
		}
	}
	used := map[idempotencyKey]*firstUse{}
	byPosition := map[int64]*firstUse{}
	var positions []int64
	for in, list := range keys {
		err := t.tx.Query(t.ctx, func(row Scanner) error {
			var position, createdAt int64
			key, first := idempotencyKey{namespaceRow: in.namespaceRow.number, tenant: in.tenant}, &firstUse{}
			err := row.Scan(&position, &key.key, &first.field, &first.payload, &first.receipt.EventID, &createdAt)
			first.receipt.CreatedAt, first.receipt.DeliveryIDs = fromMicros(createdAt), []string{}
			used[key], byPosition[position], positions = first, first, append(positions, position)
			return err
		}, `SELECT position, idempotency_key, field, payload, id, created_at FROM events `+t.dialect.Using("events_by_key")+`
			WHERE idempotency_key `+t.dialect.In("$1")+` AND idempotency_key <> '' AND tenant = $2 AND position / $3 = $4`,
			t.dialect.Texts(list), in.tenant, int64(1)<<positionBits, in.namespaceRow.number)
		if err != nil {
			return nil, err
		}
	}
	if len(positions) == 0 {
		return used, nil
	}
	return used, t.tx.Query(t.ctx, func(row Scanner) error {
		var event int64
		var id string
		if err := row.Scan(&event, &id); err != nil {
			return err
		}
		receipt := &byPosition[event].receipt
		receipt.DeliveryIDs = append(receipt.DeliveryIDs, id)
		return nil
	}, `SELECT event, id FROM deliveries `+t.dialect.Using("deliveries_by_event")+`
		WHERE event `+t.dialect.In("$1")+` AND origin = $2 ORDER BY position`, t.dialect.Ints(positions), originPublished)
}

func (t *txn) addEvent(a *namespaceRow, p *webhook.Publication) (webhook.Receipt, error) {
	createdAt := a.stamp(t.now)
	position := a.next()
	receipt := webhook.Receipt{
		EventID: webhook.NewID(webhook.EventPrefix, createdAt), CreatedAt: createdAt,
		DeliveryIDs: make([]string, len(p.Targets)),
	}
	t.events = append(t.events,
		Row{position, receipt.EventID, p.Field, p.Tenant, micros(createdAt), p.IdempotencyKey, p.Trace, p.Payload})
	source := deliverySource{event: position, field: p.Field, tenant: p.Tenant, size: len(p.Payload)}
	for i, target := range p.Targets {
		row, err := t.endpoint(target.Endpoint)
		if err != nil {
			return receipt, err
		}
		t.observe(row, target.Endpoint)
		if refusal := row.refusalFor(target.Endpoint); refusal != "" {
			target.Error = refusal
		}
		at, id := t.addDelivery(row, source, target, createdAt)
		receipt.DeliveryIDs[i] = id
		if target.Error == "" && t.offer(row) {
			row.turn.jobs = append(row.turn.jobs, webhook.Job{
				Position: at, DeliveryID: id, EventID: receipt.EventID, Field: p.Field, Tenant: p.Tenant,
				Payload: p.Payload, Trace: p.Trace, CreatedAt: createdAt, Attempt: 1, FilterPending: target.FilterPending,
			})
		}
	}
	return receipt, nil
}

// refusalFor passes no verdict when the store knows another object of that name than the view's:
// the delivery then waits for a live read to decide.
func (e *endpointRow) refusalFor(v *webhook.View) string {
	if e.UID != v.UID {
		return ""
	}
	return e.Refusal()
}

// deliverySource is the event that a new delivery carries, and how the delivery came about.
type deliverySource struct {
	event         int64
	field, tenant string
	size          int
	origin        int64
	redeliveryOf  string
}

func (t *txn) addDelivery(row *endpointRow, src deliverySource, target webhook.Target, createdAt time.Time) (position int64, id string) {
	position, id = row.namespaceRow.next(), webhook.NewID(webhook.DeliveryPrefix, createdAt)
	status, due := webhook.Pending, dueLive
	if target.Error != "" {
		status = webhook.Failed
	} else if src.origin == originRecovered {
		due = dueRecovered
	}
	t.deliveries = append(t.deliveries, Row{
		position, id, src.event, row.number, src.field, src.tenant, int64(src.size), src.origin, src.redeliveryOf,
		micros(createdAt), flag(target.FilterPending), string(status), webhook.Excerpt(target.Error), due,
		int64(0), int64(0), micros(createdAt),
	})
	return position, id
}

// raise publishes the operational events that the transaction has given rise to. Observing their
// own targets may add notices, but only as often as an endpoint's state can advance.
func (t *txn) raise() error {
	if t.hooks.Announce == nil {
		return nil
	}
	for i := 0; i < len(t.notices); i++ { //nolint:intrange // the loop may append
		notice := t.notices[i]
		if p, ok := t.hooks.Announce(notice); ok {
			if _, err := t.addEvent(t.accounts[notice.Endpoint.Namespace], &p); err != nil {
				return err
			}
		}
	}
	return nil
}
