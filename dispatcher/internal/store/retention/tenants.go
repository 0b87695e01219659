package retention

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// NamespacePeriod returns how long the history that has a name is kept, or 0 if it has no period of its own.
type NamespacePeriod func(namespace string) (time.Duration, error)

// RetainShorter is Retain for the namespaces and the tenants that have periods of their own. A period that
// cannot be looked up removes nothing. periodOf may be nil.
func (s *Retention) RetainShorter(ctx context.Context, periodOf NamespacePeriod, cutoff Cutoff, throttle func(worked time.Duration)) (Retained, error) {
	r := &retaining{search: s.db.Search(ctx, webhook.Scope{}), writer: s.writer, expander: s.expander, throttle: throttle}
	namespaces, err := r.search.Namespaces("")
	for i := range namespaces {
		if n := &namespaces[i]; n.Unconverted == 0 && ctx.Err() == nil {
			err = cmp.Or(err, r.retainNamespace(n, periodOf, cutoff), r.retainTenants(n, cutoff))
		}
	}
	return r.Retained, database.Unavailable(err)
}

// hasName reports whether a history still has the name that it was listed with. If it has been set aside since,
// whatever was looked up by that name belongs to another namespace.
func (r *retaining) hasName(n *schema.Namespace) (bool, error) {
	now, err := r.search.Namespace(n.Name)
	return err == nil && now.Number == n.Number, err
}

func (r *retaining) retainNamespace(n *schema.Namespace, periodOf NamespacePeriod, cutoff Cutoff) error {
	if periodOf == nil || webhook.IsSetAside(n.Name) {
		return nil
	}
	period, err := periodOf(n.Name)
	if err != nil || period <= 0 {
		return err
	}
	if same, err := r.hasName(n); !same {
		return err
	}
	r.horizon = cutoff(period)
	return r.retain(n)
}

func (r *retaining) retainTenants(n *schema.Namespace, cutoff Cutoff) error {
	var periods []schema.TenantPeriod
	if err := r.search.Run(r.search.SQL.TenantPeriods(n.Name, &periods)); err != nil || len(periods) == 0 {
		return err
	}
	if same, err := r.hasName(n); !same {
		return err
	}
	sweep := &tenantSweep{
		search: r.search, writer: r.writer, throttle: r.throttle, done: &r.Retained,
		scope: webhook.Scope{Namespace: n.Name}, limits: make(map[int64]tenantLimit, len(periods)),
	}
	byPeriod, old := map[time.Duration]tenantLimit{}, n.Span().UpTo(0)
	for _, p := range periods {
		limit, known := byPeriod[p.Period]
		if !known {
			horizon := cutoff(p.Period)
			sp, err := r.oldSpan(n, horizon)
			if err != nil {
				return err
			}
			limit = tenantLimit{horizon: schema.Micros(horizon), last: sp.Last}
			byPeriod[p.Period], old.Last = limit, max(old.Last, sp.Last)
		}
		limit.tenant = p.Tenant
		sweep.limits[schema.TenantTerm(p.Tenant)] = limit
	}
	if old.Last > n.Indexed {
		if err := r.indexAll(sweep.scope); err != nil {
			return err
		}
	}
	return sweep.run(old)
}

// tenantLimit is what a tenant's period makes old: the entries up to a position, and the deliveries that ended before a time.
type tenantLimit struct {
	tenant        string
	last, horizon int64
}

// tenantSweep removes what the periods of one namespace's tenants have made old. A tenant's postings serve as its list of
// work, so nobody else's entries are read. All tenants go through the log together, so that each page is written once.
type tenantSweep struct {
	search   *reader.Search
	writer   *writer.Writer
	throttle func(worked time.Duration)
	done     *Retained
	scope    webhook.Scope
	// limits has the tenants by their terms.
	limits map[int64]tenantLimit
	// unmarked has, for each tenant that has lost no event of the present stretch yet, its last old position there. The
	// tenant's first removal raises its mark that far, which saves a write for nearly every event of a backlog.
	unmarked map[string]int64
	// inBacklog is true if the latest batch could remove all of its events.
	inBacklog bool
}

