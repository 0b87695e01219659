package writer

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// batch takes some requests through one transaction. It reads what they need in one round trip, works in memory,
// and writes in another. An optimistic batch assumes what it would have read, and needs only the second.
type batch struct {
	txn *Txn
	// requests has them all. The reports among them are the recorder's.
	requests, publishes, releases, runs []*request
	recorder                            recorder
	keys                                usedKeys
	// lockedRows has the namespaces' rows as the lock has found them.
	lockedRows []schema.Namespace
	// operationalEvents is the Announce hook, or nil.
	operationalEvents func(webhook.Notice) []webhook.Publication
	// tenantToMail is the hook of that name, or nil.
	tenantToMail func(endpointID string) string
}

// errRowReplaced ends a transaction, before it has written, that finds another history under a namespace's name.
var errRowReplaced = errors.New("a namespace's history has been set aside, adopted or restored while in use")

func (b *batch) write(apply func() error) error {
	err := b.txn.db.Database.Write(b.txn.Ctx, func(tx database.Tx) error {
		b.txn.Tx, b.txn.Now = tx, b.txn.db.Clock.Now()
		if b.txn.Holder.session != nil {
			if err := b.txn.Holder.cluster.Confirm(b.txn.Ctx, tx, b.txn.Holder.session); err != nil {
				return err
			}
		}
		return apply()
	})
	if err != nil {
		b.rollBackCache(err)
	}
	return err
}

// applyLocked runs a batch on what it reads under the lock.
func (b *batch) applyLocked() error {
	if err := b.readUnderLock(b.txn.Tx, true); err != nil {
		return err
	}
	if err := b.apply(); err != nil {
		return err
	}
	if err := b.publishOperationalEvents(); err != nil {
		return err
	}
	if err := b.writeNews(); err != nil {
		return err
	}
	b.txn.stageEndpoints()
	b.txn.stageUsage()
	for _, n := range b.txn.spaces {
		// A background pass may have worked a mark out for the history that had the name before.
		if max(n.Expanded, n.Trimmed) > n.Head {
			return fmt.Errorf("a mark lies outside the history of the namespace %s", n.Name)
		}
		n.predictable++
		if n.found.Revision != n.seen.Revision || len(b.keys.stored) > 0 {
			n.predictable = 0
		}
		if err := b.txn.Send(b.txn.SQL.SaveNamespace(&n.Namespace)); err != nil {
			return err
		}
	}
	if err := b.txn.sealChanges(); err != nil {
		return err
	}
	return b.txn.SQL.Write(b.txn.Ctx, b.txn.Tx, &b.txn.Changes)
}

// apply works in memory. A refusal fails only its own request; any other error fails them all.
func (b *batch) apply() error {
	b.recorder.record()
	// These precede the batch's deliveries, so a release that finds no work has not missed any.
	if err := b.release(); err != nil {
		return err
	}
	for _, r := range b.runs {
		if r.Err = r.Work.run(b.txn); r.Err != nil && webhook.KindOf(r.Err) == webhook.Internal {
			return r.Err
		}
	}
	b.publish()
	return nil
}

// maxRevised is how many changed endpoints are worth reading; beyond it the writer drops those that it knows.
const maxRevised = 1000

// lockStatements read the namespaces' rows, and what peers have done since the writer saw them.
func (b *batch) lockStatements(lock bool) []database.Statement {
	names := make([]string, len(b.txn.spaces))
	for i, n := range b.txn.spaces {
		names[i] = n.Name
	}
	statements := []database.Statement{b.txn.SQL.Namespaces(names, lock, &b.lockedRows)}
	for _, n := range b.txn.spaces {
		if b.txn.SQL.Remote() && len(n.held) > 0 {
			statements = append(statements, b.txn.SQL.EntriesSince(&n.seen, maxOfferedPayload, maxCaughtUp, &n.published))
		}
	}
	return statements
}

func (b *batch) noteFound() error {
	for _, row := range b.lockedRows {
		b.txn.space(row.Name).found = row
	}
	var err error
	for _, n := range b.txn.spaces {
		if n.found.Number != n.seen.Number {
			delete(b.txn.cache.namespaces, n.Name)
			err = errRowReplaced
		}
	}
	return err
}

// readUnderLock brings the writer's rows up to date, and reads what the batch needs.
func (b *batch) readUnderLock(q database.Querier, lock bool) error {
	statements := b.lockStatements(lock)
	for _, n := range b.txn.spaces {
		if len(n.endpoints) > 0 {
			statements = append(statements, b.txn.SQL.EndpointsRevised(&n.seen, maxRevised, &n.revised))
		}
	}
	var fetched []schema.Endpoint
	statements = append(statements, b.txn.SQL.EndpointsByID(slices.Collect(maps.Keys(b.unknownEndpoints())), &fetched),
		b.txn.SQL.EntriesByKey(b.keyHashes(), &b.keys.stored))
	if err := q.Run(b.txn.Ctx, append(statements, b.recorder.readDeliveries()...)...); err != nil {
		return err
	}
	if err := b.noteFound(); err != nil {
		return err
	}
	dropped := false
	for _, n := range b.txn.spaces {
		n.Namespace = n.found
		if len(n.revised) == maxRevised || n.Purged > n.seen.Revision || n.Head < n.seen.Head {
			n.dropCachedRows()
			dropped = true
		}
		b.txn.cache.add(n.revised)
	}
	b.txn.cache.add(fetched)
	if dropped {
		if err := b.txn.fetchEndpoints(q, b.unknownEndpoints()); err != nil {
			return err
		}
	}
	return b.recorder.readUnverifiedDeliveries(q)
}

