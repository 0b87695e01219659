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
	maxRemovedEntries = 2 * taskRows
	maxRemovedWidth   = 8 * taskRows
	maxRemovedCopies  = 2 * taskRows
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
	// A namespace that fails must not keep the others' history for ever.
	for i := range namespaces {
		if namespaces[i].Unconverted == 0 && ctx.Err() == nil {
			err = cmp.Or(err, r.retain(&namespaces[i]))
		}
	}
	if err == nil {
		err = r.deleteAll(func(deleted *[]int64) database.Statement { return s.sql.DeleteOldIDs(horizon, taskRows, deleted) })
	}
	return r.Retained, unavailable(err)
}

// Cutoff returns the time before which a record is certain to be older than an age.
type Cutoff func(age time.Duration) time.Time

// Prune removes the records that have a fixed life, whatever the retention: usage, the audit trail, expired
// tokens and the like. After each batch, rest is told how long that took.
func (s *Store) Prune(ctx context.Context, cutoff Cutoff, rest func(worked time.Duration)) error {
	r := &retaining{search: s.newSearch(ctx, webhook.Scope{}), rest: rest}
	namespaces, err := r.namespaces("")
	for i := range namespaces {
		if namespaces[i].Unconverted == 0 && ctx.Err() == nil {
			err = cmp.Or(err, r.dropOldUsage(&namespaces[i], cutoff))
		}
	}
	return unavailable(cmp.Or(err, r.retainAudit(namespaces, cutoff), r.dropLapsed(cutoff)))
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
		if err := t.raiseEpochs(endpoints); err != nil {
			return err
		}
		t.fail(waiting, webhook.MessageExpired)
		return nil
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
	// Look before locking: a stretch of events that must stay should not cost publishers anything.
	batch, err := r.spent(r.ctx, r.search, extents)
	if err != nil || len(batch.spans) == 0 {
		return sp.Above(batch.reached), err
	}
	err = r.task(r.ctx, scope, nil, 2*len(extents), func(t *txn, n *namespaceRow) (err error) {
		if batch, err = r.spent(t.ctx, t.tx, extents); err != nil {
			return err
		}
		if len(batch.events) > 0 {
			if batch.events[0] < n.Trimmed {
				n.LateTrims++
			}
			n.Trimmed = max(n.Trimmed, slices.Max(batch.events))
		}
		// Left until the pass ends, these postings would send every list through all that it has removed.
		emptied := n.Span().Above(extents[0].Position - 2*indexTargets).UpTo(batch.reached)
		return t.tx.Send(t.ctx, append(t.sql.DeleteSpans(batch.spans), t.sql.DeletePostings(emptied, maxRemovedWidth, new([]int64)))...)
	})
	if err != nil {
		return sp, err
	}
	r.RemovedEvents += len(batch.events)
	return sp.Above(batch.reached), nil
}

// removal is what one transaction of retention deletes.
type removal struct {
	// spans cover the events and their copies.
	events []int64
	spans  []schema.Span
	// reached is the position up to which nothing more can go.
	reached int64
}

// spent finds what may go of extents, which have no other entry between them. An event with very many
// copies loses some of those, and stays for the next batch.
func (r *retaining) spent(ctx context.Context, q database.Querier, extents []schema.Extent) (removal, error) {
	sp := schema.Span{After: extents[0].Position - 1, Last: extents[len(extents)-1].Span().Last}
	var copies []schema.Extent
	if err := q.Run(ctx, r.sql.CopyExtents(sp, maxRemovedCopies, &copies)); err != nil {
		return removal{}, err
	}
	var unfinished int64
	if len(copies) == maxRemovedCopies {
		unfinished = copies[maxRemovedCopies-1].Event
		extents = slices.DeleteFunc(slices.Clone(extents), func(e schema.Extent) bool { return e.Position > unfinished })
		sp.Last = extents[len(extents)-1].Span().Last
	}
	var needed []int64
	if err := q.Run(ctx, r.sql.Needed(sp, r.horizon, r.clock.Now().Add(schema.ClockTolerance), &needed)); err != nil {
		return removal{}, err
	}
	slices.Sort(needed)
	batch, adjoins, goes := removal{reached: sp.Last}, false, map[int64]bool{}
	for _, e := range extents {
		i, _ := slices.BinarySearch(needed, e.Position)
		goes[e.Position] = e.Event == 0 && (i == len(needed) || needed[i] > e.Span().Last)
		switch {
		case !goes[e.Position]:
			adjoins = false
		case e.Position == unfinished:
			batch.reached = e.Position - 1
		case adjoins:
			batch.events, batch.spans[len(batch.spans)-1].Last = append(batch.events, e.Position), e.Span().Last
		default:
			batch.events, batch.spans, adjoins = append(batch.events, e.Position), append(batch.spans, e.Span()), true
		}
	}
	for _, c := range copies {
		if goes[c.Event] {
			batch.spans = append(batch.spans, c.Span())
		}
	}
	return batch, nil
}
