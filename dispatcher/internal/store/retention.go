package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// One transaction removes entries up to these totals, and always at least one.
const (
	maxRemovedEntries = taskRows
	maxRemovedWidth   = 4 * taskRows
	maxRemovedBytes   = 8 << 20
)

// Retained is what a pass of retention has done.
type Retained struct {
	ExpiredDeliveries, RemovedEvents int
}

// retaining is a pass of retention.
type retaining struct {
	*search
	Retained

	horizon time.Time
	rest    func(worked time.Duration)
}

// Retain makes one pass of retention. Deliveries created before horizon and still pending fail.
// An event created before it goes once all of its deliveries ended before it too, so that an expired
// or redelivered one can still be seen. After each batch, rest is told how long that took.
func (s *Store) Retain(ctx context.Context, horizon time.Time, rest func(worked time.Duration)) (Retained, error) {
	r := &retaining{search: s.newSearch(ctx, webhook.Scope{}), horizon: horizon, rest: rest}
	namespaces, err := r.namespaces("")
	for i := 0; i < len(namespaces) && err == nil; i++ {
		if namespaces[i].Unconverted == 0 {
			err = r.retain(&namespaces[i])
		}
	}
	if err == nil {
		err = r.deleteAll(func(deleted *[]int64) database.Statement { return s.sql.DeleteOldIDs(horizon, taskRows, deleted) })
	}
	return r.Retained, unavailable(err)
}

// isInFuture is true of a time that only a wrong clock can have given.
func (s *Store) isInFuture(at time.Time) bool {
	return at.After(s.clock.Now().Add(schema.ClockTolerance))
}

// oldSpan returns the front of the log that is older than the horizon. Entries dated in the future count
// as old once a later one is, and those dated too early do not while an earlier one is young.
func (r *retaining) oldSpan(n *schema.Namespace) (schema.Span, error) {
	old := n.Span().UpTo(0)
	for _, run := range n.Runs(n.Span()) {
		var last int64
		var next []schema.Entry
		if err := r.run(r.sql.LastBefore(run, r.horizon, &last)); err != nil {
			return old, err
		}
		if last > run.After {
			old.Last = last
		}
		err := r.run(r.sql.EntriesIn(run.Above(last), schema.EntryFilter{}, schema.OldestFirst, 1, &next))
		if err != nil || len(next) == 1 && !r.isInFuture(next[0].CreatedAt) {
			return old, err
		}
	}
	return old, nil
}

func (r *retaining) retain(n *schema.Namespace) error {
	old, err := r.oldSpan(n)
	if err != nil {
		return err
	}
	scope := webhook.Scope{Namespace: n.Name}
	if old.Last > n.Expanded {
		if _, err := r.expand(r.ctx, scope); err != nil {
			return err
		}
	}
	for _, batch := range []func(webhook.Scope, schema.Span) (schema.Span, error){r.expire, r.trim} {
		for sp := old; !sp.Empty(); {
			began := time.Now()
			if sp, err = batch(scope, sp); err != nil {
				return err
			}
			r.rest(time.Since(began))
		}
	}
	return r.tidy(scope)
}

// expire fails the first pending deliveries of a span, and returns what is left of that.
func (r *retaining) expire(scope webhook.Scope, sp schema.Span) (schema.Span, error) {
	var some, waiting []schema.Pending
	if err := r.run(r.sql.PendingIn(sp, 1, &some)); err != nil || len(some) == 0 {
		return schema.Span{}, err
	}
	err := r.task(r.ctx, scope, nil, taskRows, func(t *txn, _ *namespaceRow) error {
		if err := t.tx.Run(t.ctx, t.sql.PendingIn(sp, taskRows, &waiting)); err != nil {
			return err
		}
		endpoints := make([]int64, len(waiting))
		for i := range waiting {
			endpoints[i] = waiting[i].Endpoint
		}
		t.fail(waiting, webhook.MessageExpired)
		return t.raiseEpochs(endpoints)
	})
	if err != nil || len(waiting) == 0 {
		return schema.Span{}, err
	}
	r.ExpiredDeliveries += len(waiting)
	return sp.Above(waiting[len(waiting)-1].Position), nil
}

// oneBatch returns the first extents, as many as one transaction removes.
func oneBatch(extents []schema.Extent) []schema.Extent {
	width, bytes := int64(0), 0
	for i, e := range extents {
		if width, bytes = width+e.Width, bytes+e.Size; i > 0 && (width > maxRemovedWidth || bytes > maxRemovedBytes) {
			return extents[:i]
		}
	}
	return extents
}

// trim removes what it can of the first events of a span, and returns what is left of that.
func (r *retaining) trim(scope webhook.Scope, sp schema.Span) (schema.Span, error) {
	var extents []schema.Extent
	if err := r.run(r.sql.Extents(sp, maxRemovedEntries, &extents)); err != nil || len(extents) == 0 {
		return schema.Span{}, err
	}
	extents = oneBatch(extents)
	front := schema.Span{After: extents[0].Position - 1, Last: extents[len(extents)-1].Span().Last}
	// Look before locking: a stretch of events that must stay should not cost publishers anything.
	if spent, _, err := r.spent(r.ctx, r.search, front, extents); err != nil || len(spent) == 0 {
		return sp.Above(front.Last), err
	}
	removed := 0
	err := r.task(r.ctx, scope, nil, 2*len(extents), func(t *txn, n *namespaceRow) error {
		spent, spans, err := r.spent(t.ctx, t.tx, front, extents)
		if removed = len(spent); err != nil || removed == 0 {
			return err
		}
		if spent[0] < n.Trimmed {
			n.LateTrims++
		}
		n.Trimmed = max(n.Trimmed, spent[removed-1])
		return t.tx.Send(t.ctx, t.sql.DeleteSpans(spans)...)
	})
	if err == nil {
		r.RemovedEvents += removed
	}
	return sp.Above(front.Last), err
}

