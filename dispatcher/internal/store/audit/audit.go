// Package audit stores who changed what. It also keeps each endpoint's latest revision, to tell what a change changed.
package audit

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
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
)

// Trail is the audit trail of every namespace.
type Trail struct {
	db     *reader.DB
	writer *writer.Writer
	groups changeGroups
}

// New returns a store's trail.
func New(db *reader.DB, w *writer.Writer) *Trail { return &Trail{db: db, writer: w} }

// trailUpdate is a transaction on one namespace's audit trail.
type trailUpdate struct {
	began time.Time
	// known and changed have revisions by UID.
	known, changed map[string]*webhook.Revision
	// foreign has the objects whose revisions belong to another namespace, such as an earlier one of the same name.
	foreign map[string]bool
	lines   []webhook.AuditLine
}

func (a *trailUpdate) keep(r *webhook.Revision) {
	if a.known[r.UID] != r {
		a.known[r.UID], a.changed[r.UID] = r, r
	}
}

// update reads the revisions of some objects, and writes what fn has added.
func (s *Trail) update(ctx context.Context, scope webhook.Scope, uids []string, fn func(*trailUpdate)) error {
	return s.writer.Task(ctx, scope, auditLineRows*(1+len(uids)), func(t *writer.Txn, _ *writer.NamespaceRow) error {
		return updateIn(t, scope.Namespace, uids, fn)
	})
}

// updateIn is update as a part of a larger transaction.
func updateIn(t *writer.Txn, namespace string, uids []string, fn func(*trailUpdate)) error {
	a := &trailUpdate{began: t.Now.Add(-schema.ClockTolerance), known: map[string]*webhook.Revision{}, changed: map[string]*webhook.Revision{}}
	var latest int64
	var stored []schema.NamespacedRevision
	// A line that a wrong clock has dated far ahead must not drag the later ones along.
	upTo := schema.Micros(t.Now.Add(schema.ClockTolerance))
	err := t.Run(t.SQL.LatestAudit(namespace, upTo, &latest), t.SQL.AuditBegan(&a.began), t.SQL.Revisions(uids, &stored))
	if err != nil {
		return err
	}
	a.foreign = map[string]bool{}
	for i := range stored {
		a.known[stored[i].UID], a.foreign[stored[i].UID] = &stored[i].Revision, stored[i].Namespace != namespace
	}
	fn(a)
	for i := range a.lines {
		latest = max(latest+1, schema.Micros(t.Now))
		a.lines[i].At = schema.FromMicros(latest)
		if err := nameAnnouncer(t, namespace, &a.lines[i]); err != nil {
			return err
		}
	}
	table, rows := schema.AuditRows(namespace, a.lines)
	if err := t.Tx.Insert(t.Ctx, table, rows); err != nil {
		return err
	}
	table, rows = schema.RevisionRows(namespace, t.Now, slices.Collect(maps.Values(a.changed)))
	return t.Tx.Insert(t.Ctx, table, rows)
}

// Audit adds a line, and gives it its time.
func (s *Trail) Audit(ctx context.Context, namespace string, line webhook.AuditLine) error {
	return s.update(ctx, webhook.Scope{Namespace: namespace, Tenant: line.Tenant}, nil, func(a *trailUpdate) { a.lines = append(a.lines, line) })
}

