// Package retention expires and removes old history, and gives its space back. It also keeps the record of the
// clock, from which ages are judged.
package retention

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/clockjump"
)

// One transaction removes entries up to these totals, and always at least one.
const (
	maxRemovedEntries = 2 * writer.TaskRows
	maxRemovedWidth   = 8 * writer.TaskRows
	maxRemovedBytes   = 8 << 20
	// MaxRemovedCopies bounds the redeliveries and recoveries that go with their events.
	MaxRemovedCopies = 2 * writer.TaskRows
)

// Retention removes what is old.
type Retention struct {
	db       *reader.DB
	writer   *writer.Writer
	expander *queue.Expander
	trail    *audit.Trail
}

// New returns a store's retention.
func New(db *reader.DB, w *writer.Writer, expander *queue.Expander, trail *audit.Trail) *Retention {
	return &Retention{db, w, expander, trail}
}

// Throttle pauses for as long as a batch has worked, so that background work takes half of the writer's time at most.
func Throttle(worked time.Duration) { time.Sleep(min(worked, time.Second)) }

// Retained is what a pass of retention has done.
type Retained struct {
	ExpiredDeliveries, RemovedEvents int
}

// retaining is one call of Retain, RetainShorter or Prune.
type retaining struct {
	search   *reader.Search
	writer   *writer.Writer
	expander *queue.Expander
	Retained

	horizon  time.Time
	throttle func(worked time.Duration)
	deleted  []int64
}

// Retain makes one pass of retention. Deliveries created before horizon and still pending fail.
// An event created before it goes once all of its deliveries ended before it too, so that an expired
// or redelivered one can still be seen. After each batch, throttle is told how long that took.
func (s *Retention) Retain(ctx context.Context, horizon time.Time, throttle func(worked time.Duration)) (Retained, error) {
	r := &retaining{search: s.db.Search(ctx, webhook.Scope{}), writer: s.writer, expander: s.expander, horizon: horizon, throttle: throttle}
	namespaces, err := r.search.Namespaces("")
	// A namespace that fails must not keep the others' history for ever.
	for i := range namespaces {
		if namespaces[i].Unconverted == 0 && ctx.Err() == nil {
			err = cmp.Or(err, r.retain(&namespaces[i]))
		}
	}
	if err == nil {
		err = r.deleteAll(s.db.SQL.DeleteOldIDs(horizon, writer.TaskRows, &r.deleted))
	}
	return r.Retained, database.Unavailable(err)
}

// oldSpan returns the front of the log that is older than a horizon. Entries dated in the future count
// as old once a later one is, and those dated too early do not while an earlier one is young.
func (r *retaining) oldSpan(n *schema.Namespace, horizon time.Time) (schema.Span, error) {
	old := n.Span().UpTo(0)
	for _, run := range n.Runs(n.Span()) {
		var last int64
		var next []schema.Entry
		if err := r.search.Run(r.search.SQL.LastBefore(run, horizon, &last)); err != nil {
			return old, err
		}
		if last > run.After {
			old.Last = last
		}
		err := r.search.Run(r.search.SQL.EntriesIn(run.Above(last), schema.EntryFilter{}, schema.OldestFirst, 1, &next))
		if err != nil || len(next) == 1 && !r.search.DB.IsInFuture(next[0].CreatedAt) {
			return old, err
		}
	}
	return old, nil
}

func (r *retaining) retain(n *schema.Namespace) error {
	old, err := r.oldSpan(n, r.horizon)
	if err != nil {
		return err
	}
	scope := webhook.Scope{Namespace: n.Name}
	if old.Last > n.Expanded {
		if _, err := r.expander.Expand(r.search.Ctx, scope); err != nil {
			return err
		}
	}
	for _, batch := range []func(webhook.Scope, schema.Span) (schema.Span, error){r.expire, r.trim} {
		for sp := old; !sp.Empty(); {
			began := time.Now()
			if sp, err = batch(scope, sp); err != nil {
				return err
			}
			r.throttle(time.Since(began))
		}
	}
	return cmp.Or(r.passEarlyTrims(n, old), r.deleteOrphanedRows(scope))
}

