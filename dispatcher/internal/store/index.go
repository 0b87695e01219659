package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// indexEntries and indexTargets bound one batch of postings.
const indexEntries, indexTargets = 4096, 32_768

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
		postings := schema.PostingsOf(entries)
		var reached int64
		err := s.task(ctx, webhook.Scope{Namespace: n.Name}, nil, len(postings), func(t *txn, locked *namespaceRow) error {
			if err := t.checkSession(session); err != nil {
				return err
			}
			if locked.Indexed == sp.After && sp.Last <= locked.Head {
				t.changes.Postings, locked.Indexed = postings, sp.Last
			}
			reached = locked.Indexed
			return nil
		})
		if err != nil {
			return err
		}
		if reached == n.Indexed {
			return nil
		}
		n.Indexed = reached
	}
	return nil
}
