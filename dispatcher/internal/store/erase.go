package store

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// EraseEvent removes an event with its deliveries, attempts and idempotency key, or returns NotFound.
func (s *Store) EraseEvent(ctx context.Context, namespace, id string) error {
	scope := webhook.Scope{Namespace: namespace}
	search := s.newSearch(ctx, scope)
	e, err := search.findEvent(scope, id)
	if err != nil {
		return unavailable(err)
	}
	n, err := s.readNamespace(ctx, search, namespace)
	if err != nil {
		return unavailable(err)
	}
	// The earlier format's copy of an event stays until all of its history is converted.
	if e.EventID != "" && n.Unconverted != 0 {
		return errConverting
	}
	return s.erase(ctx, webhook.Scope{Namespace: namespace, Tenant: e.Tenant}, []int64{e.Position})
}

// EraseTenant removes the events that a tenant has now, in batches, and returns how many there were.
func (s *Store) EraseTenant(ctx context.Context, namespace, tenant string) (int, error) {
	if tenant == "" || !storable(tenant) {
		return 0, nil
	}
	erased, err := s.eraseEvents(ctx, webhook.Scope{Namespace: namespace, Tenant: tenant})
	return erased, unavailable(err)
}

// EraseNamespace removes all of a namespace's history, and returns how many events that was. The
// namespace's counter stays, so that no position is ever used twice.
func (s *Store) EraseNamespace(ctx context.Context, namespace string) (int, error) {
	n, err := s.readNamespace(ctx, s.own, namespace)
	if err != nil {
		return 0, unavailable(err)
	}
	if n.Number == 0 {
		return 0, webhook.Errorf(webhook.NotFound, "the store has never held history for namespace %q", namespace)
	}
	scope := webhook.Scope{Namespace: namespace}
	erased, err := s.eraseEvents(ctx, scope)
	if err != nil {
		return erased, unavailable(err)
	}
	return erased, s.task(ctx, scope, nil, taskRows, func(t *txn, n *namespaceRow) error {
		n.purgeEndpoints()
		return t.tx.Send(t.ctx, t.sql.DeleteEmptyNamespace(n.Span())...)
	})
}

func (s *Store) eraseEvents(ctx context.Context, scope webhook.Scope) (erased int, err error) {
	search, f := s.newSearch(ctx, scope), schema.EntryFilter{Tenant: scope.Tenant, EventsOnly: true}
	n, err := s.readNamespace(ctx, search, scope.Namespace)
	if err == nil {
		err = converted(&n, n.Span())
	}
	for sp := n.Span(); err == nil && !sp.Empty(); {
		var entries []schema.Entry
		entries, sp, err = search.nextEntries(&n, sp, termOf(f), f, schema.OldestFirst, maxStep)
		extents := make([]schema.Extent, len(entries))
		for i := range entries {
			extents[i] = schema.Extent{Position: entries[i].Position, Width: entries[i].Width, Size: entries[i].Size}
		}
		for len(extents) > 0 && err == nil {
			var events []int64
			for _, e := range oneBatch(extents) {
				events = append(events, e.Position)
			}
			began := time.Now()
			if err = s.erase(ctx, scope, events); err == nil {
				extents, erased = extents[len(events):], erased+len(events)
				// This may run in a process of its own, and SQLite's lock is not fair to one that waits for it.
				time.Sleep(min(time.Since(began), time.Second))
			}
		}
	}
	return erased, err
}

// erase removes events whatever their deliveries' state.
func (s *Store) erase(ctx context.Context, scope webhook.Scope, events []int64) error {
	return s.task(ctx, scope, nil, 2*len(events), func(t *txn, _ *namespaceRow) error {
		var copies []schema.Entry
		if err := t.tx.Run(t.ctx, t.sql.CopiesOf(events, &copies)); err != nil {
			return err
		}
		found, err := t.readEvents(t.ctx, t.tx, events, func(int64, schema.Target) bool { return true })
		if err != nil {
			return err
		}
		var spans []schema.Span
		var waitedFor []int64
		for i := range copies {
			spans = append(spans, copies[i].Span())
		}
		for _, e := range found {
			spans = append(spans, e.event.Span())
			for _, d := range e.deliveries {
				if d.status() == webhook.Pending {
					waitedFor = append(waitedFor, d.target.Endpoint)
				}
			}
		}
		if err := t.raiseEpochs(waitedFor); err != nil {
			return err
		}
		return t.tx.Send(t.ctx, t.sql.DeleteSpans(spans)...)
	})
}