// AuditObservations records what is new in up to MaxObservations of one namespace, in their order. It returns the indexes
// of those that it has put off, because REST may be about to record them or an earlier change of the same object.
func (s *Trail) AuditObservations(ctx context.Context, namespace string, observations []webhook.ObservedRevision) ([]int, error) {
	uids := schema.Map(observations, func(o *webhook.ObservedRevision) string { return o.UID })
	var left []int
	err := s.update(ctx, webhook.Scope{Namespace: namespace}, uids, func(a *trailUpdate) {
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

// BeginAudit returns when the trail began; the first call begins it. An endpoint that is older gets no line for its creation.
func (s *Trail) BeginAudit(ctx context.Context) (began time.Time, err error) {
	if err = s.db.Run(ctx, s.db.SQL.AuditBegan(&began)); err == nil && began.IsZero() {
		err = s.db.Database.Write(ctx, func(tx database.Tx) error {
			return tx.Run(ctx, s.db.SQL.BeginAudit(s.db.Clock.Now()), s.db.SQL.AuditBegan(&began))
		})
	}
	return began, database.Unavailable(err)
}

// EachRevision calls fn for every revision that the trail keeps, without its settings.
func (s *Trail) EachRevision(ctx context.Context, fn func(namespace string, r *webhook.Revision)) error {
	for after := ""; ; {
		var page []schema.NamespacedRevision
		if err := s.db.Search(ctx, webhook.Scope{}).Run(s.db.SQL.RevisionsAfter(after, reader.MaxStep, &page)); err != nil || len(page) == 0 {
			return database.Unavailable(err)
		}
		for i := range page {
			fn(page[i].Namespace, &page[i].Revision)
		}
		after = page[len(page)-1].UID
	}
}

// CheckAuditRoom returns RateLimited if a tenant's own keys and tokens have added all that they may for now.
// Dropping the oldest lines instead would let someone with a stolen token erase the record of their own changes.
func (s *Trail) CheckAuditRoom(ctx context.Context, scope webhook.Scope) error {
	var total, first int64
	// Lines that a wrong clock has dated ahead must not count until that date.
	now := s.db.Clock.Now()
	since, until := now.Add(-tenantAuditWindow), now.Add(schema.ClockTolerance)
	err := s.db.Search(ctx, scope).Run(s.db.SQL.AuditCharges(scope.Namespace, scope.Tenant, since, until, &total, &first))
	if err != nil || total < maxTenantAuditBytes {
		return database.Unavailable(err)
	}
	return &webhook.Error{
		Kind: webhook.RateLimited, RetryAfter: schema.FromMicros(first).Sub(since),
		Message: "this tenant has made as many changes, rotations, recoveries and secret reads as it may in 24 hours; wait, or ask the provider to make this one",
	}
}

// EraseValues removes a tenant's URLs, names and settings from the audit trail, in batches, and keeps the lines. It may be repeated.
func (s *Trail) EraseValues(ctx context.Context, scope webhook.Scope) error {
	// The revisions come first, since a line that is added meanwhile takes its earlier values from them.
	if err := s.eraseRevisionValues(ctx, scope); err != nil {
		return err
	}
	for after := (time.Time{}); ; {
		var lines []webhook.AuditLine
		if err := s.db.Search(ctx, scope).Run(s.db.SQL.TenantAuditLines(scope.Namespace, scope.Tenant, after, MaxObservations, &lines)); err != nil || len(lines) == 0 {
			return database.Unavailable(err)
		}
		after = lines[len(lines)-1].At
		var updates []database.Statement
		for i := range lines {
			erased := lines[i].Erase()
			if erased {
				updates = append(updates, s.db.SQL.SaveErasedAuditLine(scope.Namespace, &lines[i]))
			}
		}
		if len(updates) == 0 {
			continue
		}
		if err := s.writer.Exec(ctx, scope, len(updates), updates...); err != nil {
			return err
		}
	}
}

func (s *Trail) eraseRevisionValues(ctx context.Context, scope webhook.Scope) error {
	for after := ""; ; {
		var page []schema.NamespacedRevision
		if err := s.db.Search(ctx, scope).Run(s.db.SQL.TenantRevisions(scope.Namespace, scope.Tenant, after, MaxObservations, &page)); err != nil || len(page) == 0 {
			return database.Unavailable(err)
		}
		uids := make([]string, len(page))
		for i := range page {
			uids[i], after = page[i].UID, page[i].UID
		}
		err := s.update(ctx, scope, uids, func(a *trailUpdate) {
			for uid, revision := range a.known {
				revision.Settings.Erase()
				a.changed[uid] = revision
			}
		})
		if err != nil {
			return err
		}
	}
}

// Trim removes a namespace's lines from before a time, in batches.
func (s *Trail) Trim(ctx context.Context, namespace string, before int64, throttle func(worked time.Duration)) error {
	scope := webhook.Scope{Namespace: namespace}
	for {
		var old []int64
		if err := s.db.Search(ctx, webhook.Scope{}).Run(s.db.SQL.OldAudit(namespace, before, writer.TaskRows, &old)); err != nil || len(old) == 0 {
			return err
		}
		began := time.Now()
		if err := s.writer.Exec(ctx, scope, auditLineRows*len(old), s.db.SQL.DeleteAudit(namespace, old[len(old)-1])); err != nil {
			return err
		}
		throttle(time.Since(began))
	}
}

// EraseAll removes a namespace's whole trail.
func (s *Trail) EraseAll(ctx context.Context, namespace string) error {
	if err := s.Trim(ctx, namespace, schema.Everything.Last, func(time.Duration) {}); err != nil {
		return database.Unavailable(err)
	}
	return s.writer.Exec(ctx, webhook.Scope{Namespace: namespace}, writer.TaskRows, s.db.SQL.DeleteNamespaceRevisions(namespace))
}
