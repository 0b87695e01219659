package erasure

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// BeginEventErasure removes an event with its deliveries, attempts and idempotency key, or returns NotFound.
// RunErasure then takes its bytes out of a SQLite store's files.
func (s *Eraser) BeginEventErasure(ctx context.Context, namespace, id string) (*Erasure, error) {
	scope := webhook.Scope{Namespace: namespace}
	search := s.db.Search(ctx, scope)
	e, err := search.FindEvent(scope, id)
	if err == nil {
		err = checkErasable(search, *e)
	}
	if err != nil {
		return nil, database.Unavailable(err)
	}
	err = s.writer.LedgerTask(ctx, scope, 1, func(t *writer.Txn, _ *writer.NamespaceRow) error {
		return t.AddToLedger(namespace, webhook.LedgerEntry{Kind: webhook.EventErasure, Subject: s.db.Codec.EventID(e)}, e.Position)
	})
	if err != nil {
		return nil, err
	}
	key := eventErasureKey(namespace, e)
	return &Erasure{ErasureKey: key}, s.erase(ctx, key, []int64{key.Event})
}

func eventErasureKey(namespace string, e *schema.Entry) Key {
	return Key{Scope: webhook.Scope{Namespace: namespace, Tenant: e.Tenant}, Event: e.Position}
}

// EraseNamespace removes all of a namespace's history, and returns how many events that was. The
// namespace's counter stays, so that no position is ever used twice.
func (s *Eraser) EraseNamespace(ctx context.Context, namespace string) (int, error) {
	n, err := s.db.Log(ctx).Namespace(namespace)
	if err != nil {
		return 0, database.Unavailable(err)
	}
	if n.Number == 0 {
		return 0, webhook.Errorf(webhook.NotFound, "the store has never held history for namespace %q", namespace)
	}
	scope := webhook.Scope{Namespace: namespace}
	erased, err := s.eraseEvents(ctx, scope, selection{upTo: n.Head})
	if err != nil {
		return erased, database.Unavailable(err)
	}
	if err := s.trail.EraseAll(ctx, namespace); err != nil {
		return erased, err
	}
	err = s.writer.Task(ctx, scope, writer.TaskRows, func(t *writer.Txn, n *writer.NamespaceRow) error {
		n.PurgeEndpoints()
		if err := t.Send(t.SQL.DeleteTenancy(namespace)...); err != nil {
			return err
		}
		return t.Send(t.SQL.DeleteEmptyNamespace(n.Span())...)
	})
	if err != nil {
		return erased, err
	}
	return erased, s.Scrub(ctx)
}

// selection is the events that an erasure removes.
type selection struct {
	filter schema.EntryFilter
	upTo   int64
	// about, if set, leaves only the operational events about that tenant.
	about string
	// tagged, if set, leaves only the events that it removes.
	tagged taggedUpTo
}

// errMoved stops an erasure whose positions have gone stale. Its row has moved with the history, and is run again from there.
var errMoved = webhook.Errorf(webhook.Unavailable, "the namespace's history was set aside or joined to another during the erasure; try again")

// checkHistory refuses a position of another history than n. A bound of none or of all fits any history.
func checkHistory(n *schema.Namespace, position int64) error {
	if position == 0 || position == schema.Everything.Last || schema.NamespaceOf(position) == n.Number {
		return nil
	}
	return errMoved
}

// checkUnmoved follows a read through a history, which finds nothing once a join has taken its events elsewhere.
func checkUnmoved(search *reader.Search, n *schema.Namespace) error {
	now, err := search.Namespace(n.Name)
	if err != nil {
		return err
	}
	return checkHistory(&now, n.Head)
}

