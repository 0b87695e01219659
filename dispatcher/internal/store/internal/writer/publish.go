package writer

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// rowOverhead is roughly the memory that a queued event takes besides its payload, and targetOverhead that of each delivery.
const rowOverhead, targetOverhead = 512, 48

// publishing is one request's events.
type publishing struct {
	events []webhook.Publication
	// prepared has what could be worked out before the commit, off the writer's goroutine.
	prepared []schema.Entry
	// entries has the entry that each event came to, which is an earlier one where repeated is set.
	entries  []*schema.Entry
	repeated []bool
}

// addedEvent is an entry on its way to the lanes. rows has the endpoint of each of its targets.
type addedEvent struct {
	space   *lockedNamespace
	entry   *schema.Entry
	payload []byte
	rows    []*EndpointRow
}

// Publish commits events and their deliveries in the owner's turn, and returns a receipt for each.
// deliveries is how many targets the events have in all.
func (w *Writer) Publish(ctx context.Context, owner fair.Owner, events []webhook.Publication, deliveries int) ([]webhook.Receipt, error) {
	p := &publishing{events: events, prepared: make([]schema.Entry, len(events))}
	r := &request{Kind: commit.Publish, Owner: owner, Work: work{publish: p}, Cost: deliveries / 16, Bytes: deliveries * targetOverhead}
	for i := range events {
		p.prepared[i] = prepare(owner.Namespace, &events[i])
		tagBytes := webhook.TagBytes(p.prepared[i].Tags)
		r.Cost += 1 + (len(p.prepared[i].Payload)+tagBytes)/2048
		r.Bytes += len(events[i].Payload) + tagBytes + rowOverhead
	}
	if err := w.submit(ctx, r); err != nil {
		return nil, err
	}
	var yielder fair.Yielder
	receipts := make([]webhook.Receipt, len(events))
	for i, e := range p.entries {
		ids := make([]string, 0, len(events[i].Targets))
		for target := range e.Targets() {
			ids = append(ids, w.db.Codec.DeliveryID(e, target))
		}
		yielder.Did(len(ids))
		receipts[i] = webhook.Receipt{EventID: w.db.Codec.EventID(e), CreatedAt: e.CreatedAt, DeliveryIDs: ids, Tags: e.Tags, Repeated: p.repeated[i]}
	}
	return receipts, nil
}

func prepare(namespace string, p *webhook.Publication) schema.Entry {
	e := schema.Entry{
		Tenant: p.Tenant, Field: p.Field, Tags: p.AllTags(), Internal: p.Internal, Trace: p.Trace,
		Size: len(p.Payload), Payload: schema.Compress(p.Payload),
	}
	if p.IdempotencyKey != "" {
		e.Key, e.KeyHash = p.IdempotencyKey, schema.KeyHash(namespace, p.Tenant, p.IdempotencyKey)
		e.Digest = schema.Digest(p.Field, p.Payload, p.Tags...)
	}
	return e
}

func (b *batch) publish() {
	b.keys.index()
	for _, r := range b.publishes {
		n, p := b.txn.space(r.Owner.Namespace), r.Work.publish
		if r.Err = b.keys.check(n.Number, p.prepared); r.Err != nil {
			continue
		}
		p.entries, p.repeated = make([]*schema.Entry, len(p.events)), make([]bool, len(p.events))
		for i := range p.events {
			key := keyOf(n.Number, &p.prepared[i])
			p.entries[i] = b.keys.first[key]
			if p.entries[i] != nil {
				p.repeated[i] = true
				continue
			}
			p.entries[i] = b.txn.addEvent(n, p.prepared[i], &p.events[i])
			if key.key != "" {
				b.keys.first[key] = p.entries[i]
			}
		}
	}
}