// spent returns the events among extents, which are all the entries in sp, that may go, and the spans to
// delete for them and their copies.
func (r *retaining) spent(ctx context.Context, q database.Querier, sp schema.Span, extents []schema.Extent) (events []int64, spans []schema.Span, err error) {
	var needed []int64
	var copies []schema.Extent
	err = q.Run(ctx, r.sql.Needed(sp, r.horizon, r.clock.Now().Add(schema.ClockTolerance), &needed), r.sql.CopyExtents(sp, &copies))
	slices.Sort(needed)
	adjoins := false
	for _, e := range extents {
		i, _ := slices.BinarySearch(needed, e.Position)
		if e.Event != 0 || i < len(needed) && needed[i] <= e.Span().Last {
			adjoins = false
			continue
		}
		if events = append(events, e.Position); adjoins {
			spans[len(spans)-1].Last = e.Span().Last
		} else {
			spans, adjoins = append(spans, e.Span()), true
		}
	}
	for _, c := range copies {
		if _, goes := slices.BinarySearch(events, c.Event); goes {
			spans = append(spans, c.Span())
		}
	}
	return events, spans, err
}

// tidy removes what only served entries that have gone.
func (r *retaining) tidy(scope webhook.Scope) error {
	n, err := r.readNamespace(r.ctx, r, scope.Namespace)
	if err != nil {
		return err
	}
	trimmed := n.Span().UpTo(n.Trimmed)
	return cmp.Or(
		r.deleteAll(func(deleted *[]int64) database.Statement { return r.sql.DeleteAttemptLog(trimmed, taskRows, deleted) }),
		r.deleteAll(func(deleted *[]int64) database.Statement { return r.sql.DeletePostings(trimmed, taskRows, deleted) }),
		r.dropDeletedEndpoints(&n), r.dropClockSteps(&n))
}

// deleteAll repeats a statement that deletes up to taskRows rows. Nothing else writes those, so it takes no lock.
func (r *retaining) deleteAll(statement func(deleted *[]int64) database.Statement) error {
	for {
		var deleted []int64
		began := time.Now()
		err := r.db.Write(r.ctx, func(tx database.Tx) error { return tx.Send(r.ctx, statement(&deleted)) })
		if err != nil || len(deleted) < taskRows {
			return err
		}
		r.rest(time.Since(began))
	}
}

func (r *retaining) dropDeletedEndpoints(n *schema.Namespace) error {
	var some []schema.Endpoint
	if err := r.run(r.sql.SpentEndpoints(n, 1, &some)); err != nil || len(some) == 0 {
		return err
	}
	// Only postings show which endpoints the remaining entries name.
	scope := webhook.Scope{Namespace: n.Name}
	expanded, err := r.expand(r.ctx, scope)
	if err == nil {
		err = r.index(r.ctx, expanded, 1)
	}
	if err != nil {
		return err
	}
	return r.task(r.ctx, scope, nil, taskRows, func(t *txn, n *namespaceRow) error {
		var spent []schema.Endpoint
		if err := t.tx.Run(t.ctx, t.sql.SpentEndpoints(&n.Namespace, maxRemovedWidth, &spent)); err != nil || len(spent) == 0 {
			return err
		}
		numbers := make([]int64, len(spent))
		for i := range spent {
			numbers[i] = spent[i].Number
		}
		n.purgeEndpoints()
		return t.tx.Send(t.ctx, t.sql.DeleteEndpoints(numbers))
	})
}

// dropClockSteps forgets the steps that no entry precedes any more.
func (r *retaining) dropClockSteps(n *schema.Namespace) error {
	if len(n.ClockSteps) == 0 {
		return nil
	}
	var first []schema.Extent
	if err := r.run(r.sql.Extents(n.Span(), 1, &first)); err != nil || len(first) == 0 || first[0].Position <= n.ClockSteps[0] {
		return err
	}
	return r.task(r.ctx, webhook.Scope{Namespace: n.Name}, nil, 1, func(_ *txn, n *namespaceRow) error {
		n.ClockSteps = slices.DeleteFunc(slices.Clone(n.ClockSteps), func(step int64) bool { return step < first[0].Position })
		return nil
	})
}

// Reclaim gives space that retention or erasure has freed back to the file system, and returns how many
// bytes. After each batch, rest is told how long that took.
func (s *Store) Reclaim(ctx context.Context, rest func(worked time.Duration)) (total int64, err error) {
	for ctx.Err() == nil {
		began := time.Now()
		bytes, err := s.db.Reclaim(ctx)
		if total += bytes; err != nil || bytes == 0 {
			return total, unavailable(err)
		}
		rest(time.Since(began))
	}
	return total, unavailable(ctx.Err())
}
