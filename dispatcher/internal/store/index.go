package store

import (
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// These bound one batch of postings. Each different tag takes a row of its own.
const indexEntries, indexTargets, indexTags = 4096, 32_768, 2048

// index writes postings for what is expanded, as long as at least atLeast positions lack them.
func (s *Store) index(ctx context.Context, n schema.Namespace, atLeast int64) error {
	for n.Expanded-n.Indexed >= max(atLeast, 1) {
		session := s.currentSession()
		var entries []schema.Entry
		sp := schema.Span{After: n.Indexed, Last: n.Expanded}.UpTo(n.Indexed + indexTargets)
		if err := s.own.Run(ctx, s.sql.EntriesIn(sp, schema.EntryFilter{}, schema.OldestFirst, indexEntries, &entries)); err != nil {
			return err
		}
		// The mark never falls inside an entry.
		if len(entries) > 0 {
			if last := entries[len(entries)-1].Last(); len(entries) == indexEntries || last > sp.Last {
				sp.Last = last
			}
		}
		for !sp.Empty() {
			batch, part := schema.WithFewTags(entries, indexTags), sp
			if entries = entries[len(batch):]; len(entries) > 0 {
				part.Last = batch[len(batch)-1].Last()
			}
			reached, err := s.indexBatch(ctx, session, n.Name, part, batch)
			if err != nil || reached == n.Indexed {
				return err
			}
			if n.Indexed, sp.After = reached, reached; reached != part.Last {
				break
			}
		}
	}
	return nil
}

// indexBatch writes the postings of a span's entries, unless those are out of date, and returns where the mark is.
func (s *Store) indexBatch(ctx context.Context, session Session, namespace string, sp schema.Span, entries []schema.Entry) (reached int64, err error) {
	postings := schema.PostingsOf(entries)
	tagged := slices.ContainsFunc(entries, func(e schema.Entry) bool { return len(e.Tags) > 0 })
	err = s.task(ctx, webhook.Scope{Namespace: namespace}, nil, len(postings), func(t *txn, locked *namespaceRow) error {
		if err := t.checkSession(session); err != nil {
			return err
		}
		// An event that has been erased meanwhile must not leave its tags behind.
		remaining := len(entries)
		if tagged {
			if err := t.tx.Run(t.ctx, t.sql.CountEntries(sp, &remaining)); err != nil {
				return err
			}
		}
		if locked.Indexed == sp.After && sp.Last <= locked.Head && remaining == len(entries) {
			t.changes.Postings, locked.Indexed = append(t.changes.Postings, postings...), sp.Last
		}
		reached = locked.Indexed
		return nil
	})
	if err != nil {
		return 0, err
	}
	return reached, nil
}

// eraseTags takes entries out of their tags' postings, since a tag may be a customer's data.
func (t *txn) eraseTags(entries []schema.Entry) error {
	var postings []schema.StoredPosting
	if err := t.tx.Run(t.ctx, t.sql.TagPostings(entries, &postings)); err != nil {
		return err
	}
	deletions, remaining, err := t.sql.Unlist(entries, postings)
	if err != nil {
		return err
	}
	t.changes.Postings = append(t.changes.Postings, remaining...)
	return t.tx.Send(t.ctx, deletions...)
}
