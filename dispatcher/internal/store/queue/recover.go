package queue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Recovery asks for one new delivery for each event in a period that an endpoint has not received.
type Recovery struct {
	Endpoint *webhook.Endpoint
	reader.Period
	// ByEnd adds the events from before the period that have a delivery which ended failed at its start or later.
	ByEnd bool
	// IncludeMissed adds the events that match the endpoint now and never had a delivery to it, and those that were dismissed.
	IncludeMissed bool
	// IncludeSucceeded makes the recovery a replay, which takes every event that has had a delivery, unless one waits.
	IncludeSucceeded bool
	// DryRun counts without creating.
	DryRun bool
	Limit  int
	// InTurn, if set, waits until the filter may read a payload of that size, and then calls runFilter. Its error ends the recovery.
	InTurn func(size int, runFilter func()) error
}

// readsLog reports whether the recovery takes events that the index of failures does not have.
func (r *Recovery) readsLog() bool { return r.IncludeMissed || r.IncludeSucceeded }

// RecoveryResult is what one call of Recover has done.
type RecoveryResult struct {
	// ID is empty if no delivery was made.
	ID      string
	Created int
	// Waiting counts the deliveries of the period that were pending already. With ByEnd it counts earlier ones too.
	Waiting int
	HasMore bool
}

const (
	// recoveryStep is how many events one transaction copies. Each takes three rows.
	recoveryStep = writer.TaskRows / 2
	// replayLifetime is how long after its latest copy an unfinished replay goes on, and does not start again.
	replayLifetime = time.Hour
)

// recovering is a Recovery under way.
type recovering struct {
	search    *reader.Search
	writer    *writer.Writer
	bookmarks *bookmarks
	Recovery

	scope     webhook.Scope
	namespace schema.Namespace
	// number is the endpoint's.
	number int64
	// replay is a schema.ReplayKey, or 0. first is the position of the first copy, once there is one.
	replay, first int64
	// reached is the last event that this call of a replay has copied, or 0.
	reached int64
	done    RecoveryResult
	began   time.Time
}

// stretch is a span of events to recover from.
type stretch struct {
	schema.Span

	// endedSince is set for a span before the period, where only the failures that ended since then count.
	endedSince time.Time
}

// Recover makes up to Limit deliveries, oldest event first, and reports what it has done even with an error. Each
// batch is checked again under the namespace's lock, so racing calls double nothing. The error is a
// Conflict if the endpoint is inactive, except in a dry run.
//
// A search of the log also stops when its time is up, and the same call then goes on from there. So does a replay that
// has reached its limit, on any replica, since the copies that have succeeded would not keep it from starting again.
func (s *Copier) Recover(ctx context.Context, recovery Recovery) (RecoveryResult, error) {
	ep := recovery.Endpoint
	scope := webhook.Scope{Namespace: ep.Namespace, Tenant: ep.Tenant}
	r := &recovering{search: s.db.Search(ctx, scope), writer: s.writer, bookmarks: &s.bookmarks, Recovery: recovery, scope: scope}
	var stored schema.Endpoint
	err := s.writer.Edit(ctx, &ep.EndpointLifecycle, func(t *writer.Txn, row *writer.EndpointRow) (err error) {
		if !r.DryRun {
			err = t.Admit(row, &ep.EndpointLifecycle)
		}
		stored = row.Endpoint
		return err
	})
	if err != nil {
		return RecoveryResult{}, err
	}
	r.number = stored.Number
	if r.IncludeSucceeded {
		r.replay = schema.ReplayKey(fmt.Sprint(schema.Micros(r.Since), schema.Micros(r.Until), r.IncludeMissed))
	}
	if r.namespace, err = s.recordFailures(ctx, scope, &stored); err == nil {
		err = r.run()
	}
	return r.done, database.Unavailable(err)
}

func (r *recovering) run() error {
	stretches, err := r.stretches()
	if err != nil {
		return err
	}
	for _, st := range stretches {
		var waiting int
		if err := r.search.Run(r.search.SQL.CountWaiting(r.number, st.Span, &waiting)); err != nil {
			return err
		}
		r.done.Waiting += waiting
	}
	if r.done.HasMore, err = r.walk(stretches); err != nil || r.done.HasMore || r.replay == 0 || r.DryRun {
		return err
	}
	return r.writer.Exec(r.search.Ctx, r.scope, 1, r.search.SQL.FinishReplay(r.number, r.replay))
}

