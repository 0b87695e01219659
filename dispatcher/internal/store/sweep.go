package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Cutoffs signals that this process has committed a cut-off, which Sweep then has to act on.
func (s *Store) Cutoffs() <-chan struct{} { return s.cutoffs }

// Sweep marks failed the deliveries that wait below their endpoint's cut-off, and returns how many.
func (s *Store) Sweep(ctx context.Context) (failed int, err error) {
	var rows []schema.Endpoint
	err = s.own.Run(ctx, s.sql.EndpointsUnswept(&rows))
	expanded := map[string]int64{}
	// One batch for each in turn, so that a large backlog does not hold up the others.
	for len(rows) > 0 && err == nil {
		e := rows[0]
		scope := webhook.Scope{Namespace: e.Namespace, Tenant: e.Tenant}
		if expanded[e.Namespace] < e.Cutoff {
			n, err := s.expand(ctx, scope)
			if err != nil {
				return failed, unavailable(err)
			}
			expanded[e.Namespace] = n.Expanded
		}
		var waiting []schema.Pending
		err = s.task(ctx, scope, &e.EndpointLifecycle, taskRows, func(t *txn, n *namespaceRow) error {
			row := t.endpoint(&e.EndpointLifecycle)
			sp := n.Span().UpTo(min(row.Cutoff, n.Expanded))
			if err := t.tx.Run(t.ctx, t.sql.PendingInLine(row.Number, schema.AllLines, sp, taskRows, &waiting)); err != nil {
				return err
			}
			if t.fail(waiting, row.CutoffError); len(waiting) < taskRows {
				row.Swept = sp.Last
			}
			return nil
		})
		if err == nil {
			if failed, rows = failed+len(waiting), rows[1:]; len(waiting) == taskRows {
				rows = append(rows, e)
			}
		}
	}
	return failed, unavailable(err)
}
