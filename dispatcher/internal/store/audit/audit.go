package store

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// MaxObservations is how many one call may record.
	MaxObservations = 100
	// auditLineRows is what a line costs a commit, with its indexes.
	auditLineRows = 4
	// maxTenantAuditBytes is what a tenant's own keys and tokens may add to the trail in tenantAuditWindow.
	maxTenantAuditBytes = 1 << 20
	tenantAuditWindow   = 24 * time.Hour
	// deletedRevisionAge is longer than any replica's watch can trail another's.
	deletedRevisionAge = 24 * time.Hour
)

// AuditTrail is what the use cases need of the audit trail.
type AuditTrail interface {
	Audit(ctx context.Context, namespace string, line webhook.AuditLine) error
	AuditChange(ctx context.Context, namespace string, line webhook.AuditLine, before *webhook.ObservedRevision, after webhook.Revision) error
	CheckAuditRoom(ctx context.Context, scope webhook.Scope) error
	AuditLines(ctx context.Context, q AuditQuery) (Page[webhook.AuditLine], error)
}

// auditing is a transaction on one namespace's audit trail.
type auditing struct {
	began time.Time
	// known and changed have revisions by UID.
	known, changed map[string]*webhook.Revision
	// foreign has the objects whose revisions belong to another namespace, such as an earlier one of the same name.
	foreign map[string]bool
	lines   []webhook.AuditLine
}

func (a *auditing) keep(r *webhook.Revision) {
	if a.known[r.UID] != r {
		a.known[r.UID], a.changed[r.UID] = r, r
	}
}

// audit reads the revisions of some objects, and writes what fn has added.
func (s *Store) audit(ctx context.Context, scope webhook.Scope, uids []string, fn func(*auditing)) error {
	return s.task(ctx, scope, nil, auditLineRows*(1+len(uids)), func(t *txn, _ *namespaceRow) error {
		a := &auditing{began: t.now.Add(-schema.ClockTolerance), known: map[string]*webhook.Revision{}, changed: map[string]*webhook.Revision{}}
		var latest int64
		var stored []schema.NamespacedRevision
		// A line that a wrong clock has dated far ahead must not drag the later ones along.
		upTo := schema.Micros(t.now.Add(schema.ClockTolerance))
		err := t.tx.Run(t.ctx, t.sql.LatestAudit(scope.Namespace, upTo, &latest), t.sql.AuditBegan(&a.began), t.sql.Revisions(uids, &stored))
		if err != nil {
			return err
		}
		a.foreign = map[string]bool{}
		for i := range stored {
			a.known[stored[i].UID], a.foreign[stored[i].UID] = &stored[i].Revision, stored[i].Namespace != scope.Namespace
		}
		fn(a)
		for i := range a.lines {
			latest = max(latest+1, schema.Micros(t.now))
			a.lines[i].At = schema.FromMicros(latest)
		}
		table, rows := schema.AuditRows(scope.Namespace, a.lines)
		if err := t.tx.Insert(t.ctx, table, rows); err != nil {
			return err
		}
		table, rows = schema.RevisionRows(scope.Namespace, t.now, slices.Collect(maps.Values(a.changed)))
		return t.tx.Insert(t.ctx, table, rows)
	})
}

// Audit adds a line, and gives it its time.
func (s *Store) Audit(ctx context.Context, namespace string, line webhook.AuditLine) error {
	return s.audit(ctx, webhook.Scope{Namespace: namespace, Tenant: line.Tenant}, nil, func(a *auditing) { a.lines = append(a.lines, line) })
}

// AuditChange adds the line of a change that REST has made to an endpoint, and keeps the watch from adding
// another. before, which is nil for a new endpoint, may hold changes that the watch has yet to record.
func (s *Store) AuditChange(ctx context.Context, namespace string, line webhook.AuditLine, before *webhook.ObservedRevision, after webhook.Revision) error {
	return s.audit(ctx, webhook.Scope{Namespace: namespace, Tenant: line.Tenant}, []string{after.UID}, func(a *auditing) {
		if before != nil {
			lines, revision := before.Follow(a.known[after.UID], a.began)
			a.lines = slices.DeleteFunc(lines, before.Awaits)
			a.keep(revision)
		}
		a.lines = append(a.lines, line)
		next := after
		if known := a.known[after.UID]; known != nil {
			if known.Deleted || known.Generation > after.Generation && !after.Deleted {
				return
			}
			next.Rotations = known.Rotations
		}
		a.keep(&next)
	})
}