// run goes through a span in stretches, each of which begins with the first posting that is left.
func (s *tenantSweep) run(sp schema.Span) error {
	next, terms := map[int64]int64{}, slices.Sorted(maps.Keys(s.limits))
	for !sp.Empty() {
		for some := range slices.Chunk(terms, reader.MaxStep) {
			if err := s.search.Run(s.search.SQL.FirstPostings(some, sp, next)); err != nil {
				return err
			}
		}
		maps.DeleteFunc(next, func(term, first int64) bool { return first == 0 || first > s.limits[term].last })
		if len(next) == 0 {
			break
		}
		first := slices.Min(slices.Collect(maps.Values(next)))
		stretch := sp.Above(first - 1).UpTo(first + queue.IndexTargets)
		terms = slices.DeleteFunc(slices.Sorted(maps.Keys(next)), func(term int64) bool { return next[term] > stretch.Last })
		if err := s.sweepStretch(terms, stretch); err != nil {
			return err
		}
		sp = sp.Above(stretch.Last)
	}
	return nil
}

// sweepStretch removes the old entries of the postings that begin in a stretch, and then the postings that are left without any.
func (s *tenantSweep) sweepStretch(terms []int64, stretch schema.Span) error {
	var postings []schema.StoredPosting
	for some := range slices.Chunk(terms, reader.MaxStep) {
		if err := s.search.Run(s.search.SQL.PostingsBeginningIn(some, stretch, &postings)); err != nil {
			return err
		}
	}
	var old []int64
	limits, kept := map[int64]tenantLimit{}, map[int64]bool{}
	s.unmarked = map[string]int64{}
	listed := make([][]int64, len(postings))
	for i := range postings {
		var err error
		if listed[i], err = postings[i].AppendEntries(nil); err != nil {
			return err
		}
		limit := s.limits[postings[i].Term()]
		for _, position := range listed[i] {
			if position <= limit.last {
				old, limits[position] = append(old, position), limit
				s.unmarked[limit.tenant] = max(s.unmarked[limit.tenant], position)
			} else {
				kept[position] = true
			}
		}
	}
	slices.Sort(old)
	for len(old) > 0 {
		began := time.Now()
		batch, err := s.trim(old[:min(len(old), maxRemovedEntries)], limits)
		if err == nil {
			err = s.expire(batch.waiting)
		}
		if err != nil {
			return err
		}
		for _, position := range batch.kept {
			kept[position] = true
		}
		judged, _ := slices.BinarySearch(old, batch.reached+1)
		old = old[judged:]
		s.throttle(time.Since(began))
	}
	var emptied []schema.StoredPosting
	for i := range postings {
		if !slices.ContainsFunc(listed[i], func(position int64) bool { return kept[position] }) {
			emptied = append(emptied, postings[i])
		}
	}
	for some := range slices.Chunk(emptied, maxRemovedEntries) {
		if err := s.writer.Exec(s.search.Ctx, s.scope, len(some), s.search.SQL.DeleteTenantPostings(some)); err != nil {
			return err
		}
	}
	return nil
}

// verdicts say what becomes of the entries up to the position reached.
type verdicts struct {
	removable []schema.Lifetime
	// kept has the positions of the entries that stay, and waiting those of the deliveries that may have to expire.
	kept, waiting []int64
	reached       int64
}

// judge reads the first of some entries, as many as one transaction removes. A copy goes only with its event.
func (s *tenantSweep) judge(log reader.Log, positions []int64, limits map[int64]tenantLimit) (verdicts, error) {
	var entries []schema.Lifetime
	if err := log.Run(log.SQL.Lifetimes(positions, s.search.DB.Clock.Now().Add(schema.ClockTolerance), &entries)); err != nil {
		return verdicts{}, err
	}
	v := verdicts{reached: positions[len(positions)-1]}
	if fit := len(OneBatch(schema.Map(entries, func(e *schema.Lifetime) schema.Extent { return e.Extent }))); fit < len(entries) {
		entries, v.reached = entries[:fit], entries[fit-1].Position
	}
	for _, e := range entries {
		limit := limits[e.Position]
		// A term is a hash, which two tenants might share.
		own := e.Tenant == limit.tenant
		if own && e.Event == 0 && !e.Waits && e.EndedAt < limit.horizon {
			v.removable = append(v.removable, e)
			continue
		}
		v.kept = append(v.kept, e.Position)
		for offset := int64(0); own && e.Waits && offset <= e.Width; offset++ {
			v.waiting = append(v.waiting, e.Position+offset)
		}
	}
	return v, nil
}