// expire fails the first pending deliveries of a span, and returns what is left of that.
func (r *retaining) expire(scope webhook.Scope, sp schema.Span) (schema.Span, error) {
	var some, waiting []schema.Pending
	if err := r.search.Run(r.search.SQL.PendingIn(sp, 1, &some)); err != nil || len(some) == 0 {
		return schema.Span{}, err
	}
	err := r.writer.Task(r.search.Ctx, scope, writer.TaskRows, func(t *writer.Txn, _ *writer.NamespaceRow) error {
		if err := t.Run(t.SQL.PendingIn(sp, writer.TaskRows, &waiting)); err != nil {
			return err
		}
		return failAsExpired(t, waiting)
	})
	if err != nil || len(waiting) == 0 {
		return schema.Span{}, err
	}
	r.ExpiredDeliveries += len(waiting)
	return sp.Above(waiting[len(waiting)-1].Position), nil
}

func failAsExpired(t *writer.Txn, waiting []schema.Pending) error {
	if _, err := t.InvalidateLaneCaches(schema.Map(waiting, func(p *schema.Pending) int64 { return p.Endpoint })); err != nil {
		return err
	}
	t.Fail(waiting, webhook.MessageExpired)
	return nil
}

// OneBatch returns the first extents, as many as one transaction removes.
func OneBatch(extents []schema.Extent) []schema.Extent {
	width, bytes := int64(0), 0
	for i, e := range extents {
		width, bytes = width+e.Width, bytes+e.Size
		if i > 0 && (width > maxRemovedWidth || bytes > maxRemovedBytes) {
			return extents[:i]
		}
	}
	return extents
}