// addEvent takes its entry by value, so that a transaction which is repeated starts from a clean one.
func (t *Txn) addEvent(n *lockedNamespace, e schema.Entry, p *webhook.Publication) *schema.Entry {
	rows := make([]*EndpointRow, len(p.Targets))
	for i, target := range p.Targets {
		row := t.Endpoint(target.Endpoint)
		rows[i], row.Tenant = row, p.Tenant
		t.Observe(row, target.Endpoint)
		// A filter that failed with an error has not passed the event, so it must run again for any copy.
		stored := schema.Target{Offset: int64(i + 1), Endpoint: row.Number, FilterPending: target.FilterPending || target.Error != ""}
		stored.Error = row.refusalFor(target.Endpoint)
		if stored.Error == "" && target.Error != "" {
			stored.Error = webhook.Excerpt(target.Error)
			if target.Digests != nil {
				row.NoteExpressionFailure(t.Now, stored.Error, *target.Digests)
			}
		}
		e.AddTarget(stored)
		if stored.Error == "" {
			t.Holder.findHolder(row)
		}
	}
	e.CreatedAt = n.Stamp(t.Now)
	e.Position = n.Take(1 + e.Width)
	t.Changes.Entries = append(t.Changes.Entries, &e)
	t.countEvent(n, &e, p.Internal, rows)
	t.added = append(t.added, addedEvent{space: n, entry: &e, payload: p.Payload, rows: rows})
	return &e
}

// publishOperationalEvents turns the transaction's notices into events. Routing those may add further notices,
// but the loop ends, because an endpoint's state can advance only so often.
func (b *batch) publishOperationalEvents() error {
	for len(b.txn.notices) > 0 && b.operationalEvents != nil {
		var events []webhook.Publication
		var spaces []*lockedNamespace
		unknown := map[string]bool{}
		for _, notice := range b.txn.notices {
			for _, p := range b.operationalEvents(notice) {
				n := b.txn.space(notice.Endpoint.Namespace)
				events, spaces = append(events, p), append(spaces, n)
				n.noteUnknown(p.Targets, unknown)
			}
		}
		b.txn.notices = nil
		if err := b.txn.fetchEndpoints(b.txn.Tx, unknown); err != nil {
			return err
		}
		for i, n := range spaces {
			b.txn.addEvent(n, prepare(n.Name, &events[i]), &events[i])
		}
	}
	return nil
}

// maxRepeatedDeliveries bounds the ids in the receipts of one request's repeated events, as the
// limit on a request does for new ones.
const maxRepeatedDeliveries = 100_000

// idempotencyKey is a key in its scope.
type idempotencyKey struct {
	namespace   int64
	tenant, key string
}

func keyOf(namespace int64, e *schema.Entry) idempotencyKey {
	return idempotencyKey{namespace, e.Tenant, e.Key}
}

// usedKeys has the events that a transaction's idempotency keys stand for.
type usedKeys struct {
	stored []schema.Entry
	first  map[idempotencyKey]*schema.Entry
}

func (b *batch) keyHashes() []int64 {
	hashes := []int64{}
	for _, r := range b.publishes {
		for i := range r.Work.publish.prepared {
			if hash := r.Work.publish.prepared[i].KeyHash; hash != 0 {
				hashes = append(hashes, hash)
			}
		}
	}
	return hashes
}

func (u *usedKeys) index() {
	u.first = map[idempotencyKey]*schema.Entry{}
	for i := range u.stored {
		e := &u.stored[i]
		u.first[keyOf(schema.NamespaceOf(e.Position), e)] = e
	}
}

// check refuses events whose key stands for other content, in the store or among themselves.
func (u *usedKeys) check(namespace int64, events []schema.Entry) error {
	own, repeated := map[idempotencyKey]*schema.Entry{}, int64(0)
	for i := range events {
		e := &events[i]
		if e.Key == "" {
			continue
		}
		key := keyOf(namespace, e)
		first := u.first[key]
		if first == nil {
			first = own[key]
		}
		if first == nil {
			own[key] = e
		} else if first.Digest != e.Digest {
			return webhook.Errorf(webhook.Conflict, "idempotency key %q was already used with another field or payload, or other tags", e.Key)
		} else if repeated += first.Width; repeated > maxRepeatedDeliveries && len(events) > 1 {
			return webhook.Errorf(webhook.Invalid, "one request may repeat %d deliveries at most; publish fewer events at a time", maxRepeatedDeliveries)
		}
	}
	return nil
}
