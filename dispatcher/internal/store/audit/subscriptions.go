package audit

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// rewindsPerRead bounds the revisions that are in memory at once.
	rewindsPerRead = 25
	// maxUndone is how many of one endpoint's changes are followed back.
	maxUndone = 100
)

// Rewind takes some endpoints of a scope back through the changes that the trail has recorded after a time.
func (s *Trail) Rewind(ctx context.Context, scope webhook.Scope, to time.Time, rewinds []*webhook.Rewind) error {
	search := s.db.Search(ctx, scope)
	for some := range slices.Chunk(rewinds, rewindsPerRead) {
		var began time.Time
		var revisions []schema.NamespacedRevision
		uids := schema.Map(some, func(r **webhook.Rewind) string { return (*r).Endpoint.UID })
		// The revisions come first, so a change that is recorded meanwhile is undone twice and not missed.
		if err := search.Run(s.db.SQL.AuditBegan(&began), s.db.SQL.Revisions(uids, &revisions)); err != nil {
			return database.Unavailable(err)
		}
		covered := !to.Before(began) && s.db.Clock.Since(to) < webhook.AuditRetention
		var statements []database.Statement
		for i := range revisions {
			revision := &revisions[i]
			r := some[slices.Index(uids, revision.UID)]
			r.Begin(revision.Settings)
			if revision.Generation > 1 {
				statements = append(statements, s.undoChanges(scope.Namespace, to, r))
				if !covered {
					r.NoteGap()
				}
			}
		}
		if err := search.Run(statements...); err != nil {
			return database.Unavailable(err)
		}
	}
	return nil
}

func (s *Trail) undoChanges(namespace string, after time.Time, r *webhook.Rewind) database.Statement {
	undone := 0
	return s.db.SQL.SubscriptionChanges(namespace, r.Endpoint.ID, after, maxUndone+1, func(changes webhook.Changes) {
		r.Undo(changes)
		undone++
		if undone > maxUndone {
			r.NoteGap()
		}
	})
}
