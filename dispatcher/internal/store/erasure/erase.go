package store

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// BeginEventErasure removes an event with its deliveries, attempts and idempotency key, or returns NotFound.
// RunErasure then takes its bytes out of a SQLite store's files.
func (s *Store) BeginEventErasure(ctx context.Context, namespace, id string) (*Erasure, error) {
	scope := webhook.Scope{Namespace: namespace}
	search := s.newSearch(ctx, scope)
	e, err := search.findEvent(scope, id)
	if err == nil {
		err = search.checkErasable(*e)
	}
	if err != nil {
		return nil, unavailable(err)
	}
	err = s.ledgerTask(ctx, scope, 1, func(t *txn, _ *namespaceRow) error {
		return t.addToLedger(namespace, webhook.LedgerEntry{Kind: webhook.EventErasure, Subject: s.codec.EventID(e)}, e.Position)
	})
	if err != nil {
		return nil, err
	}
	key := eventErasureKey(namespace, e)
	return &Erasure{ErasureKey: key}, s.erase(ctx, key, []int64{key.Event})
}

func eventErasureKey(namespace string, e *schema.Entry) ErasureKey {
	return ErasureKey{Scope: webhook.Scope{Namespace: namespace, Tenant: e.Tenant}, Event: e.Position}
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
	erased, err := s.eraseEvents(ctx, scope, selection{upTo: n.Head})
	if err != nil {
		return erased, unavailable(err)
	}
	if err := s.eraseAudit(ctx, namespace); err != nil {
		return erased, err
	}
	err = s.task(ctx, scope, nil, taskRows, func(t *txn, n *namespaceRow) error {
		n.purgeEndpoints()
		if err := t.tx.Send(t.ctx, t.sql.DeleteTenancy(namespace)...); err != nil {
			return err
		}
		return t.tx.Send(t.ctx, t.sql.DeleteEmptyNamespace(n.Span())...)
	})
	if err != nil {
		return erased, err
	}
	return erased, s.scrub(ctx)
}

// selection is the events that an erasure removes.
type selection struct {
	filter schema.EntryFilter
	upTo   int64
	// about, if set, leaves only the operational events about that tenant.
	about string
}

// eraseEvents works in batches, which it counts in the scope's Erasure if there is one.
func (s *Store) eraseEvents(ctx context.Context, scope webhook.Scope, which selection) (erased int, err error) {
	search, f := s.newSearch(ctx, scope), which.filter
	f.EventsOnly = true
	n, err := s.readNamespace(ctx, search, scope.Namespace)
	if err == nil {
		err = converted(&n, n.Span())
	}
	for sp := n.Span().UpTo(which.upTo); err == nil && !sp.Empty(); {
		var entries []schema.Entry
		if entries, sp, err = search.nextEntries(&n, sp, termOf(f), f, schema.OldestFirst, maxStep); err == nil && which.about != "" {
			entries, err = search.keepAbout(which.about, entries)
		}
		if err == nil {
			err = search.checkErasable(entries...)
		}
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
			if err = s.erase(ctx, ErasureKey{Scope: scope}, events); err == nil {
				extents, erased = extents[len(events):], erased+len(events)
				// This may run in a process of its own, and SQLite's lock is not fair to one that waits for it.
				time.Sleep(min(time.Since(began), time.Second))
			}
		}
	}
	if err == nil && scope.Tenant != "" {
		err = s.eraseURLs(ctx, scope)
	}
	return erased, err
}

// checkErasable refuses events that the earlier format has too, until the migration has discarded that.
func (s *search) checkErasable(events ...schema.Entry) error {
	if !slices.ContainsFunc(events, func(e schema.Entry) bool { return e.EventID != "" }) {
		return nil
	}
	namespaces, err := s.namespaces("")
	if slices.ContainsFunc(namespaces, func(n schema.Namespace) bool { return n.Unconverted != 0 }) {
		return ErrConverting
	}
	return err
}

// erase removes events whatever their deliveries' state. If they have very many copies, those go first, in batches.
func (s *Store) erase(ctx context.Context, key ErasureKey, events []int64) error {
	for done := false; !done; {
		err := s.task(ctx, key.Scope, nil, 2*len(events), func(t *txn, n *namespaceRow) error {
			var entries []schema.Entry
			err := t.tx.Run(t.ctx, t.sql.SomeCopiesOf(events, maxRemovedCopies, &entries))
			if done = len(entries) < maxRemovedCopies; done && err == nil {
				err = t.tx.Run(t.ctx, t.sql.EntriesAt(events, schema.EntryFilter{}, schema.OldestFirst, &entries))
			}
			if err == nil {
				err = t.noteProgress(key, n, entries)
			}
			if err != nil {
				return err
			}
			return t.eraseEntries(entries)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) eraseEntries(entries []schema.Entry) error {
	var spans []schema.Span
	var refs []deliveryRef
	for i := range entries {
		spans = append(spans, entries[i].Span())
		for target := range entries[i].Targets() {
			refs = append(refs, deliveryRef{entry: &entries[i], target: target})
		}
	}
	if err := t.readStates(t.ctx, t.tx, refs); err != nil {
		return err
	}
	var unfinished []int64
	for _, ref := range refs {
		if ref.status() == webhook.Pending {
			unfinished = append(unfinished, ref.target.Endpoint)
		}
	}
	if err := t.raiseEpochs(unfinished); err != nil {
		return err
	}
	if err := t.eraseTags(entries); err != nil {
		return err
	}
	return t.tx.Send(t.ctx, t.sql.DeleteSpans(spans)...)
}