// stretches returns what the recovery covers, by position.
func (r *recovering) stretches() (stretches []stretch, err error) {
	add := func(p reader.Period, endedSince time.Time) error {
		spans, err := r.search.SpansIn(&r.namespace, schema.Everything, p)
		for _, sp := range spans {
			stretches, err = append(stretches, stretch{sp, endedSince}), cmp.Or(err, reader.CheckConverted(&r.namespace, sp))
		}
		return err
	}
	if err = add(r.Period, time.Time{}); err == nil && r.ByEnd {
		earlier := reader.Period{Until: r.Since}
		if !r.Until.IsZero() && r.Until.Before(r.Since) {
			earlier.Until = r.Until
		}
		err = add(earlier, r.Since)
	}
	slices.SortFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.After, b.After) })
	return stretches, err
}

// walk recovers from the stretches, and reports whether the limit or the time has left events out.
func (r *recovering) walk(stretches []stretch) (hasMore bool, err error) {
	r.began = r.search.DB.Clock.Now()
	key := bookmarkKeyOf(&r.Recovery)
	var mark bookmark
	if r.readsLog() {
		mark = r.bookmarks.take(key, r.began)
	}
	replayed, err := r.replayed(r.search.Log)
	if err != nil {
		return false, err
	}
	if replayed < mark.replayed {
		// Another replica has finished that replay, so this is a new one.
		mark = bookmark{}
	}
	r.done.Created = mark.counted
	moved := false
	for _, st := range stretches {
		for st.Span = st.Above(max(mark.after, replayed)); !st.Empty(); moved = true {
			if moved && r.readsLog() && r.outOfTime() {
				mark = bookmark{after: st.After, replayed: max(replayed, r.reached), savedAt: r.search.DB.Clock.Now()}
				if r.DryRun {
					mark.counted = r.done.Created
				}
				r.bookmarks.save(key, mark)
				return true, nil
			}
			var events []int64
			if events, st.Span, err = r.candidates(st); err != nil {
				return false, err
			}
			if hasMore, err = r.take(events); hasMore || err != nil {
				return hasMore, err
			}
		}
	}
	return false, nil
}

// replayed returns the last event that the same replay has copied, or 0.
func (r *recovering) replayed(log reader.Log) (event int64, err error) {
	if r.replay != 0 {
		err = log.Run(log.SQL.ReplayReached(r.number, r.replay, r.began.Add(-replayLifetime), &event))
	}
	return event, err
}

func (r *recovering) outOfTime() bool {
	return r.search.DB.Clock.Now().Sub(r.began) >= reader.SearchTimeout
}

// take recovers those of the events that need it, and reports whether the limit has left one out.
func (r *recovering) take(events []int64) (hasMore bool, err error) {
	if r.DryRun || r.done.Created+len(events) > r.Limit {
		eligible, err := r.eligible(r.search.Log, events)
		if err != nil {
			return false, err
		}
		events = nil
		for _, e := range eligible {
			if hasMore = r.done.Created+len(events) == r.Limit; hasMore {
				break
			}
			events = append(events, e.Event.Position)
		}
	}
	if r.DryRun || len(events) == 0 {
		r.done.Created += len(events)
		return hasMore, nil
	}
	return hasMore, r.copyEvents(events)
}

// eligible keeps the events that the endpoint may have, and whose deliveries there do not rule out another.
func (r *recovering) eligible(log reader.Log, events []int64) ([]reader.EventDeliveries, error) {
	found, err := log.Events(events, func(_ int64, t schema.Target) bool { return t.Endpoint == r.number })
	return slices.DeleteFunc(found, func(e reader.EventDeliveries) bool {
		return reader.Hidden(r.scope, e.Event) || !reader.IsMissed(e.Deliveries) && (!r.IncludeSucceeded || !mayReplay(e.Deliveries))
	}), err
}

func mayReplay(deliveries []reader.DeliveryRef) bool {
	return !reader.IsCancelled(deliveries) && !slices.ContainsFunc(deliveries, func(d reader.DeliveryRef) bool { return d.Status() == webhook.Pending })
}

// candidates looks at the front of a stretch. It returns events that may need recovering, and what is left of the span.
func (r *recovering) candidates(st stretch) (events []int64, rest schema.Span, err error) {
	if r.readsLog() && st.endedSince.IsZero() {
		return r.fromLog(st.Span)
	}
	err = r.search.Run(r.search.SQL.FailedEvents(r.number, st.Span, st.endedSince, recoveryStep, &events))
	if len(events) == recoveryStep {
		rest = st.Above(events[recoveryStep-1])
	}
	return events, rest, err
}