// AuditObservations records what is new in up to MaxObservations of one namespace, in their order. It returns the
// indexes of those that it has left, because REST may be about to record them or an earlier one of the same object.
func (s *Store) AuditObservations(ctx context.Context, namespace string, observations []webhook.ObservedRevision) ([]int, error) {
	uids := make([]string, len(observations))
	for i := range observations {
		uids[i] = observations[i].UID
	}
	var left []int
	err := s.audit(ctx, webhook.Scope{Namespace: namespace}, uids, func(a *auditing) {
		held := map[string]bool{}
		left = nil
		for i := range observations {
			seen := &observations[i]
			if a.foreign[seen.UID] {
				continue
			}
			lines, revision := seen.Follow(a.known[seen.UID], a.began)
			if held[seen.UID] || slices.ContainsFunc(lines, seen.Awaits) {
				held[seen.UID], left = true, append(left, i)
				continue
			}
			a.lines = append(a.lines, lines...)
			a.keep(revision)
		}
	})
	if err != nil {
		return nil, err
	}
	return left, nil
}

// BeginAudit returns when the trail began, which is now the first time. An older endpoint gets no line for its creation.
func (s *Store) BeginAudit(ctx context.Context) (began time.Time, err error) {
	if err = s.own.Run(ctx, s.sql.AuditBegan(&began)); err == nil && began.IsZero() {
		err = s.db.Write(ctx, func(tx database.Tx) error {
			return tx.Run(ctx, s.sql.BeginAudit(s.clock.Now()), s.sql.AuditBegan(&began))
		})
	}
	return began, unavailable(err)
}

// EachRevision calls fn for every revision that the trail keeps, without its settings.
func (s *Store) EachRevision(ctx context.Context, fn func(namespace string, r *webhook.Revision)) error {
	for after := ""; ; {
		var page []schema.NamespacedRevision
		if err := s.newSearch(ctx, webhook.Scope{}).run(s.sql.RevisionsAfter(after, maxStep, &page)); err != nil || len(page) == 0 {
			return unavailable(err)
		}
		for i := range page {
			fn(page[i].Namespace, &page[i].Revision)
		}
		after = page[len(page)-1].UID
	}
}

// CheckAuditRoom returns RateLimited if a tenant's own keys and tokens have added all that they may for now.
// Dropping their oldest lines instead would let a thief of a token wipe out what they did.
func (s *Store) CheckAuditRoom(ctx context.Context, scope webhook.Scope) error {
	var total, first int64
	// Lines that a wrong clock has dated ahead must not count until that date.
	now := s.clock.Now()
	since, until := now.Add(-tenantAuditWindow), now.Add(schema.ClockTolerance)
	err := s.newSearch(ctx, scope).run(s.sql.AuditCharges(scope.Namespace, scope.Tenant, since, until, &total, &first))
	if err != nil || total < maxTenantAuditBytes {
		return unavailable(err)
	}
	return &webhook.Error{
		Kind: webhook.RateLimited, RetryAfter: schema.FromMicros(first).Sub(since),
		Message: "this tenant has made as many changes, rotations, recoveries and secret reads as it may in 24 hours; wait, or ask the provider to make this one",
	}
}

// AuditQuery selects lines of one namespace. Empty fields do not filter.
type AuditQuery struct {
	Scope webhook.Scope
	Period
	Tenant, EndpointID string
	// Limit is at least 1.
	Limit  int
	Cursor string
}

// AuditLines returns a page of the audit trail, newest first.
func (s *Store) AuditLines(ctx context.Context, q AuditQuery) (page Page[webhook.AuditLine], err error) {
	times := schema.Span{After: schema.Micros(q.Since) - 1, Last: math.MaxInt64}
	if !q.Until.IsZero() {
		times.Last = schema.Micros(q.Until) - 1
	}
	if q.Cursor != "" {
		cursor, err := s.codec.ParseCursor(q.Cursor, schema.AuditList)
		if err != nil {
			return page, err
		}
		times = times.UpTo(cursor.Position - 1)
	}
	tenant, possible := tenantOf(q.Scope.Tenant, q.Tenant)
	if !possible || !storable(tenant, q.EndpointID) {
		return page, nil
	}
	if err := s.newSearch(ctx, q.Scope).run(s.sql.AuditLines(q.Scope.Namespace, tenant, q.EndpointID, times, q.Limit+1, &page.Items)); err != nil {
		return Page[webhook.AuditLine]{}, unavailable(err)
	}
	if page.HasMore = len(page.Items) > q.Limit; page.HasMore {
		page.Items = page.Items[:q.Limit]
		page.NextCursor = s.codec.CursorText(schema.Cursor{Listing: schema.AuditList, Position: schema.Micros(page.Items[q.Limit-1].At)})
	}
	return page, nil
}
