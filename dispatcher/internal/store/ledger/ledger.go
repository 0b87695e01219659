package store

import (
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// addToLedger records an act in the transaction that does it. position is an erased event's, and 0 otherwise.
func (t *txn) addToLedger(namespace string, e webhook.LedgerEntry, position int64) error {
	// An erasure is repeated on the events up to its time, so that must not precede any of them.
	e.At = max(schema.Micros(t.now), t.writer.namespaces[namespace].LatestAt)
	return t.tx.Send(t.ctx, t.sql.AddToLedger(namespace, e, position))
}

// ledgerTask is task for work that may add to the ledger. It returns once the LedgerChanged hook has.
func (s *Store) ledgerTask(ctx context.Context, scope webhook.Scope, rows int, fn func(*txn, *namespaceRow) error) error {
	err := s.task(ctx, scope, nil, rows, fn)
	if err == nil {
		s.ledgerChanged(ctx, scope.Namespace)
	}
	return err
}

func (s *Store) ledgerChanged(ctx context.Context, namespace string) {
	if s.hooks.LedgerChanged != nil {
		s.hooks.LedgerChanged(ctx, namespace)
	}
}

// Ledger is the store's copy of each namespace's revocations, suspensions and erasures, in pages.
type Ledger struct{ store *Store }

// Ledger needs a store that has been started.
func (s *Store) Ledger() Ledger { return Ledger{s} }

// Pages returns the numbers of a namespace's pages, or only of those that have changed since they were last offered.
func (l Ledger) Pages(ctx context.Context, namespace string, onlyChanged bool) (pages []int64, err error) {
	err = l.store.own.Run(ctx, l.store.sql.LedgerPages(namespace, onlyChanged, &pages))
	return pages, unavailable(err)
}

// Offer returns the entries that Kubernetes should have on a page. It first notes that they are passed on, so that
// Repeat never takes one of them for an act that the store has forgotten.
func (l Ledger) Offer(ctx context.Context, namespace string, page int64) ([]webhook.LedgerEntry, error) {
	s := l.store
	var rows []schema.LedgerRow
	err := unavailable(s.own.Run(ctx, s.sql.LedgerPage(namespace, page, &rows)))
	if err == nil && slices.ContainsFunc(rows, func(r schema.LedgerRow) bool { return r.Offered < r.At }) {
		var offered []schema.LedgerRow
		err = s.task(ctx, webhook.Scope{Namespace: namespace}, nil, len(rows), func(t *txn, _ *namespaceRow) error {
			offered = nil
			return t.tx.Run(t.ctx, t.sql.OfferLedgerPage(namespace, page), t.sql.LedgerPage(namespace, page, &offered))
		})
		if err == nil {
			rows = offered
		}
	}
	if err != nil {
		return nil, err
	}
	entries := make([]webhook.LedgerEntry, len(rows))
	for i := range rows {
		entries[i] = rows[i].LedgerEntry
	}
	return entries, nil
}

// Prune forgets the erased events of a page that retention would have removed by now. Kubernetes must have lost them first.
func (l Ledger) Prune(ctx context.Context, namespace string, page int64) error {
	return l.store.task(ctx, webhook.Scope{Namespace: namespace}, nil, 8, func(t *txn, _ *namespaceRow) error {
		return t.tx.Send(t.ctx, t.sql.DeleteExpiredLedgerRows(namespace, page))
	})
}

// Repeat does again whichever of a page's entries the store has forgotten, and returns how many those were. A
// forgotten revocation ends every token of the namespace. It may be called again after any error.
func (l Ledger) Repeat(ctx context.Context, namespace string, page int64, entries []webhook.LedgerEntry) (int, error) {
	s := l.store
	forgotten, err := l.forgotten(ctx, s.own, namespace, entries)
	if err != nil || len(forgotten) == 0 {
		return 0, unavailable(err)
	}
	// The erasures come first, because an entry counts as done once it is in the store.
	for _, f := range forgotten {
		if err := l.repeatErasure(ctx, namespace, f.entry); err != nil {
			return 0, unavailable(err)
		}
	}
	erasedTenant := func(f forgottenEntry) bool {
		return f.entry.Kind == webhook.TenantErasure || f.entry.Kind == webhook.Offboarding
	}
	if slices.ContainsFunc(forgotten, erasedTenant) {
		if err := s.scrub(ctx); err != nil {
			return 0, err
		}
	}
	return len(forgotten), s.task(ctx, webhook.Scope{Namespace: namespace}, nil, len(forgotten), func(t *txn, n *namespaceRow) error {
		// Another replica may have done the same meanwhile, and tokens may have been issued since.
		forgotten, err := l.forgotten(t.ctx, t.tx, namespace, entries)
		for i := 0; i < len(forgotten) && err == nil; i++ {
			err = forgotten[i].repeat(t, n, page)
		}
		return err
	})
}

// forgottenEntry is an entry of Kubernetes that is later than any which the store has offered for its subject.
type forgottenEntry struct {
	entry webhook.LedgerEntry
	// stored is zero if the store has nothing on the subject.
	stored schema.LedgerRow
}

func (l Ledger) forgotten(ctx context.Context, q database.Querier, namespace string, entries []webhook.LedgerEntry) ([]forgottenEntry, error) {
	subjects := map[webhook.LedgerKind][]string{}
	for _, e := range entries {
		subjects[e.Kind] = append(subjects[e.Kind], e.Subject)
	}
	var rows []schema.LedgerRow
	var reads []schema.Statement
	for kind, list := range subjects {
		reads = append(reads, l.store.sql.LedgerRowsOf(namespace, kind, list, &rows))
	}
	if err := q.Run(ctx, reads...); err != nil {
		return nil, err
	}
	stored := map[webhook.LedgerEntry]schema.LedgerRow{}
	for _, r := range rows {
		stored[webhook.LedgerEntry{Kind: r.Kind, Subject: r.Subject}] = r
	}
	var forgotten []forgottenEntry
	for _, e := range entries {
		if r := stored[webhook.LedgerEntry{Kind: e.Kind, Subject: e.Subject}]; e.At > r.Offered {
			forgotten = append(forgotten, forgottenEntry{e, r})
		}
	}
	return forgotten, nil
}

// repeatErasure leaves alone an offboarded tenant's endpoints, which Kubernetes has not got back, and what was published later.
func (l Ledger) repeatErasure(ctx context.Context, namespace string, e webhook.LedgerEntry) error {
	s, scope := l.store, webhook.Scope{Namespace: namespace}
	switch e.Kind {
	case webhook.EventErasure:
		event, err := s.newSearch(ctx, scope).findEvent(scope, e.Subject)
		if webhook.KindOf(err) == webhook.NotFound {
			return nil
		} else if err != nil {
			return err
		}
		// The erasure's row stays. Whoever resumes it scrubs the files, for many such rows at once.
		return s.erase(ctx, eventErasureKey(namespace, event), []int64{event.Position})
	case webhook.TenantErasure, webhook.Offboarding:
		n, err := s.readNamespace(ctx, s.own, namespace)
		if err != nil {
			return err
		}
		before, err := s.newSearch(ctx, scope).spansIn(&n, n.Span(), Period{Until: schema.FromMicros(e.At + 1)})
		if err != nil {
			return err
		}
		erasure := Erasure{Offboard: e.Kind == webhook.Offboarding}
		erasure.Scope = webhook.Scope{Namespace: namespace, Tenant: e.Subject}
		if len(before) > 0 {
			erasure.UpTo = before[len(before)-1].Last
		}
		if err := s.RunErasure(ctx, &erasure); err != nil {
			return err
		}
		return s.eraseTenantRecords(ctx, &erasure)
	default:
		return nil
	}
}

// repeat stores the entry, with its effect on tokens or on a suspension. A later suspension or resumption stands.
func (f *forgottenEntry) repeat(t *txn, n *namespaceRow, page int64) error {
	row, latest := f.stored, f.entry.At >= f.stored.At
	if latest {
		row.LedgerEntry = f.entry
	}
	row.Offered, row.Page = f.entry.At, page
	var effects []schema.Statement
	switch {
	case row.Kind == webhook.EventErasure:
		row.Position = n.Head
	case row.Kind == webhook.Revocation:
		effects = append(effects, t.sql.DeleteNamespaceTokens(n.Name))
	case row.Kind == webhook.Suspension && latest:
		tenant := webhook.Tenant{ID: row.Subject}
		if err := t.tx.Run(t.ctx, t.sql.Tenant(webhook.Scope{Namespace: n.Name, Tenant: tenant.ID}, &tenant)); err != nil {
			return err
		}
		tenant.Suspended = !row.Lifted
		effects = append(effects, t.sql.SaveTenant(n.Name, &tenant), t.sql.MarkSuspensions())
	}
	return t.tx.Send(t.ctx, append(effects, t.sql.SaveLedgerRow(n.Name, &row))...)
}
