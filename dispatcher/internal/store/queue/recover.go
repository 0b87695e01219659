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

// Recovery asks for one new delivery for each event in a period that an endpoint has not received.
type Recovery struct {
	Endpoint *webhook.Endpoint
	Period
	// IncludeMissed adds the events that match the endpoint now and never had a delivery to it.
	IncludeMissed bool
	// DryRun counts without creating.
	DryRun bool
	Limit  int
	// InTurn, if set, calls judge when the filter may read a payload of that size. Its error ends the recovery.
	InTurn func(size int, judge func()) error
}

// recoveryStep is how many events one transaction copies. Each takes three rows.
const recoveryStep = taskRows / 2

// recovering is a Recovery under way.
type recovering struct {
	*search
	Recovery

	scope     webhook.Scope
	namespace schema.Namespace
	// number is the endpoint's.
	number  int64
	created int
	began   time.Time
}

// Recover makes up to Limit deliveries, oldest event first, and reports whether more remain. Each
// batch is checked again under the namespace's lock, so racing calls double nothing. The error is a
// Conflict if the endpoint is inactive, except in a dry run.
//
// A search for missed events also stops when its time is up, and the same call then goes on from there.
func (s *Store) Recover(ctx context.Context, recovery Recovery) (created int, hasMore bool, err error) {
	ep := recovery.Endpoint
	r := &recovering{Recovery: recovery, scope: webhook.Scope{Namespace: ep.Namespace, Tenant: ep.Tenant}}
	r.search = s.newSearch(ctx, r.scope)
	err = s.edit(ctx, &ep.EndpointLifecycle, func(t *txn, row *endpointRow) error {
		if r.number = row.Number; r.DryRun {
			return nil
		}
		return t.admit(row, &ep.EndpointLifecycle)
	})
	if err != nil {
		return 0, false, err
	}
	if r.namespace, err = s.expand(ctx, r.scope); err != nil {
		return 0, false, unavailable(err)
	}
	spans, err := r.spansIn(&r.namespace, schema.Everything, r.Period)
	if err == nil && len(spans) > 0 {
		err = converted(&r.namespace, spans[0])
	}
	if err == nil {
		hasMore, err = r.walkSpans(spans)
	}
	return r.created, hasMore, unavailable(err)
}

// walkSpans recovers from the spans, and reports whether the limit or the time has left events out.
func (r *recovering) walkSpans(spans []schema.Span) (hasMore bool, err error) {
	r.began = r.clock.Now()
	key := bookmarkKeyOf(&r.Recovery)
	var mark bookmark
	if r.IncludeMissed {
		mark = r.bookmarks.take(key, r.began)
	}
	r.created = mark.counted
	moved := false
	for _, sp := range spans {
		for sp = sp.Above(mark.after); !sp.Empty(); moved = true {
			if moved && r.IncludeMissed && r.outOfTime() {
				mark = bookmark{after: sp.After, savedAt: r.clock.Now()}
				if r.DryRun {
					mark.counted = r.created
				}
				r.bookmarks.save(key, mark)
				return true, nil
			}
			var events []int64
			if events, sp, err = r.candidates(sp); err != nil {
				return false, err
			}
			if hasMore, err = r.take(events); hasMore || err != nil {
				return hasMore, err
			}
		}
	}
	return false, nil
}

func (r *recovering) outOfTime() bool { return r.clock.Now().Sub(r.began) >= searchTimeout }

// take recovers those of the events that need it, and reports whether the limit has left one out.
func (r *recovering) take(events []int64) (hasMore bool, err error) {
	if r.DryRun || r.created+len(events) > r.Limit {
		unreceived, err := r.unreceived(r.ctx, r.search, events)
		if err != nil {
			return false, err
		}
		events = nil
		for _, e := range unreceived {
			if hasMore = r.created+len(events) == r.Limit; hasMore {
				break
			}
			events = append(events, e.event.Position)
		}
	}
	if r.DryRun || len(events) == 0 {
		r.created += len(events)
		return hasMore, nil
	}
	return hasMore, r.copyEvents(events)
}

// unreceived keeps the events that the endpoint may have, and that have no pending or succeeded delivery there.
func (r *recovering) unreceived(ctx context.Context, q database.Querier, events []int64) ([]eventDeliveries, error) {
	found, err := r.readEvents(ctx, q, events, func(_ int64, t schema.Target) bool { return t.Endpoint == r.number })
	return slices.DeleteFunc(found, func(e eventDeliveries) bool {
		return hidden(r.scope, e.event) || slices.ContainsFunc(e.deliveries, func(d deliveryRef) bool { return d.status() != webhook.Failed })
	}), err
}