func (r *recovering) fromLog(sp schema.Span) (events []int64, rest schema.Span, err error) {
	f := schema.EntryFilter{Tenant: r.Endpoint.Tenant, EventsOnly: true}
	entries, rest, err := r.search.NextEntries(&r.namespace, sp, reader.TermOf(f), f, schema.OldestFirst, recoveryStep)
	if err != nil {
		return nil, rest, err
	}
	var positions []int64
	for i := range entries {
		if sp.Holds(entries[i].Position) && entries[i].Tenant == f.Tenant {
			positions = append(positions, entries[i].Position)
		}
	}
	eligible, err := r.eligible(r.search.Log, positions)
	var missed []*schema.Entry
	for _, e := range eligible {
		if len(e.Deliveries) > 0 {
			events = append(events, e.Event.Position)
		} else if r.IncludeMissed && r.Endpoint.Subscribes(e.Event.Field) {
			missed = append(missed, e.Event)
		}
	}
	slices.SortFunc(missed, func(a, b *schema.Entry) int { return cmp.Compare(a.Position, b.Position) })
	for len(missed) > 0 && err == nil {
		var wanted []int64
		wanted, missed, err = r.filterSome(missed)
		events = append(events, wanted...)
		if len(missed) > 0 && r.outOfTime() {
			// The events that the filter has not reached are left for the next call.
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
	payloads, err := r.search.Payloads(positions)
	if err != nil {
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
	runFilter := func() {
		match, failure := r.Endpoint.Filter.Match(e.Field, e.Tenant, payload)
		passed = match && failure == nil
	}
	if r.InTurn == nil {
		runFilter()
	} else {
		err = r.InTurn(len(payload), runFilter)
	}
	return passed, err
}

// copyEvents makes a delivery for each of the events that is still eligible.
func (r *recovering) copyEvents(events []int64) error {
	ep := r.Endpoint
	var step schema.RecoveryStep
	err := r.writer.TaskOn(r.search.Ctx, r.scope, &ep.EndpointLifecycle, 2*len(events), func(t *writer.Txn, n *writer.NamespaceRow) error {
		step = schema.RecoveryStep{}
		row := t.Endpoint(&ep.EndpointLifecycle)
		if err := t.Admit(row, &ep.EndpointLifecycle); err != nil {
			return err
		}
		replayed, err := r.replayed(t.Log())
		if err != nil {
			return err
		}
		eligible, err := r.eligible(t.Log(), slices.DeleteFunc(slices.Clone(events), func(event int64) bool { return event <= replayed }))
		if err != nil || len(eligible) == 0 {
			return err
		}
		var failures []int64
		var last reader.DeliveryRef
		for _, e := range eligible {
			// A blocked endpoint's filter may not have compiled, so it must still run on a missed event.
			original, filterPending := (*reader.DeliveryRef)(nil), ep.Blocked != ""
			if len(e.Deliveries) > 0 {
				original = &e.Deliveries[len(e.Deliveries)-1]
				filterPending = !slices.ContainsFunc(e.Deliveries, func(d reader.DeliveryRef) bool { return d.PassedFilter() })
			}
			last = t.AddCopy(n, row, e.Event, schema.Recovered, original, filterPending)
			for _, d := range e.Deliveries {
				if d.Status() == webhook.Failed {
					failures = append(failures, d.Position())
				}
			}
		}
		copies := schema.Span{After: last.Position() - int64(len(eligible)), Last: last.Position()}
		step = schema.RecoveryStep{
			Copies: copies, Recovery: cmp.Or(r.first, copies.After+1), Endpoint: r.number, MadeAt: r.began, Replay: r.replay, Reached: last.Entry.Event,
		}
		return t.Send(t.SQL.SettleFailures(failures), t.SQL.AddRecoveryStep(step))
	})
	if err == nil && !step.Copies.Empty() {
		r.first, r.done.ID = step.Recovery, r.search.DB.Codec.ID(webhook.RecoveryPrefix, step.Recovery, r.began)
		r.done.Created += int(step.Copies.Last - step.Copies.After)
		if r.replay != 0 {
			r.reached = step.Reached
		}
	}
	return err
}