// trim removes what it can of the first events of a span, and returns what is left of that.
func (r *retaining) trim(scope webhook.Scope, sp schema.Span) (schema.Span, error) {
	var extents []schema.Extent
	if err := r.search.Run(r.search.SQL.Extents(sp, maxRemovedEntries, &extents)); err != nil || len(extents) == 0 {
		return schema.Span{}, err
	}
	extents = OneBatch(extents)
	// Look before locking: a stretch of events that must stay should not cost publishers anything.
	batch, err := r.findRemovable(r.search.Log, extents)
	if err != nil || len(batch.spans) == 0 {
		return sp.Above(batch.reached), err
	}
	err = r.writer.Task(r.search.Ctx, scope, 2*len(extents), func(t *writer.Txn, n *writer.NamespaceRow) (err error) {
		if batch, err = r.findRemovable(t.Log(), extents); err != nil {
			return err
		}
		if len(batch.events) > 0 {
			if batch.events[0] < n.Trimmed {
				n.LateTrims++
			}
			n.Trimmed = max(n.Trimmed, slices.Max(batch.events))
		}
		// The postings go now. If they stayed until the pass ends, every list would read through the removed entries.
		emptied := n.Span().Above(extents[0].Position - 2*queue.IndexTargets).UpTo(batch.reached)
		return t.Send(append(t.SQL.DeleteSpans(batch.spans), t.SQL.DeletePostings(emptied, maxRemovedWidth, new([]int64)))...)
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

// findRemovable returns what may be deleted of some adjacent entries. An event with very many copies loses
// some of the copies, and stays for the next batch.
func (r *retaining) findRemovable(log reader.Log, extents []schema.Extent) (removal, error) {
	sp := schema.Span{After: extents[0].Position - 1, Last: extents[len(extents)-1].Span().Last}
	var copies []schema.Extent
	if err := log.Run(log.SQL.CopyExtents(sp, MaxRemovedCopies, &copies)); err != nil {
		return removal{}, err
	}
	var unfinished int64
	if len(copies) == MaxRemovedCopies {
		unfinished = copies[MaxRemovedCopies-1].Event
		extents = slices.DeleteFunc(slices.Clone(extents), func(e schema.Extent) bool { return e.Position > unfinished })
		sp.Last = extents[len(extents)-1].Span().Last
	}
	var needed []int64
	if err := log.Run(log.SQL.Needed(sp, r.horizon, r.search.DB.Clock.Now().Add(schema.ClockTolerance), &needed)); err != nil {
		return removal{}, err
	}
	slices.Sort(needed)
	batch, adjoins, removable := removal{reached: sp.Last}, false, map[int64]bool{}
	for _, e := range extents {
		i, _ := slices.BinarySearch(needed, e.Position)
		removable[e.Position] = e.Event == 0 && (i == len(needed) || needed[i] > e.Span().Last)
		switch {
		case !removable[e.Position]:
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
		if removable[c.Event] {
			batch.spans = append(batch.spans, c.Span())
		}
	}
	return batch, nil
}

// deleteOrphanedRows deletes the rows that only removed entries needed.
func (r *retaining) deleteOrphanedRows(scope webhook.Scope) error {
	n, err := r.search.Namespace(scope.Namespace)
	if err != nil {
		return err
	}
	trimmed := n.Span().UpTo(n.Trimmed)
	return cmp.Or(
		r.deleteAll(r.search.SQL.DeleteAttemptLog(trimmed, writer.TaskRows, &r.deleted)),
		r.deleteAll(r.search.SQL.DeletePostings(trimmed, writer.TaskRows, &r.deleted)),
		r.deleteAll(r.search.SQL.DeleteReplacedURLs(&n, writer.TaskRows, &r.deleted)),
		r.deleteAll(r.search.SQL.DeleteBatches(trimmed, writer.TaskRows, &r.deleted)),
		r.deleteAll(r.search.SQL.DeleteRecoverySteps(n.Span(), r.horizon, writer.TaskRows, &r.deleted)),
		r.dropDeletedEndpoints(&n), r.dropClockSteps(&n))
}

// deleteAll repeats a statement that deletes up to writer.TaskRows rows and lists them in r.deleted.
// Nothing else writes those rows, so it takes no lock.
func (r *retaining) deleteAll(statement database.Statement) error {
	for {
		r.deleted = nil
		began := time.Now()
		err := r.search.DB.Database.Write(r.search.Ctx, func(tx database.Tx) error { return tx.Send(r.search.Ctx, statement) })
		if err != nil || len(r.deleted) < writer.TaskRows {
			return err
		}
		r.throttle(time.Since(began))
	}
}

// indexAll gives postings to all that a namespace has now.
func (r *retaining) indexAll(scope webhook.Scope) error {
	expanded, err := r.expander.Expand(r.search.Ctx, scope)
	if err != nil {
		return err
	}
	return r.expander.Index(r.search.Ctx, expanded, 1)
}

func (r *retaining) dropDeletedEndpoints(n *schema.Namespace) error {
	var some []schema.Endpoint
	if err := r.search.Run(r.search.SQL.RemovableEndpoints(n, 1, &some)); err != nil || len(some) == 0 {
		return err
	}
	// Only postings show which endpoints the remaining entries name.
	scope := webhook.Scope{Namespace: n.Name}
	if err := r.indexAll(scope); err != nil {
		return err
	}
	return r.writer.Task(r.search.Ctx, scope, writer.TaskRows, func(t *writer.Txn, n *writer.NamespaceRow) error {
		var unused []schema.Endpoint
		if err := t.Run(t.SQL.RemovableEndpoints(&n.Namespace, maxRemovedWidth, &unused)); err != nil || len(unused) == 0 {
			return err
		}
		numbers := schema.Map(unused, func(e *schema.Endpoint) int64 { return e.Number })
		n.PurgeEndpoints()
		return t.Send(t.SQL.DeleteEndpoints(numbers), t.SQL.DeleteURLs(numbers))
	})
}

// dropClockSteps forgets the steps that no entry precedes any more.
func (r *retaining) dropClockSteps(n *schema.Namespace) error {
	if len(n.ClockSteps) == 0 {
		return nil
	}
	var first []schema.Extent
	if err := r.search.Run(r.search.SQL.Extents(n.Span(), 1, &first)); err != nil || len(first) == 0 || first[0].Position <= n.ClockSteps[0] {
		return err
	}
	return r.writer.Task(r.search.Ctx, webhook.Scope{Namespace: n.Name}, 1, func(_ *writer.Txn, n *writer.NamespaceRow) error {
		n.ClockSteps = slices.DeleteFunc(slices.Clone(n.ClockSteps), func(step int64) bool { return step < first[0].Position })
		return nil
	})
}

// Reclaim gives space that retention or erasure has freed back to the file system, and returns how many
// bytes. After each batch, throttle is told how long that took.
func (s *Retention) Reclaim(ctx context.Context, throttle func(worked time.Duration)) (total int64, err error) {
	for ctx.Err() == nil {
		began := time.Now()
		bytes, err := s.db.Database.Reclaim(ctx)
		total += bytes
		if err != nil || bytes == 0 {
			return total, database.Unavailable(err)
		}
		throttle(time.Since(began))
	}
	return total, database.Unavailable(ctx.Err())
}

const (
	usageLife = 400 * 24 * time.Hour
	// keyUseLife is how long the last use of a key is remembered.
	keyUseLife = 400 * 24 * time.Hour
	// deletedRevisionLife is longer than any replica's watch can trail another's.
	deletedRevisionLife = 24 * time.Hour
	// erasureCountsLife is how long a finished erasure keeps its counts for a caller who has yet to see them.
	erasureCountsLife = 24 * time.Hour
)

// Cutoff returns the time before which a record is certain to be older than an age.
type Cutoff func(age time.Duration) time.Time

// Prune removes the records that have a fixed life, whatever the retention: usage, the audit trail, expired
// tokens and the like. After each batch, throttle is told how long that took.
func (s *Retention) Prune(ctx context.Context, cutoff Cutoff, throttle func(worked time.Duration)) error {
	r, sql := &retaining{search: s.db.Search(ctx, webhook.Scope{}), throttle: throttle}, s.db.SQL
	namespaces, err := r.search.Namespaces("")
	for i := 0; i < len(namespaces) && ctx.Err() == nil; i++ {
		n := &namespaces[i]
		if n.Unconverted == 0 {
			err = cmp.Or(err, r.dropUsage(n, schema.HourOf(cutoff(usageLife)).Day()))
		}
		err = cmp.Or(err, s.trail.Trim(ctx, n.Name, schema.Micros(cutoff(webhook.AuditRetention)), throttle))
	}
	return database.Unavailable(cmp.Or(err,
		r.deleteAll(sql.DeleteRevisions(cutoff(deletedRevisionLife), writer.TaskRows, &r.deleted)),
		r.deleteAll(sql.DeleteExpiredTokens(cutoff(webhook.ExpiredTokenLife), writer.TaskRows, &r.deleted)),
		r.deleteAll(sql.DeleteExpiredSignIns(cutoff(webhook.SignInLife), writer.TaskRows, &r.deleted)),
		r.deleteAll(sql.DeleteOldActs(cutoff(audit.RecentActLife), writer.TaskRows, &r.deleted)),
		r.deleteAll(sql.DeleteKeyUses(cutoff(keyUseLife), &r.deleted)),
		r.deleteAll(sql.DeleteOldErasures(cutoff(erasureCountsLife), &r.deleted))))
}

// dropUsage removes a namespace's counts of the days before one.
func (r *retaining) dropUsage(n *schema.Namespace, before schema.Hour) error {
	var old []schema.ActiveDay
	if err := r.search.Run(r.search.SQL.ActiveDays(n.Number, 0, before, &old)); err != nil || len(old) == 0 {
		return err
	}
	return r.deleteAll(r.search.SQL.DeleteUsage(n.Number, before, writer.TaskRows, &r.deleted))
}

// ClockRecord returns what a dispatcher last saved of its clock. If none has, it uses the time of the
// store's latest write, provided that is in the past. The store need not have been started.
func (s *Retention) ClockRecord(ctx context.Context) (record clockjump.Record, err error) {
	if err := s.db.Run(ctx, s.db.SQL.ClockRecord(&record)); err != nil || !record.At.IsZero() {
		return record, database.Unavailable(err)
	}
	var latest int64
	err = s.db.Run(ctx, s.db.SQL.LatestWrite(&latest))
	record.At = s.db.Clock.Now().Round(0)
	if latest > 0 && latest < schema.Micros(record.At) {
		record.At = schema.FromMicros(latest)
	}
	return record, database.Unavailable(err)
}

// SaveClockRecord keeps a record for the other replicas, and for the next start.
func (s *Retention) SaveClockRecord(ctx context.Context, record clockjump.Record) error {
	save, err := s.db.SQL.SaveClockRecord(record)
	if err != nil {
		return err
	}
	return database.Unavailable(s.db.Database.Write(ctx, func(tx database.Tx) error { return tx.Send(ctx, save) }))
}