// candidates looks at the front of a span. It returns events that may need recovering, and what is left of the span.
func (r *recovering) candidates(sp schema.Span) (events []int64, rest schema.Span, err error) {
	if r.IncludeMissed {
		return r.failedOrMissed(sp)
	}
	if err = r.run(r.sql.FailedEvents(r.number, sp, recoveryStep, &events)); len(events) == recoveryStep {
		rest = sp.Above(events[recoveryStep-1])
	}
	return events, rest, err
}

func (r *recovering) failedOrMissed(sp schema.Span) (events []int64, rest schema.Span, err error) {
	f := schema.EntryFilter{Tenant: r.Endpoint.Tenant, EventsOnly: true}
	entries, rest, err := r.nextEntries(&r.namespace, sp, termOf(f), f, schema.OldestFirst, recoveryStep)
	if err != nil {
		return nil, rest, err
	}
	var positions []int64
	for i := range entries {
		if sp.Holds(entries[i].Position) && entries[i].Tenant == f.Tenant {
			positions = append(positions, entries[i].Position)
		}
	}
	unreceived, err := r.unreceived(r.ctx, r.search, positions)
	var missed []*schema.Entry
	for _, e := range unreceived {
		if len(e.deliveries) > 0 {
			events = append(events, e.event.Position)
		} else if r.Endpoint.Subscribes(e.event.Field) {
			missed = append(missed, e.event)
		}
	}
	slices.SortFunc(missed, func(a, b *schema.Entry) int { return cmp.Compare(a.Position, b.Position) })
	for len(missed) > 0 && err == nil {
		var wanted []int64
		wanted, missed, err = r.filterSome(missed)
		events = append(events, wanted...)
		if len(missed) > 0 && r.outOfTime() {
			// All that follows the last event to be judged is left for the next call.
			rest = sp.Above(missed[0].Position - 1)
			events = slices.DeleteFunc(events, rest.Holds)
			break
		}
	}
	slices.Sort(events)
	return events, rest, err
}

// filterSome applies the endpoint's filter to as many of the events as fit in memory and in the time that is left,
// and to one at least. It returns the others.
func (r *recovering) filterSome(events []*schema.Entry) (wanted []int64, rest []*schema.Entry, err error) {
	const maxBytes = 1 << 20
	var positions []int64
	for bytes := 0; len(positions) < len(events) && bytes < maxBytes; {
		bytes += events[len(positions)].Size
		positions = append(positions, events[len(positions)].Position)
	}
	if r.Endpoint.Filter == nil {
		return positions, events[len(positions):], nil
	}
	payloads := map[int64][]byte{}
	if err := r.run(r.sql.Payloads(positions, payloads)); err != nil {
		return nil, nil, err
	}
	for i, e := range events[:len(positions)] {
		if i > 0 && r.outOfTime() {
			return wanted, events[i:], nil
		}
		passed, err := r.passes(e, payloads[e.Position])
		if err != nil {
			return nil, nil, err
		}
		if passed {
			wanted = append(wanted, e.Position)
		}
	}
	return wanted, events[len(positions):], nil
}

func (r *recovering) passes(e *schema.Entry, payload []byte) (passed bool, err error) {
	judge := func() {
		match, failure := r.Endpoint.Filter.Match(e.Field, e.Tenant, payload)
		passed = match && failure == nil
	}
	if r.InTurn == nil {
		judge()
	} else {
		err = r.InTurn(len(payload), judge)
	}
	return passed, err
}

// copyEvents makes a delivery for each of the events that still has none pending or succeeded.
func (r *recovering) copyEvents(events []int64) error {
	ep, made := r.Endpoint, 0
	err := r.task(r.ctx, r.scope, &ep.EndpointLifecycle, 2*len(events), func(t *txn, n *namespaceRow) error {
		row := t.endpoint(&ep.EndpointLifecycle)
		if err := t.admit(row, &ep.EndpointLifecycle); err != nil {
			return err
		}
		unreceived, err := r.unreceived(t.ctx, t.tx, events)
		if err != nil {
			return err
		}
		var failures []int64
		for _, e := range unreceived {
			// A blocked endpoint's filter may not have compiled, so it has yet to judge a missed event.
			original, filterPending := (*deliveryRef)(nil), ep.Blocked != ""
			if len(e.deliveries) > 0 {
				original = &e.deliveries[len(e.deliveries)-1]
				filterPending = !slices.ContainsFunc(e.deliveries, func(d deliveryRef) bool { return d.passedFilter() })
			}
			t.addCopy(n, row, e.event, schema.Recovered, original, filterPending)
			failures = append(failures, positionsOf(e.deliveries)...)
		}
		made = len(unreceived)
		return t.tx.Send(t.ctx, t.sql.SettleFailures(failures))
	})
	if err == nil {
		r.created += made
	}
	return err
}
