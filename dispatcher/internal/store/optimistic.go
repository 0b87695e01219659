package store

import (
	"fmt"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
)

// optimisticAfter is how many predictable transactions earn an optimistic one. A wrong guess costs a
// round trip, and puts an error in the server's log.
const optimisticAfter = 20

var errNeedsLock = fmt.Errorf("the batch changes more than the log: %w", database.ErrOptimisticConflict)

// canWriteOptimistically is true of healthy traffic: publishes to endpoints that the writer knows, and
// first attempts that have succeeded.
func (t *txn) canWriteOptimistically() bool {
	return t.sql.Remote() && len(t.runs)+len(t.releases) == 0 && len(t.publishes)+len(t.reports) > 0 &&
		!slices.ContainsFunc(t.spaces, func(n *lockedNamespace) bool { return n.predictable < optimisticAfter }) &&
		!slices.ContainsFunc(t.reports, func(r *request) bool { return !r.Work.report.allFirstSuccesses() }) &&
		len(t.unknownEndpoints()) == 0
}

// applyOptimistically sends the lock, the writes and the commit together, so that peers wait for no
// round trip. It gives up, with nothing sent, if the batch changes an endpoint.
func (t *txn) applyOptimistically() error {
	assumed := schema.Assumptions{UnusedKeys: t.keyHashes()}
	assumed.Untried, _ = t.sortVerdicts()
	if err := t.apply(); err != nil {
		return err
	}
	if len(t.notices) > 0 || slices.ContainsFunc(t.touched, (*endpointRow).changed) {
		return errNeedsLock
	}
	t.stageUsage()
	for _, n := range t.spaces {
		if len(n.ClockSteps) != len(n.seen.ClockSteps) {
			return errNeedsLock
		}
		assumed.Before, assumed.After = append(assumed.Before, n.seen), append(assumed.After, n.Namespace)
	}
	if err := t.tx.Send(t.ctx, t.lockStatements(true)...); err != nil {
		return err
	}
	return t.sql.WriteOptimistic(t.ctx, t.tx, &t.changes, &assumed)
}

// rebase moves an optimistic transaction's rows to where the server has put them.
func (t *txn) rebase() error {
	if err := t.noteFound(); err != nil {
		return err
	}
	for _, added := range t.added {
		n := added.space
		added.entry.Position += n.found.Head - n.seen.Head
		added.entry.CreatedAt = schema.FromMicros(max(schema.Micros(added.entry.CreatedAt), n.found.LatestAt))
	}
	for _, n := range t.spaces {
		taken, latest := n.Head-n.seen.Head, max(n.LatestAt, n.found.LatestAt)
		n.Namespace = n.found
		n.Head, n.LatestAt = n.Head+taken, latest
	}
	return nil
}