// eraseEvents works in batches, which it counts in the scope's Erasure if there is one.
func (s *Eraser) eraseEvents(ctx context.Context, scope webhook.Scope, which selection) (erased int, err error) {
	search, f := s.db.Search(ctx, scope), which.filter
	f.EventsOnly = true
	n, err := search.Namespace(scope.Namespace)
	if err == nil {
		err = cmp.Or(checkHistory(&n, which.upTo), reader.CheckConverted(&n, n.Span()))
	}
	term := schema.Numbered(reader.TermOf(f))
	if f.MayHaveTag != "" {
		term = schema.TagTerm(n.Number, f.MayHaveTag)
	}
	for sp := n.Span().UpTo(which.upTo); err == nil && !sp.Empty(); {
		var entries []schema.Entry
		if entries, sp, err = search.NewEntryReader(&n, f, schema.OldestFirst, term).Next(sp, reader.MaxStep); err == nil && which.about != "" {
			entries, err = keepAbout(search, which.about, entries)
		}
		if which.tagged != nil {
			entries = slices.DeleteFunc(entries, func(e schema.Entry) bool { return !which.tagged.removes(s.db.Codec, &e) })
		}
		if err == nil {
			err = checkErasable(search, entries...)
		}
		extents := schema.Map(entries, func(e *schema.Entry) schema.Extent {
			return schema.Extent{Position: e.Position, Width: e.Width, Size: e.Size}
		})
		for len(extents) > 0 && err == nil {
			var events []int64
			for _, e := range retention.OneBatch(extents) {
				events = append(events, e.Position)
			}
			began := time.Now()
			if err = s.erase(ctx, Key{Scope: scope}, events); err == nil {
				extents, erased = extents[len(events):], erased+len(events)
				// This may run in a process of its own, and SQLite's lock is not fair to one that waits for it.
				retention.Throttle(time.Since(began))
			}
		}
	}
	if err == nil {
		err = checkUnmoved(search, &n)
	}
	if err == nil && scope.Tenant != "" {
		err = s.eraseURLs(ctx, scope)
	}
	return erased, err
}

// checkErasable refuses events that the earlier format has too, until the migration has discarded that.
func checkErasable(s *reader.Search, events ...schema.Entry) error {
	if !slices.ContainsFunc(events, func(e schema.Entry) bool { return e.EventID != "" }) {
		return nil
	}
	namespaces, err := s.Namespaces("")
	if slices.ContainsFunc(namespaces, isConverting) {
		return reader.ErrConverting
	}
	return err
}

