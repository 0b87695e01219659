package store

import (
	"context"
	"slices"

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
	rows    []*endpointRow
}

// Publish commits events and their deliveries, all or none, and returns a receipt for each. An
// idempotency key that was used with other content is a Conflict.
func (s *Store) Publish(ctx context.Context, namespace string, events []webhook.Publication) ([]webhook.Receipt, error) {
	if s.converter != nil && slices.ContainsFunc(events, func(p webhook.Publication) bool { return p.IdempotencyKey != "" }) {
		if err := s.converter.ConvertKeys(ctx, namespace, events); err != nil {
			return nil, unavailable(err)
		}
	}
	p := &publishing{events: events, prepared: make([]schema.Entry, len(events))}
	r := &request{Kind: commit.Publish, Owner: ownerOf(namespace, events), Work: work{publish: p}}
	deliveries := 0
	for i := range events {
		deliveries += len(events[i].Targets)
	}
	expandLater, err := s.reserveFanOut(ctx, r.Owner, len(events), deliveries)
	if err != nil {
		return nil, err
	}
	defer expandLater()
	for i := range events {
		p.prepared[i] = prepare(namespace, &events[i])
		tagBytes := webhook.TagBytes(p.prepared[i].Tags)
		r.Cost += 1 + (len(p.prepared[i].Payload)+tagBytes)/2048
		r.Bytes += len(events[i].Payload) + tagBytes + rowOverhead
	}
	r.Cost, r.Bytes = r.Cost+deliveries/16, r.Bytes+deliveries*targetOverhead
	if err := s.submit(ctx, r); err != nil {
		return nil, err
	}
	var yielder fair.Yielder
	receipts := make([]webhook.Receipt, len(events))
	for i, e := range p.entries {
		ids := make([]string, 0, len(events[i].Targets))
		for target := range e.Targets() {
			ids = append(ids, s.codec.DeliveryID(e, target))
		}
		yielder.Did(len(ids))
		receipts[i] = webhook.Receipt{EventID: s.codec.EventID(e), CreatedAt: e.CreatedAt, DeliveryIDs: ids, Tags: e.Tags, Repeated: p.repeated[i]}
	}
	return receipts, nil
}

// ownerOf charges a request to its tenant, or to the namespace itself if it is for several.
func ownerOf(namespace string, events []webhook.Publication) fair.Owner {
	if len(events) == 0 || slices.ContainsFunc(events, func(p webhook.Publication) bool { return p.Tenant != events[0].Tenant }) {
		return fair.Owner{Namespace: namespace, Member: "batches"}
	}
	return fair.Owner{Namespace: namespace, Tenant: events[0].Tenant}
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

func (t *txn) publish() {
	t.keys.index()
	for _, r := range t.publishes {
		n, p := t.space(r.Owner.Namespace), r.Work.publish
		if r.Err = t.keys.check(n.Number, p.prepared); r.Err != nil {
			continue
		}
		p.entries, p.repeated = make([]*schema.Entry, len(p.events)), make([]bool, len(p.events))
		for i := range p.events {
			key := keyOf(n.Number, &p.prepared[i])
			if p.entries[i] = t.keys.first[key]; p.entries[i] != nil {
				p.repeated[i] = true
				continue
			}
			if p.entries[i] = t.addEvent(n, p.prepared[i], &p.events[i]); key.key != "" {
				t.keys.first[key] = p.entries[i]
			}
		}
	}
}

// addEvent takes its entry by value, so that a transaction which is repeated starts from a clean one.
func (t *txn) addEvent(n *lockedNamespace, e schema.Entry, p *webhook.Publication) *schema.Entry {
	rows := make([]*endpointRow, len(p.Targets))
	for i, target := range p.Targets {
		row := t.endpoint(target.Endpoint)
		rows[i], row.Tenant = row, p.Tenant
		t.observe(row, target.Endpoint)
		// A filter that failed has not passed the event, so it is to judge any copy.
		stored := schema.Target{Offset: int64(i + 1), Endpoint: row.Number, FilterPending: target.FilterPending || target.Error != ""}
		if stored.Error = row.refusalFor(target.Endpoint); stored.Error == "" && target.Error != "" {
			stored.Error = webhook.Excerpt(target.Error)
		}
		if e.AddTarget(stored); stored.Error == "" {
			t.findHolder(row)
		}
	}
	e.CreatedAt = n.Stamp(t.now)
	e.Position = n.Take(1 + e.Width)
	t.changes.Entries = append(t.changes.Entries, &e)
	t.countEvent(n, &e, p.Internal, rows)
	t.added = append(t.added, addedEvent{space: n, entry: &e, payload: p.Payload, rows: rows})
	return &e
}

// refusalFor passes no verdict when the store knows another object of that name than the view's:
// the delivery then waits for a live read to decide.
func (e *endpointRow) refusalFor(v *webhook.EndpointLifecycle) string {
	if e.UID != v.UID {
		return ""
	}
	return e.Refusal()
}

// raise publishes the operational events that the transaction has given rise to. Observing their
// own targets may add notices, but only as often as an endpoint's state can advance.
func (t *txn) raise() error {
	for len(t.notices) > 0 && t.hooks.Announce != nil {
		var events []webhook.Publication
		var spaces []*lockedNamespace
		unknown := map[string]bool{}
		for _, notice := range t.notices {
			for _, p := range t.hooks.Announce(notice) {
				n := t.space(notice.Endpoint.Namespace)
				events, spaces = append(events, p), append(spaces, n)
				n.noteUnknown(p.Targets, unknown)
			}
		}
		t.notices = nil
		if err := t.fetchEndpoints(t.tx, unknown); err != nil {
			return err
		}
		for i, n := range spaces {
			t.addEvent(n, prepare(n.Name, &events[i]), &events[i])
		}
	}
	return nil
}
