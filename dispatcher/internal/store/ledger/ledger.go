// Package ledger ties the store to the namespaces in Kubernetes. The ledger repeats the revocations, suspensions and
// erasures that restoring a backup has undone. Identities keep a new namespace from inheriting an old one's history.
package ledger

import (
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/erasure"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Ledger is the store's copy of each namespace's revocations, suspensions and erasures, in pages.
type Ledger struct {
	db     *reader.DB
	writer *writer.Writer
	eraser *erasure.Eraser
}

// New returns the ledger of a store.
func New(db *reader.DB, w *writer.Writer, eraser *erasure.Eraser) *Ledger {
	return &Ledger{db, w, eraser}
}

// Pages returns the numbers of a namespace's pages, or only of those that have changed since they were last offered.
func (s *Ledger) Pages(ctx context.Context, namespace string, onlyChanged bool) (pages []int64, err error) {
	err = s.db.Run(ctx, s.db.SQL.LedgerPages(namespace, onlyChanged, &pages))
	return pages, database.Unavailable(err)
}

// Offer returns the entries that Kubernetes should have on a page. It first notes that they are passed on, so that
// Repeat never takes one of them for an act that the store has forgotten.
func (s *Ledger) Offer(ctx context.Context, namespace string, page int64) ([]webhook.LedgerEntry, error) {
	var rows []schema.LedgerRow
	err := database.Unavailable(s.db.Run(ctx, s.db.SQL.LedgerPage(namespace, page, &rows)))
	if err == nil && slices.ContainsFunc(rows, func(r schema.LedgerRow) bool { return r.Offered < r.At }) {
		var offered []schema.LedgerRow
		err = s.writer.Task(ctx, webhook.Scope{Namespace: namespace}, len(rows), func(t *writer.Txn, _ *writer.NamespaceRow) error {
			offered = nil
			return t.Run(t.SQL.OfferLedgerPage(namespace, page), t.SQL.LedgerPage(namespace, page, &offered))
		})
		if err == nil {
			rows = offered
		}
	}
	if err != nil {
		return nil, err
	}
	return schema.Map(rows, func(row *schema.LedgerRow) webhook.LedgerEntry { return row.LedgerEntry }), nil
}

// Prune forgets the erased events and tags of a page that retention would have removed by now. Kubernetes must have lost them first.
func (s *Ledger) Prune(ctx context.Context, namespace string, page int64) error {
	return s.writer.Exec(ctx, webhook.Scope{Namespace: namespace}, 8, s.db.SQL.DeleteExpiredLedgerRows(namespace, page))
}

// Repeat does again whichever of a page's entries the store has forgotten, and returns how many those were. A
// forgotten revocation ends every token of the namespace. It may be called again after any error.
func (s *Ledger) Repeat(ctx context.Context, namespace string, page int64, entries []webhook.LedgerEntry) (int, error) {
	forgotten, err := findForgotten(s.db.Log(ctx), namespace, entries)
	if err != nil || len(forgotten) == 0 {
		return 0, database.Unavailable(err)
	}
	// The erasures come first, because an entry counts as done once it is in the store.
	for _, f := range forgotten {
		if err := s.eraser.Repeat(ctx, namespace, f.entry); err != nil {
			return 0, database.Unavailable(err)
		}
	}
	repeated := schema.Map(forgotten, func(f *forgottenEntry) webhook.LedgerEntry { return f.entry })
	if err := s.eraser.RepeatTags(ctx, namespace, repeated); err != nil {
		return 0, database.Unavailable(err)
	}
	needsScrub := func(e webhook.LedgerEntry) bool {
		return e.Kind == webhook.TenantErasure || e.Kind == webhook.Offboarding || e.Kind == webhook.TagErasure
	}
	if slices.ContainsFunc(repeated, needsScrub) {
		if err := s.eraser.Scrub(ctx); err != nil {
			return 0, err
		}
	}
	return len(forgotten), s.writer.Task(ctx, webhook.Scope{Namespace: namespace}, len(forgotten), func(t *writer.Txn, n *writer.NamespaceRow) error {
		// Another replica may have done the same meanwhile, and tokens may have been issued since.
		forgotten, err := findForgotten(t.Log(), namespace, entries)
		for i := 0; i < len(forgotten) && err == nil; i++ {
			err = forgotten[i].repeat(t, n, page)
		}
		return err
	})
}

// forgottenEntry is an entry from Kubernetes that is later than any which the store has offered for its subject.
// The store must have been restored from a backup that precedes it.
type forgottenEntry struct {
	entry webhook.LedgerEntry
	// stored is zero if the store has nothing on the subject.
	stored schema.LedgerRow
}

func findForgotten(log reader.Log, namespace string, entries []webhook.LedgerEntry) ([]forgottenEntry, error) {
	subjects := map[webhook.LedgerKind][]string{}
	for _, e := range entries {
		subjects[e.Kind] = append(subjects[e.Kind], e.Subject)
	}
	var rows []schema.LedgerRow
	var reads []schema.Statement
	for kind, list := range subjects {
		reads = append(reads, log.SQL.LedgerRowsOf(namespace, kind, list, &rows))
	}
	if err := log.Run(reads...); err != nil {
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

// repeat stores the entry, with its effect on tokens or on a suspension. A later suspension or resumption stands.
func (f *forgottenEntry) repeat(t *writer.Txn, n *writer.NamespaceRow, page int64) error {
	row, latest := f.stored, f.entry.At >= f.stored.At
	if latest {
		row.LedgerEntry = f.entry
	}
	row.Offered, row.Page = f.entry.At, page
	var effects []schema.Statement
	switch {
	case row.Kind == webhook.EventErasure || row.Kind == webhook.TagErasure:
		row.Position = n.Head
	case row.Kind == webhook.Revocation:
		effects = append(effects, t.SQL.DeleteNamespaceTokens(n.Name))
	case row.Kind == webhook.Suspension && latest:
		tenant := webhook.Tenant{ID: row.Subject}
		if err := t.Run(t.SQL.Tenant(webhook.Scope{Namespace: n.Name, Tenant: tenant.ID}, &tenant)); err != nil {
			return err
		}
		tenant.Suspended = !row.Lifted
		effects = append(effects, t.SQL.SaveTenant(n.Name, &tenant), t.SQL.MarkSuspensions())
	}
	return t.Send(append(effects, t.SQL.SaveLedgerRow(n.Name, &row))...)
}