// erase removes events whatever their deliveries' state. If they have very many copies, those go first, in batches.
func (s *Eraser) erase(ctx context.Context, key Key, events []int64) error {
	for done := false; !done; {
		err := s.writer.Task(ctx, key.Scope, 2*len(events), func(t *writer.Txn, n *writer.NamespaceRow) error {
			if err := checkHistory(&n.Namespace, events[0]); err != nil {
				return err
			}
			var entries []schema.Entry
			err := t.Run(t.SQL.SomeCopiesOf(events, retention.MaxRemovedCopies, &entries))
			if done = len(entries) < retention.MaxRemovedCopies; done && err == nil {
				err = t.Run(t.SQL.EntriesAt(events, schema.EntryFilter{}, schema.OldestFirst, &entries))
			}
			if err == nil {
				err = s.noteProgress(t, key, n, entries)
			}
			if err != nil {
				return err
			}
			return eraseEntries(t, entries)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func eraseEntries(t *writer.Txn, entries []schema.Entry) error {
	var spans []schema.Span
	var refs []reader.DeliveryRef
	for i := range entries {
		spans = append(spans, entries[i].Span())
		for target := range entries[i].Targets() {
			refs = append(refs, reader.DeliveryRef{Entry: &entries[i], Target: target})
		}
	}
	if err := t.Log().ReadStates(refs); err != nil {
		return err
	}
	var unfinished []int64
	for _, ref := range refs {
		if ref.Status() == webhook.Pending {
			unfinished = append(unfinished, ref.Target.Endpoint)
		}
	}
	if _, err := t.InvalidateLaneCaches(unfinished); err != nil {
		return err
	}
	if err := eraseTags(t, entries); err != nil {
		return err
	}
	return t.Send(t.SQL.DeleteSpans(spans)...)
}

// eraseTags takes entries out of their tags' postings, since a tag may be a customer's data.
func eraseTags(t *writer.Txn, entries []schema.Entry) error {
	var postings []schema.StoredPosting
	if err := t.Run(t.SQL.TagPostings(entries, &postings)); err != nil {
		return err
	}
	deletions, remaining, err := t.SQL.Unlist(entries, postings)
	if err != nil {
		return err
	}
	t.Changes.Postings = append(t.Changes.Postings, remaining...)
	return t.Send(deletions...)
}

// eraseURLs removes the URLs that a tenant's endpoints have been called at, and their latest errors, which may name the hosts.
func (s *Eraser) eraseURLs(ctx context.Context, scope webhook.Scope) error {
	search := s.db.Search(ctx, scope)
	n, err := search.Namespace(scope.Namespace)
	if err != nil {
		return err
	}
	var all []int64
	if err := search.Run(s.db.SQL.EndpointsWithURLs(n.Span(), scope.Tenant, &all)); err != nil {
		return err
	}
	for numbers := range slices.Chunk(all, writer.TaskRows) {
		err := s.writer.Task(ctx, scope, 2*len(numbers), func(t *writer.Txn, _ *writer.NamespaceRow) error {
			rows, err := t.EndpointsByNumber(numbers)
			if err != nil {
				return err
			}
			for _, row := range rows {
				row.URLHash, row.LastFailure.Error, row.ExpressionFailure = 0, "", webhook.ExpressionFailure{}
			}
			return t.Send(t.SQL.DeleteURLs(numbers))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eraseTenantRecords removes a tenant's values from the audit trail, and an offboarded tenant's own details. It may be repeated.
func (s *Eraser) eraseTenantRecords(ctx context.Context, e *Erasure) error {
	if e.Tenant == "" {
		return errNoTenant
	}
	if err := s.trail.EraseValues(ctx, e.Scope); err != nil || !e.Offboard {
		return err
	}
	if err := s.destroyDataKeys(ctx, e); err != nil {
		return err
	}
	_, _, err := s.tenants.ChangeTenant(ctx, e.Scope, tenancy.TenantChange{
		Name: new(""), Contacts: new([]string), Language: new(webhook.Language), Retention: new(time.Duration), Metadata: new(map[string]string),
	})
	return err
}

// destroyDataKeys keeps only a key that the tenant has been given for events which came after its offboarding had begun.
func (s *Eraser) destroyDataKeys(ctx context.Context, e *Erasure) error {
	if s.db.SQL.Keys == nil {
		return nil
	}
	return s.writer.Task(ctx, e.Scope, 4, func(t *writer.Txn, n *writer.NamespaceRow) error {
		if err := t.RetireDataKeys(n, e.Tenant); err != nil {
			return err
		}
		return t.Send(t.SQL.DestroyDataKeys(&n.Namespace, e.Tenant, e.UpTo))
	})
}

// scrubTenants is Scrub after the erasure of tenants.
func (s *Eraser) scrubTenants(ctx context.Context) error {
	// The file of format 1 goes only as a whole, and its free pages may hold any tenant's old events.
	namespaces, err := s.db.Search(ctx, webhook.Scope{}).Namespaces("")
	if err != nil {
		return database.Unavailable(err)
	}
	if !s.db.SQL.Remote() && slices.ContainsFunc(namespaces, isConverting) {
		return reader.ErrConverting
	}
	return s.Scrub(ctx)
}

// Scrub takes what has been deleted out of the database's files. Pages that go back to the volume need no overwriting.
func (s *Eraser) Scrub(ctx context.Context) error {
	if _, err := s.retention.Reclaim(ctx, retention.Throttle); err != nil {
		return err
	}
	return database.Unavailable(s.db.Database.Scrub(ctx))
}

// eraseEvent keeps the erasure's row until the event's bytes have gone too, so that it is finished after a crash.
func (s *Eraser) eraseEvent(ctx context.Context, key Key) error {
	if err := s.erase(ctx, key, []int64{key.Event}); err != nil {
		return err
	}
	if err := s.Scrub(ctx); err != nil {
		return err
	}
	return s.writer.Exec(ctx, key.Scope, 1, s.db.SQL.DeleteErasure(key))
}

func isConverting(n schema.Namespace) bool { return n.Unconverted != 0 }