// rollBackCache undoes in memory what a failed transaction has done. The transaction may have committed all the same,
// leaving work or a lease that no lane knows of, so its endpoints are marked as in doubt.
func (b *batch) rollBackCache(cause error) {
	undone := errors.Is(cause, database.ErrOptimisticConflict)
	for _, n := range b.txn.spaces {
		n.Namespace = n.seen
		if !errors.Is(cause, errNeedsLock) {
			n.predictable = 0
		}
		if !undone {
			n.dropCachedRows()
		}
	}
	for _, row := range b.txn.touched {
		if b.txn.Holder.cluster != nil && !undone {
			b.txn.inDoubt.add(row.EndpointLifecycle)
		}
		row.Endpoint, row.inTxn = row.inTxn.before, nil
	}
}

// unknownEndpoints has the ids of the rows that the batch needs and the writer does not have.
func (b *batch) unknownEndpoints() map[string]bool {
	unknown := map[string]bool{}
	for _, r := range b.requests {
		n := b.txn.cache.namespaces[r.Owner.Namespace]
		if v := r.Work.endpoint; v != nil && n.endpoints[v.ID] == nil {
			unknown[v.ID] = true
		}
		if p := r.Work.publish; p != nil {
			for i := range p.events {
				n.noteUnknown(p.events[i].Targets, unknown)
			}
		}
	}
	return unknown
}

// catchUp serves a batch that writes nothing, and so needs no lock. The namespaces' rows are read first,
// so what is read after them is no older.
func (b *batch) catchUp() error {
	err := b.readUnderLock(b.txn.db.Database.Reader(database.ForWriter), false)
	if err != nil {
		b.rollBackCache(err)
	}
	return err
}

// optimisticAfter is how many predictable transactions in a row precede an optimistic one. A conflict costs a
// round trip, and puts an error in the server's log.
const optimisticAfter = 20

var errNeedsLock = fmt.Errorf("the batch has to read under the lock: %w", database.ErrOptimisticConflict)

// canWriteOptimistically is true of everyday traffic: publishes, attempts and changes of lease, for endpoints that the writer knows.
func (b *batch) canWriteOptimistically() bool {
	return b.txn.SQL.Remote() && b.writes() &&
		!slices.ContainsFunc(b.txn.spaces, func(n *lockedNamespace) bool { return n.predictable < optimisticAfter }) &&
		!slices.ContainsFunc(b.runs, func(r *request) bool { return !r.Work.acquires }) &&
		!slices.ContainsFunc(b.recorder.reports, func(r *request) bool { return r.Work.report.needsEntries() }) &&
		len(b.unknownEndpoints()) == 0
}

// writes is false if the batch has only catch-ups.
func (b *batch) writes() bool {
	return len(b.publishes)+len(b.recorder.reports)+len(b.releases)+len(b.runs) > 0
}

// needsHead reports whether what the batch has done depends on the namespaces' true heads, as a cut-off and the end
// of a URL do. News counts too, since its operational events may go to endpoints that have to be read.
func (b *batch) needsHead() bool {
	t := b.txn
	return len(t.notices)+len(t.news) > 0 ||
		slices.ContainsFunc(t.Changes.URLs, func(u schema.URL) bool { return u.Number > 1 }) ||
		slices.ContainsFunc(t.touched, func(row *EndpointRow) bool {
			return row.Cutoff != row.inTxn.before.Cutoff || row.EndpointLifecycle != row.inTxn.before.EndpointLifecycle
		})
}

// applyOptimistically sends the lock, the writes and the commit together, so that peers wait for no round trip.
// It gives up, with nothing sent, if the batch turns out to need a read. It may write whole rows of endpoints
// from the cache, because the server aborts the transaction if any of the namespace's has changed.
func (b *batch) applyOptimistically() error {
	b.txn.optimistic = true
	assumed := schema.Assumptions{UnusedKeys: b.keyHashes()}
	assumed.Waiting, assumed.Attempts = b.recorder.assumeWaiting()
	if err := b.apply(); err != nil {
		return err
	}
	if b.needsHead() {
		return errNeedsLock
	}
	b.txn.stageEndpoints()
	b.txn.stageUsage()
	for _, n := range b.txn.spaces {
		if len(n.ClockSteps) != len(n.seen.ClockSteps) {
			return errNeedsLock
		}
		assumed.Before, assumed.After = append(assumed.Before, n.seen), append(assumed.After, n.Namespace)
	}
	if err := b.txn.sealChanges(); err != nil {
		return err
	}
	if err := b.txn.Send(b.lockStatements(true)...); err != nil {
		return err
	}
	return b.txn.SQL.WriteOptimistic(b.txn.Ctx, b.txn.Tx, &b.txn.Changes, &assumed)
}

// rebase moves an optimistic transaction's rows to where the server has put them.
func (b *batch) rebase() error {
	if err := b.noteFound(); err != nil {
		return err
	}
	for _, added := range b.txn.added {
		n := added.space
		added.entry.Position += n.found.Head - n.seen.Head
		added.entry.CreatedAt = schema.FromMicros(max(schema.Micros(added.entry.CreatedAt), n.found.LatestAt))
	}
	for _, n := range b.txn.spaces {
		taken, latest, revision := n.Head-n.seen.Head, max(n.LatestAt, n.found.LatestAt), n.Revision
		n.Namespace = n.found
		n.Head, n.LatestAt, n.Revision = n.Head+taken, latest, revision
	}
	return nil
}