// trim removes what it can of the first of some entries. Events with very many copies lose some of those, and are not yet reached.
func (s *tenantSweep) trim(positions []int64, limits map[int64]tenantLimit) (verdicts, error) {
	// Look before locking: a stretch of events that must stay should not cost publishers anything.
	if !s.inBacklog {
		if v, err := s.judge(s.search.Log, positions, limits); err != nil || len(v.removable) == 0 {
			return v, err
		}
	}
	var v verdicts
	err := s.writer.Task(s.search.Ctx, s.scope, 2*len(positions), func(t *writer.Txn, _ *writer.NamespaceRow) (err error) {
		if v, err = s.judge(t.Log(), positions, limits); err != nil || len(v.removable) == 0 {
			return err
		}
		var copies []schema.Entry
		events := schema.Map(v.removable, func(e *schema.Lifetime) int64 { return e.Position })
		if err := t.Run(t.SQL.SomeCopiesOf(events, MaxRemovedCopies, &copies)); err != nil {
			return err
		}
		spans := schema.Map(copies, (*schema.Entry).Span)
		if len(copies) == MaxRemovedCopies {
			v = verdicts{}
			return t.Send(t.SQL.DeleteSpans(spans)...)
		}
		marks := map[string]int64{}
		for i := range v.removable {
			if tenant := v.removable[i].Tenant; s.unmarked[tenant] != 0 {
				marks[tenant] = s.unmarked[tenant]
			}
		}
		if err := t.SQL.NoteEarlyTrim(t.Ctx, t.Tx, &v.removable[len(v.removable)-1], marks); err != nil {
			return err
		}
		return t.Send(t.SQL.DeleteSpans(append(spans, joinedSpans(v.removable)...))...)
	})
	if err != nil {
		return verdicts{}, err
	}
	for i := range v.removable {
		delete(s.unmarked, v.removable[i].Tenant)
	}
	s.done.RemovedEvents += len(v.removable)
	s.inBacklog = len(v.removable) > 0 && len(v.kept) == 0
	return v, nil
}

// joinedSpans returns the spans of some entries, with those that touch made into one.
func joinedSpans(entries []schema.Lifetime) (spans []schema.Span) {
	for i := range entries {
		if sp := entries[i].Span(); len(spans) > 0 && spans[len(spans)-1].Last == sp.After {
			spans[len(spans)-1].Last = sp.Last
		} else {
			spans = append(spans, sp)
		}
	}
	return spans
}

// expire fails those of some deliveries that are pending.
func (s *tenantSweep) expire(deliveries []int64) error {
	for some := range slices.Chunk(deliveries, writer.TaskRows) {
		var waiting []schema.Pending
		err := s.writer.Task(s.search.Ctx, s.scope, len(some), func(t *writer.Txn, _ *writer.NamespaceRow) error {
			waiting = nil
			if err := t.Run(t.SQL.PendingAt(some, &waiting)); err != nil {
				return err
			}
			return failAsExpired(t, waiting)
		})
		if err != nil {
			return err
		}
		s.done.ExpiredDeliveries += len(waiting)
	}
	return nil
}

// passEarlyTrims moves a namespace's mark over the events that its tenants' periods removed, once its own would have. Rows
// that go with the mark would otherwise stay for ever where every tenant has a period. old is the span that is past the horizon.
func (r *retaining) passEarlyTrims(n *schema.Namespace, old schema.Span) error {
	var young []schema.Extent
	if err := r.search.Run(r.search.SQL.Extents(n.Span().Above(old.Last), 1, &young)); err != nil {
		return err
	}
	sp := n.Span()
	if len(young) > 0 {
		sp = sp.UpTo(young[0].Position - 1)
	}
	var last int64
	if err := r.search.Run(r.search.SQL.OldEarlyTrim(sp, r.horizon, &last)); err != nil || last == 0 {
		return err
	}
	return r.writer.Task(r.search.Ctx, webhook.Scope{Namespace: n.Name}, writer.TaskRows, func(t *writer.Txn, locked *writer.NamespaceRow) error {
		if !locked.Span().Holds(last) {
			return nil
		}
		locked.Trimmed = max(locked.Trimmed, last)
		return t.Send(t.SQL.DeleteEarlyTrims(sp.UpTo(last)))
	})
}
