package queue

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Missed is the events whose deliveries to an endpoint have all failed, but for those cancelled or dismissed.
type Missed struct {
	Count int
	// HasMore is true if the count has stopped at its limit, or for lack of time.
	HasMore bool
	// Oldest and Newest are when such events were published. They are zero if none was found.
	Oldest, Newest time.Time
}

// Missed counts up to limit of the events that an endpoint has missed. It reads the index of unsettled failures and
// the log's short tail, so the length of the history does not matter. It writes nothing.
func (s *Copier) Missed(ctx context.Context, ep *webhook.Endpoint, limit int) (Missed, error) {
	search := s.db.Search(ctx, webhook.Scope{Namespace: ep.Namespace, Tenant: ep.Tenant})
	e, n, err := search.Endpoint(ep.ID)
	if err != nil || e.Number == 0 {
		return Missed{}, database.Unavailable(err)
	}
	if err := reader.CheckConverted(&n, n.Span()); err != nil {
		return Missed{}, err
	}
	missed, err := missedSearch{search, e.Number}.count(&n, ep.Tenant, limit)
	return missed, database.Unavailable(err)
}

// missedSearch looks for the missed events of the endpoint with a number.
type missedSearch struct {
	search   *reader.Search
	endpoint int64
}

func (m missedSearch) count(n *schema.Namespace, tenant string, limit int) (Missed, error) {
	// The tail goes first, so that a failure which gets its result meanwhile is found twice and not never.
	unexpanded, err := m.unexpanded(n, tenant)
	if err != nil {
		return Missed{}, err
	}
	events, unread, err := m.indexed(n.Span(), schema.OldestFirst, limit+1)
	if err != nil {
		return Missed{}, err
	}
	var latest []int64
	if !unread.Empty() {
		if latest, _, err = m.indexed(unread, schema.NewestFirst, 1); err != nil {
			return Missed{}, err
		}
	}
	events = slices.Compact(slices.Sorted(slices.Values(slices.Concat(events, unexpanded, latest))))
	missed := Missed{Count: min(len(events), limit), HasMore: len(events) > limit || !unread.Empty()}
	// Creation times rise within a run, so the earliest and the latest are each at the end of one.
	var ends []int64
	for _, run := range n.Runs(n.Span()) {
		if within := slices.DeleteFunc(slices.Clone(events), func(event int64) bool { return !run.Holds(event) }); len(within) > 0 {
			ends = append(ends, within[0], within[len(within)-1])
		}
	}
	var entries []schema.Entry
	err = m.search.Run(m.search.SQL.EntriesAt(ends, schema.EntryFilter{}, schema.OldestFirst, &entries))
	if times := schema.Map(entries, func(e *schema.Entry) time.Time { return e.CreatedAt }); len(times) > 0 {
		missed.Oldest, missed.Newest = slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
	}
	return missed, err
}

// unexpanded returns the missed events whose deliveries failed as they were made, and have no result yet.
func (m missedSearch) unexpanded(n *schema.Namespace, tenant string) (events []int64, err error) {
	refused := func(t schema.Target) bool { return !reader.Waits(t) }
	to := reader.Recipient{Tenant: tenant, Endpoint: m.endpoint}
	err = m.search.EachUnexpanded(n.Span().Above(n.Expanded), to, refused, func(refs []reader.DeliveryRef) (bool, error) {
		missed, err := m.verified(schema.Map(refs, func(r *reader.DeliveryRef) int64 { return r.Entry.Position }))
		events = append(events, missed...)
		return true, err
	})
	return events, err
}

// indexed reads a span until it has found enough missed events or time is up, and returns what is left of the span.
func (m missedSearch) indexed(sp schema.Span, order schema.Order, enough int) (events []int64, unread schema.Span, err error) {
	for !sp.Empty() {
		var failures []schema.Failure
		if err := m.search.Run(m.search.SQL.Failures(m.endpoint, sp, order, reader.MaxStep, &failures)); err != nil {
			return nil, sp, err
		}
		var copied []int64
		for _, f := range slices.CompactFunc(slices.Clone(failures), func(a, b schema.Failure) bool { return a.Event == b.Event }) {
			if f.Copied {
				copied = append(copied, f.Event)
			} else {
				events = append(events, f.Event)
			}
		}
		if copied, err = m.verified(copied); err != nil {
			return nil, sp, err
		}
		events, sp = append(events, copied...), pastFailures(sp, order, failures)
		if len(events) >= enough || time.Now().After(m.search.Deadline) {
			break
		}
	}
	return events, sp, nil
}

// pastFailures is what is left of a span after a read of up to reader.MaxStep failures.
func pastFailures(sp schema.Span, order schema.Order, failures []schema.Failure) schema.Span {
	if len(failures) < reader.MaxStep {
		return schema.Span{}
	}
	return order.Past(sp, schema.At(failures[len(failures)-1].Event))
}

// verified keeps those of the events that all of their deliveries show to be missed.
func (m missedSearch) verified(events []int64) (missed []int64, err error) {
	found, err := m.search.Events(events, func(_ int64, t schema.Target) bool { return t.Endpoint == m.endpoint })
	for _, e := range found {
		if reader.IsMissed(e.Deliveries) {
			missed = append(missed, e.Event.Position)
		}
	}
	return missed, err
}

// Dismiss settles an endpoint's failures so far, in batches, so that Missed and a plain recovery leave their events out.
// It reports whether there were any, even with an error.
func (s *Copier) Dismiss(ctx context.Context, ep *webhook.Endpoint) (dismissed bool, err error) {
	scope := webhook.Scope{Namespace: ep.Namespace, Tenant: ep.Tenant}
	search := s.db.Search(ctx, scope)
	e, _, err := search.Endpoint(ep.ID)
	if err != nil || e.Number == 0 {
		return false, database.Unavailable(err)
	}
	n, err := s.recordFailures(ctx, scope, &e)
	if err == nil {
		err = reader.CheckConverted(&n, n.Span())
	}
	for sp := n.Span(); err == nil; {
		var failures []schema.Failure
		if err = search.Run(s.db.SQL.Failures(e.Number, sp, schema.OldestFirst, writer.TaskRows, &failures)); err != nil || len(failures) == 0 {
			break
		}
		positions := schema.Map(failures, func(f *schema.Failure) int64 { return f.Position })
		if err = s.writer.Exec(ctx, scope, len(positions), s.db.SQL.SettleFailures(positions)); err == nil {
			// The last event may have further failures.
			dismissed, sp = true, sp.Above(failures[len(failures)-1].Event-1)
		}
	}
	return dismissed, database.Unavailable(err)
}

// recordFailures gives a result to each of an endpoint's deliveries that has failed without one: those that it refused
// from the start, and those that a disable has cut off. It returns the namespace.
func (s *Copier) recordFailures(ctx context.Context, scope webhook.Scope, e *schema.Endpoint) (schema.Namespace, error) {
	if e.Swept < e.Cutoff {
		if _, err := sweep(ctx, s.writer, s.expander, []schema.Endpoint{*e}); err != nil {
			return schema.Namespace{}, err
		}
	}
	return s.expander.Expand(ctx, scope)
}
