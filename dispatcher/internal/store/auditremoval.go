package store

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// eraseAuditValues removes a tenant's URLs, names and settings from the audit trail, in batches, and keeps the lines. It may be repeated.
func (s *Store) eraseAuditValues(ctx context.Context, scope webhook.Scope) error {
	// The revisions come first, since a line that is added meanwhile takes its earlier values from them.
	if err := s.eraseRevisionValues(ctx, scope); err != nil {
		return err
	}
	for after := (time.Time{}); ; {
		var lines []webhook.AuditLine
		if err := s.newSearch(ctx, scope).run(s.sql.TenantAuditLines(scope.Namespace, scope.Tenant, after, MaxObservations, &lines)); err != nil || len(lines) == 0 {
			return unavailable(err)
		}
		after = lines[len(lines)-1].At
		var updates []database.Statement
		for i := range lines {
			erased := lines[i].Changes.Erase()
			if erased {
				updates = append(updates, s.sql.SaveErasedAuditLine(scope.Namespace, &lines[i]))
			}
		}
		if len(updates) == 0 {
			continue
		}
		if err := s.task(ctx, scope, nil, len(updates), func(t *txn, _ *namespaceRow) error { return t.tx.Send(t.ctx, updates...) }); err != nil {
			return err
		}
	}
}

func (s *Store) eraseRevisionValues(ctx context.Context, scope webhook.Scope) error {
	for after := ""; ; {
		var page []schema.NamespacedRevision
		if err := s.newSearch(ctx, scope).run(s.sql.TenantRevisions(scope.Namespace, scope.Tenant, after, MaxObservations, &page)); err != nil || len(page) == 0 {
			return unavailable(err)
		}
		uids := make([]string, len(page))
		for i := range page {
			uids[i], after = page[i].UID, page[i].UID
		}
		err := s.audit(ctx, scope, uids, func(a *auditing) {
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

// trimAudit removes a namespace's lines from before a time, in batches.
func (s *Store) trimAudit(ctx context.Context, namespace string, before int64, rest func(worked time.Duration)) error {
	scope := webhook.Scope{Namespace: namespace}
	for {
		var old []int64
		if err := s.newSearch(ctx, webhook.Scope{}).run(s.sql.OldAudit(namespace, before, taskRows, &old)); err != nil || len(old) == 0 {
			return err
		}
		began := time.Now()
		err := s.task(ctx, scope, nil, auditLineRows*len(old), func(t *txn, _ *namespaceRow) error {
			return t.tx.Send(t.ctx, t.sql.DeleteAudit(namespace, old[len(old)-1]))
		})
		if err != nil {
			return err
		}
		rest(time.Since(began))
	}
}

// retainAudit removes what is older than the audit trail's own period.
func (r *retaining) retainAudit(namespaces []schema.Namespace, cutoff Cutoff) error {
	for i := range namespaces {
		if err := r.trimAudit(r.ctx, namespaces[i].Name, schema.Micros(cutoff(webhook.AuditRetention)), r.rest); err != nil {
			return err
		}
	}
	return r.deleteAll(func(deleted *[]int64) database.Statement {
		return r.sql.DeleteRevisions(cutoff(deletedRevisionAge), taskRows, deleted)
	})
}

// eraseAudit removes a namespace's whole trail.
func (s *Store) eraseAudit(ctx context.Context, namespace string) error {
	if err := s.trimAudit(ctx, namespace, schema.Everything.Last, func(time.Duration) {}); err != nil {
		return unavailable(err)
	}
	return s.task(ctx, webhook.Scope{Namespace: namespace}, nil, taskRows, func(t *txn, _ *namespaceRow) error {
		return t.tx.Send(t.ctx, t.sql.DeleteNamespaceRevisions(namespace))
	})
}
